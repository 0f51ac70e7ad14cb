{{- /* A Secret, because user data and a driver's options may hold credentials. */ -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "kubellows.metadata" (list . "-config") | nindent 2 }}
  annotations:
    {{- /* What status.configVersion of the NodeGroups becomes once this configuration has been taken. */}}
    kubellows.dev/config-version: {{ (include "kubellows.config" . | fromJson).configVersion | quote }}
stringData:
  kubellows.yaml: |
    {{- include "kubellows.config" . | fromJson | toYaml | nindent 4 }}
{{- with .Values.files }}
{{- /* Not stringData, from which an upgrade cannot remove a key. */}}
data:
  {{- range $name, $text := . }}
  {{ quote $name }}: {{ b64enc $text | quote }}
  {{- end }}
{{- end }}
{{- with .Values.driverFiles }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kubellows.metadata" (list $ "-drivers") | nindent 2 }}
data:
  {{- range $name, $text := . }}
  {{ quote $name }}: {{ toJson $text }}
  {{- end }}
{{- end }}

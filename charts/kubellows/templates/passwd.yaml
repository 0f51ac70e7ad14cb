{{- with include "kubellows.unknownUser" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kubellows.metadata" (list $ "-passwd") | nindent 2 }}
data:
  passwd: |
    root:x:0:0::/root:/bin/sh
    kubellows:x:{{ . }}:65532::/home/kubellows:/bin/sh
{{- end }}

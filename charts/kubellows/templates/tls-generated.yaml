{{- if eq .Values.tls.source "generated" }}
{{- $name := include "kubellows.fullname" . }}
{{- $days := int .Values.tls.validDays }}
{{- $ca := dict }}
{{- with (lookup "v1" "Secret" .Release.Namespace (printf "%s-ca" $name)).data }}
{{- $ca = buildCustomCert (get . "tls.crt") (get . "tls.key") }}
{{- else }}
{{- $ca = genCA "kubellows CA" $days }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "kubellows.metadata" (list . "-ca") | nindent 2 }}
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc $ca.Cert }}
  tls.key: {{ b64enc $ca.Key }}
{{- $server := dict "suffix" "-server-tls" "namespace" .Release.Namespace "commonName" "kubellows" "ips" (list "127.0.0.1") "names" (include "kubellows.serverNames" . | fromJsonArray) }}
{{- $client := dict "suffix" "-client-tls" "namespace" (include "kubellows.autoscalerNamespace" .) "commonName" .Values.autoscaler.clientName "ips" list "names" list }}
{{- $reader := dict "suffix" "-reader-tls" "namespace" .Release.Namespace "commonName" (include "kubellows.readerName" .) "ips" list "names" list }}
{{- range list $server $client $reader }}
{{- /* A certificate is kept for as long as its CA and its names stay the same. */}}
{{- $request := list $ca.Cert .commonName .ips .names | toJson | sha256sum }}
{{- $stored := lookup "v1" "Secret" .namespace (print $name .suffix) }}
{{- $data := $stored.data }}
{{- if ne (dig "metadata" "annotations" "kubellows.dev/issued-for" "" $stored) $request }}
{{- $pair := genSignedCert .commonName .ips .names $days $ca }}
{{- $data = dict "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) "ca.crt" (b64enc $ca.Cert) }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "kubellows.metadata" (list $ .suffix .namespace) | nindent 2 }}
  annotations:
    kubellows.dev/issued-for: {{ quote $request }}
type: kubernetes.io/tls
data:
  {{- toYaml $data | nindent 2 }}
{{- if ne .namespace $.Release.Namespace }}
---
{{- /* For doctor, which cannot mount a Secret of another namespace. The key stays there. */}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kubellows.metadata" (list $ "-client-cert") | nindent 2 }}
binaryData:
  {{- omit $data "tls.key" | toYaml | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

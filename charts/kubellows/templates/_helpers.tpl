{{- define "kubellows.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-kubellows" .Release.Name) (contains "kubellows" .Release.Name) }}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* For what lives outside the release's namespace, where two releases of one name would collide. */}}
{{- define "kubellows.globalName" -}}
{{ include "kubellows.fullname" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "kubellows.selectorLabels" -}}
app.kubernetes.io/name: kubellows
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kubellows.labels" -}}
{{ include "kubellows.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Takes the root context and a suffix for the name, then optionally another namespace. */}}
{{- define "kubellows.metadata" -}}
{{- $root := first . -}}
name: {{ include "kubellows.fullname" $root }}{{ index . 1 }}
namespace: {{ slice . 2 | first | default $root.Release.Namespace | quote }}
labels:
  {{- include "kubellows.labels" $root | nindent 2 }}
{{- end }}

{{- define "kubellows.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (include "kubellows.fullname" .) }}
{{- end }}

{{- define "kubellows.autoscalerNamespace" -}}
{{ .Values.autoscaler.namespace | default .Release.Namespace }}
{{- end }}

{{- define "kubellows.grpcPort" -}}
{{ splitList ":" .Values.config.server.address | last }}
{{- end }}

{{- define "kubellows.host" -}}
{{ include "kubellows.fullname" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* As a JSON list. localhost is for a port-forward, and for commands that run in the pod. */}}
{{- define "kubellows.serverNames" -}}
{{ concat (list (include "kubellows.host" .) "localhost") .Values.tls.extraNames | toJson }}
{{- end }}

{{/* The common name of the certificate that can read, and change nothing. */}}
{{- define "kubellows.readerName" -}}
kubellows-reader
{{- end }}

{{/* The pod's user id, if the image has no account for it and none is mounted. ssh does not run without one. */}}
{{- define "kubellows.unknownUser" -}}
{{- $id := int64 ((.Values.securityContext).runAsUser | default (.Values.podSecurityContext).runAsUser) }}
{{- $mounted := toJson .Values.extraVolumeMounts | contains "\"/etc/passwd\"" }}
{{- if and $id (ne $id 65532) (not $mounted) }}{{ $id }}{{ end }}
{{- end }}

{{/* The whole configuration, as JSON. */}}
{{- define "kubellows.config" -}}
{{- $config := deepCopy .Values.config }}
{{- $_ := set $config.server "tls" (dict "cert" "tls/tls.crt" "key" "tls/tls.key" "clientCa" "tls/ca.crt") }}
{{- $clients := prepend ($config.server.allowedClients | default list) .Values.autoscaler.clientName }}
{{- $_ = set $config.server "allowedClients" (uniq $clients) }}
{{- $readers := prepend ($config.server.readOnlyClients | default list) (include "kubellows.readerName" .) }}
{{- $_ = set $config.server "readOnlyClients" (uniq $readers) }}
{{- $_ = set $config.kubernetes "inCluster" true }}
{{- $_ = set $config.kubernetes "namespace" .Release.Namespace }}
{{- if not $config.state }}
{{- $_ = set $config "state" (dict "configMaps" true) }}
{{- end }}
{{- if not $config.configVersion }}
{{- $_ = set $config "configVersion" (list $config .Values.files .Values.driverFiles | toJson | sha256sum | trunc 16) }}
{{- end }}
{{- toJson $config }}
{{- end }}

{{/* Of what a running process cannot take up. Everything else reloads from the mounted files. */}}
{{- define "kubellows.restartChecksum" -}}
{{- $config := include "kubellows.config" . | fromJson }}
{{- $server := omit $config.server "allowedClients" "readOnlyClients" }}
{{- list $config.clusterName $server $config.http.address $config.kubernetes $config.state .Values.driverFiles | toJson | sha256sum }}
{{- end }}

{{- define "kubellows.usesSimulated" -}}
{{- range .Values.config.drivers }}{{ if eq .use "simulated" }}yes{{ end }}{{ end }}
{{- end }}

{{- define "kubellows.usesJoinTokens" -}}
{{- $setting := toString .Values.rbac.joinTokens }}
{{- $mentioned := list .Values.config.groups .Values.files | toJson | contains "kubellows.joinToken" }}
{{- if or (eq $setting "true") (and (eq $setting "auto") $mentioned) }}yes{{ end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $global := include "kubellows.globalName" . }}
{{- include "kubellows.grant" (dict "root" . "name" $global "rules" (include "kubellows.clusterRules" .)) }}
{{- include "kubellows.grant" (dict "root" . "name" (include "kubellows.fullname" .) "namespace" .Release.Namespace "rules" (include "kubellows.namespaceRules" .)) }}
{{- include "kubellows.grant" (dict "root" . "name" (print $global ":join-tokens") "namespace" "kube-system" "rules" (include "kubellows.joinTokenRules" .)) }}
{{- include "kubellows.grant" (dict "root" . "name" (print $global ":simulated") "namespace" "kube-node-lease" "rules" (include "kubellows.nodeLeaseRules" .)) }}
{{- include "kubellows.grant" (dict "root" . "name" (print $global ":node-events") "namespace" "default" "rules" (include "kubellows.nodeEventRules" .)) }}
{{- end }}

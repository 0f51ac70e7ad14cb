{{/* A role and its binding. Takes root, name, rules (as YAML text) and, for a Role, namespace. No rules, no role. */}}
{{- define "kubellows.grant" }}
{{- if trim .rules }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $grant := . }}
{{- range $suffix := list "" "Binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $suffix }}
metadata:
  name: {{ quote $grant.name }}
  {{- with $grant.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "kubellows.labels" $grant.root | nindent 4 }}
{{- if $suffix }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ quote $grant.name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "kubellows.serviceAccountName" $grant.root }}
    namespace: {{ quote $grant.root.Release.Namespace }}
{{- else }}
rules:
  {{- trim $grant.rules | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "kubellows.clusterRules" }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch, delete]
# For doctor, which names the Nodes that have none.
- apiGroups: [storage.k8s.io]
  resources: [csinodes]
  verbs: [list]
{{- if .Values.config.kubernetes.watchPods }}
# For kubernetes.watchPods.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
# For saying why a pod waits: what DaemonSets leave free on a new Node.
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [list]
# For draining a Node. A pod is deleted only after replace.drainTimeout, or if it is broken or its Node is dead.
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [""]
  resources: [pods]
  verbs: [delete]
- apiGroups: [""]
  resources: [persistentvolumeclaims, persistentvolumes]
  verbs: [get]
{{- end }}
{{- if include "kubellows.usesSimulated" . }}
# For the simulated driver, which plays the kubelets of its Nodes.
- apiGroups: [""]
  resources: [nodes]
  verbs: [create]
- apiGroups: [""]
  resources: [nodes/status, pods/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, delete]
- apiGroups: [storage.k8s.io]
  resources: [csinodes]
  verbs: [create, patch]
{{- end }}
{{- with .Values.rbac.extraRules }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Kubernetes cannot limit create to certain names. */}}
{{- define "kubellows.namespaceRules" }}
{{- $config := include "kubellows.config" . | fromJson }}
{{- if $config.state.configMaps }}
# For state.configMaps: one name for each group. With list it finds the groups that were removed.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [create, list]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, update]
  resourceNames:
    {{- range $config.groups }}
    - kubellows-{{ $config.clusterName }}.{{ .id }}
    {{- end }}
# For the history and the daily totals.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, update]
  resourceNames:
    - kubellows.{{ $config.clusterName }}.costs
    - kubellows.{{ $config.clusterName }}.history
    {{- range $config.groups }}
    - kubellows.{{ $config.clusterName }}.history.{{ .id }}
    {{- end }}
{{- end }}
{{- if $config.kubernetes.leaderElection }}
# For kubernetes.leaderElection.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, update]
  resourceNames: [kubellows-{{ $config.clusterName }}]
{{- end }}
{{- if $config.kubernetes.statusResources }}
# For kubernetes.statusResources.
- apiGroups: [kubellows.dev]
  resources: [nodegroups]
  verbs: [list, watch, create, delete]
- apiGroups: [kubellows.dev]
  resources: [groupmembers]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [kubellows.dev]
  resources: [nodegroups/status, groupmembers/status]
  verbs: [update]
{{- end }}
# For Events about groups and members.
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "kubellows.joinTokenRules" }}
{{- if include "kubellows.usesJoinTokens" . }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, create, update, delete]
{{- end }}
{{- end }}

{{/* A Node has no namespace, so Kubernetes keeps its Events in default. */}}
{{- define "kubellows.nodeEventRules" }}
{{- if .Values.config.kubernetes.watchPods }}
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}
{{- end }}

{{- define "kubellows.nodeLeaseRules" }}
{{- if include "kubellows.usesSimulated" . }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create, patch]
{{- end }}
{{- end }}

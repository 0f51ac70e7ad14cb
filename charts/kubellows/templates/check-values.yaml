{{- /* Renders nothing. It refuses the combinations that the schema cannot explain well. */}}
{{- $config := .Values.config }}
{{- if not .Values.image.repository }}
{{- fail "image.repository is required: no image is published, so build the Dockerfile and push it to your registry" }}
{{- end }}
{{- if not (and $config.clusterName $config.drivers $config.groups) }}
{{- fail "config.clusterName, config.drivers and config.groups are required" }}
{{- end }}
{{- range $config.groups }}
{{- if not (hasKey $config.drivers .driver) }}
{{- fail (printf "group %s names the driver %s, which is not under config.drivers" .id .driver) }}
{{- end }}
{{- end }}
{{- range $key := list "server.tls" "server.insecure" "kubernetes.inCluster" "kubernetes.kubeconfig" "kubernetes.namespace" }}
{{- $path := splitList "." $key }}
{{- if hasKey (get $config (first $path)) (last $path) }}
{{- fail (printf "remove config.%s: the chart decides it" $key) }}
{{- end }}
{{- end }}
{{- if and (gt (int .Values.replicas) 1) (not $config.kubernetes.leaderElection) }}
{{- fail "without config.kubernetes.leaderElection, replicas must be 1: each would create and delete machines" }}
{{- end }}
{{- with ($config.state).directory }}
{{- if $config.kubernetes.leaderElection }}
{{- fail "config.state.directory needs config.kubernetes.leaderElection: false and replicas: 1" }}
{{- end }}
{{- $directory := printf "%s/" (clean .) }}
{{- $mounted := false }}
{{- range $.Values.extraVolumeMounts }}
{{- $mounted = or $mounted (hasPrefix (printf "%s/" (clean .mountPath)) $directory) }}
{{- end }}
{{- if not $mounted }}
{{- fail "config.state.directory must be on one of extraVolumeMounts, or the state would go with the pod" }}
{{- end }}
{{- end }}
{{- if has .Values.autoscaler.clientName (include "kubellows.config" . | fromJson).server.readOnlyClients }}
{{- fail (printf "autoscaler.clientName is %s, a read-only client, so the autoscaler could not scale" .Values.autoscaler.clientName) }}
{{- end }}
{{- $taken := list "kubellows.yaml" "tls" }}
{{- range concat (keys .Values.files) (keys .Values.driverFiles) }}
{{- if has . $taken }}
{{- fail (printf "the name %s in files or driverFiles is taken: they share a directory with kubellows.yaml and tls" .) }}
{{- end }}
{{- $taken = append $taken . }}
{{- end }}
{{- $elsewhere := ne (include "kubellows.autoscalerNamespace" .) .Release.Namespace }}
{{- if and (eq .Values.tls.source "cert-manager") $elsewhere (eq (.Values.tls.issuerRef.kind | default "Issuer") "Issuer") }}
{{- fail "with the autoscaler in another namespace, tls.issuerRef must name a ClusterIssuer" }}
{{- end }}
{{- if and .Values.prometheusRule.enabled (not .Values.serviceMonitor.enabled) }}
{{- fail "prometheusRule.enabled needs serviceMonitor.enabled: the rules select by the labels that it gives" }}
{{- end }}

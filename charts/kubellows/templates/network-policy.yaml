{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "kubellows.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "kubellows.selectorLabels" . | nindent 6 }}
  # Egress stays open: only you know where the drivers' backends are.
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: grpc
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ include "kubellows.autoscalerNamespace" . | quote }}
          podSelector:
            matchLabels:
              {{- toYaml .Values.autoscaler.podLabels | nindent 14 }}
        # A standby passes connections on to the leader.
        - podSelector:
            matchLabels:
              {{- include "kubellows.selectorLabels" . | nindent 14 }}
        {{- with .Values.networkPolicy.grpcFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- if or .Values.networkPolicy.httpFrom (not .Values.config.http.status) }}
    - ports:
        - port: http
      {{- with .Values.networkPolicy.httpFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}

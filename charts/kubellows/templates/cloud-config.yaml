{{- /* For the autoscaler, and beside kubellows for doctor. */}}
{{- range list (include "kubellows.autoscalerNamespace" .) .Release.Namespace | uniq }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kubellows.metadata" (list $ "-cloud-config" .) | nindent 2 }}
data:
  cloud-config.yaml: |
    address: {{ include "kubellows.host" $ }}:{{ include "kubellows.grpcPort" $ }}
    cert: /etc/kubellows/tls.crt
    key: /etc/kubellows/tls.key
    cacert: /etc/kubellows/ca.crt
    grpc_timeout: {{ $.Values.autoscaler.grpcTimeout }}
{{- end }}

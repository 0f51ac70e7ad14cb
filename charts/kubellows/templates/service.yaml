apiVersion: v1
kind: Service
metadata:
  {{- include "kubellows.metadata" (list . "") | nindent 2 }}
spec:
  selector:
    {{- include "kubellows.selectorLabels" . | nindent 4 }}
  ports:
    - name: grpc
      port: {{ include "kubellows.grpcPort" . }}
      targetPort: grpc
      # Keeps a service mesh from reading the port's name as plaintext gRPC.
      appProtocol: tls
    - name: http
      port: {{ splitList ":" .Values.config.http.address | last }}
      targetPort: http

{{- $name := include "kubellows.fullname" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kubellows.metadata" (list . "") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- /* A pod that ignores the Lease must never run beside another, not even in the upgrade that turns election on. */}}
    {{- $installed := lookup "apps/v1" "Deployment" .Release.Namespace $name }}
    {{- $ignoresLease := and $installed (not (toJson $installed.spec | contains "--advertise-host")) }}
    {{- if and .Values.config.kubernetes.leaderElection (not $ignoresLease) (not .Values.recreate) }}
    type: RollingUpdate
    rollingUpdate:
      {{- /* On the host's network, a new pod may need the ports that an old one has. */}}
      maxSurge: {{ ternary 0 1 .Values.hostNetwork }}
      maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}
    {{- else }}
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- include "kubellows.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "kubellows.selectorLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "kubellows.dev/restart-checksum" (include "kubellows.restartChecksum" .)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "kubellows.serviceAccountName" . }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      # Without leader election, finishing the calls in flight takes up to 25 s.
      terminationGracePeriodSeconds: 40
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $key := list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: kubellows.dev/group
                    operator: DoesNotExist
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "kubellows.selectorLabels" . | nindent 20 }}
        {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: kubellows
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --config=/etc/kubellows/kubellows.yaml
            {{- if .Values.config.kubernetes.leaderElection }}
            - --advertise-host=$(POD_IP)
            {{- end }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            # So that status, explain, history, report and doctor need no flags under kubectl exec.
            - name: KUBELLOWS_CONFIG
              value: /etc/kubellows/kubellows.yaml
            - name: KUBELLOWS_ADDRESS
              value: {{ quote .Values.config.server.address }}
            - name: KUBELLOWS_SERVER_NAME
              value: {{ include "kubellows.host" . }}
            - name: KUBELLOWS_CACERT
              value: /run/kubellows/reader/ca.crt
            - name: KUBELLOWS_CERT
              value: /run/kubellows/reader/tls.crt
            - name: KUBELLOWS_KEY
              value: /run/kubellows/reader/tls.key
            - name: KUBELLOWS_AUTOSCALER_FILES
              value: /run/kubellows/autoscaler
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.extraEnvFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: grpc
              containerPort: {{ include "kubellows.grpcPort" . }}
            - name: http
              containerPort: {{ splitList ":" .Values.config.http.address | last }}
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 3
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            # No subPath, or the files would never be updated.
            - name: config
              mountPath: /etc/kubellows
              readOnly: true
            - name: tmp
              mountPath: /tmp
            - name: kubellows-commands
              mountPath: /run/kubellows
              readOnly: true
            {{- if include "kubellows.unknownUser" . }}
            - name: kubellows-passwd
              mountPath: /etc/passwd
              subPath: passwd
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          projected:
            defaultMode: 360 # 0550 in octal, so that a script can be run
            sources:
              - secret:
                  name: {{ $name }}-config
              - secret:
                  name: {{ $name }}-server-tls
                  items:
                    - { key: tls.crt, path: tls/tls.crt }
                    - { key: tls.key, path: tls/tls.key }
                    - { key: ca.crt, path: tls/ca.crt }
              {{- range .Values.existingSecrets }}
              - secret:
                  name: {{ quote . }}
              {{- end }}
              {{- if .Values.driverFiles }}
              - configMap:
                  name: {{ $name }}-drivers
              {{- end }}
        - name: tmp
          emptyDir: {}
        # A read-only certificate, and for doctor the autoscaler's files without its key. serve needs none of them.
        - name: kubellows-commands
          projected:
            sources:
              - secret:
                  name: {{ $name }}-reader-tls
                  optional: true
                  items:
                    - { key: tls.crt, path: reader/tls.crt }
                    - { key: tls.key, path: reader/tls.key }
                    - { key: ca.crt, path: reader/ca.crt }
              - configMap:
                  name: {{ $name }}-cloud-config
                  optional: true
                  items:
                    - { key: cloud-config.yaml, path: autoscaler/{{ $name }}-cloud-config/cloud-config.yaml }
              {{- $elsewhere := ne (include "kubellows.autoscalerNamespace" .) .Release.Namespace }}
              - {{ ternary "configMap" "secret" $elsewhere }}:
                  name: {{ $name }}-client-{{ ternary "cert" "tls" $elsewhere }}
                  optional: true
                  items:
                    - { key: tls.crt, path: autoscaler/{{ $name }}-client-tls/tls.crt }
                    - { key: ca.crt, path: autoscaler/{{ $name }}-client-tls/ca.crt }
        {{- if include "kubellows.unknownUser" . }}
        - name: kubellows-passwd
          configMap:
            name: {{ $name }}-passwd
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}

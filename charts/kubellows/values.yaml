image:
  # Required. Build the Dockerfile and push it, say to registry.example.com/kubellows.
  repository: ""
  # The chart's appVersion if empty. It may end in @sha256:DIGEST.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# kubellows' own configuration, which is kept in a Secret. clusterName, drivers and groups are required. The chart adds
# server.tls, the autoscaler's name in server.allowedClients, kubellows-reader in server.readOnlyClients,
# kubernetes.inCluster and kubernetes.namespace, state.configMaps unless state.directory is set, and a checksum as
# configVersion unless you set one. Nothing here is run through Helm's templating.
config:
  clusterName: ""
  server:
    # In an IPv6 cluster, "[::]:8086" here and "[::]:8087" below.
    address: 0.0.0.0:8086
  http:
    address: 0.0.0.0:8087
    # The page and /api/status show messages from pods, to anyone who reaches the port.
    status: false
  kubernetes:
    watchPods: true
    statusResources: true
    leaderElection: true
  drivers: {}
  groups: []

# The next three put files beside the configuration, which names them as ./NAME.
# Name to text, kept in the Secret: user data, passwords, keys.
files: {}
# The names of Secrets in the release's namespace. Each of their keys becomes a file.
existingSecrets: []
# Name to text, kept in a ConfigMap and executable: a driver's module or script. A change restarts the pods.
driverFiles: {}

tls:
  # generated: by Helm at the first install, and then kept. Not for `helm template` or tools built on it.
  # cert-manager: from issuerRef, or else from a CA of the release's own.
  # existing: you make the Secrets NAME-server-tls, NAME-client-tls and NAME-reader-tls, with tls.crt, tls.key and ca.crt.
  source: generated
  # Long, because the autoscaler reads its certificate only when it starts.
  validDays: 3650
  # More DNS names for the server's certificate.
  extraNames: []
  # Such as { kind: ClusterIssuer, name: internal-ca }. It must fill in ca.crt.
  issuerRef: {}

autoscaler:
  # Where its cloud config and client certificate go. The release's namespace if empty.
  namespace: ""
  # The common name of its certificate.
  clientName: cluster-autoscaler
  # The labels by which the NetworkPolicy knows its pods. This one is set by autoscaler-values.yaml.
  podLabels:
    kubellows.dev/client: "true"
  grpcTimeout: 5s

rbac:
  create: true
  # Rights to Secrets in kube-system. auto gives them if config or files mention kubellows.joinToken.
  joinTokens: auto
  # Added to the ClusterRole, for a driver that calls the Kubernetes API.
  extraRules: []
serviceAccount:
  create: true
  # The release's full name if empty.
  name: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Peers that may reach the gRPC port besides the autoscaler and the replicas.
  grpcFrom: []
  # Peers that may reach the HTTP port. If empty: everyone while config.http.status is off, and no one while it is on.
  httpFrom: []
podDisruptionBudget:
  enabled: true

# Both need the Prometheus operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap with dashboard.json, for the sidecar of Grafana's chart to find by these labels.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# More than one needs config.kubernetes.leaderElection.
replicas: 2
# Stops the old pods before new ones start. With `helm template`, set it for the one change that turns leaderElection on.
recreate: false
fullnameOverride: ""
resources:
  requests:
    cpu: 100m
    memory: 192Mi
priorityClassName: system-cluster-critical
nodeSelector: {}
tolerations:
  - key: node-role.kubernetes.io/control-plane
    operator: Exists
    effect: NoSchedule
# If empty, the replicas keep off the Nodes that kubellows manages, and prefer to be apart.
affinity: {}
# For Wake-on-LAN broadcasts. The restricted and baseline pod security levels forbid it.
hostNetwork: false
podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []

---
# Source: kubellows/templates/network-policy.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kubellows
  namespace: "kubellows"
  labels:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
    app.kubernetes.io/version: "0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: kubellows
      app.kubernetes.io/instance: "kubellows"
  # Egress stays open: only you know where the drivers' backends are.
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: grpc
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: "kubellows"
          podSelector:
            matchLabels:
              kubellows.dev/client: "true"
        # A standby passes connections on to the leader.
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: kubellows
              app.kubernetes.io/instance: "kubellows"
    - ports:
        - port: http

---
# Source: kubellows/templates/disruption-budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kubellows
  namespace: "kubellows"
  labels:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: kubellows
      app.kubernetes.io/instance: "kubellows"

---
# Source: kubellows/templates/service-account.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubellows
  namespace: "kubellows"
  labels:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
    app.kubernetes.io/version: "0.1.0"

---
# Source: kubellows/templates/config.yaml
apiVersion: v1
kind: Secret
metadata:
  name: kubellows-config
  namespace: "kubellows"
  labels:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
    app.kubernetes.io/version: "0.1.0"
  annotations:
    kubellows.dev/config-version: "96363317a51e502f"
stringData:
  kubellows.yaml: |
    clusterName: demo
    configVersion: 96363317a51e502f
    drivers:
      lab:
        use: simulated
    groups:
    - driver: lab
      id: workers
      maxSize: 10
      template:
        capacity:
          cpu: 4
          memory: 16Gi
        taints:
        - simulated=true:NoSchedule
    http:
      address: 0.0.0.0:8087
      status: false
    kubernetes:
      inCluster: true
      leaderElection: true
      namespace: kubellows
      statusResources: true
      watchPods: true
    server:
      address: 0.0.0.0:8086
      allowedClients:
      - cluster-autoscaler
      readOnlyClients:
      - kubellows-reader
      tls:
        cert: tls/tls.crt
        clientCa: tls/ca.crt
        key: tls/tls.key
    state:
      configMaps: true

---
# Source: kubellows/templates/cloud-config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubellows-cloud-config
  namespace: "kubellows"
  labels:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
    app.kubernetes.io/version: "0.1.0"
data:
  cloud-config.yaml: |
    address: kubellows.kubellows.svc:8086
    cert: /etc/kubellows/tls.crt
    key: /etc/kubellows/tls.key
    cacert: /etc/kubellows/ca.crt
    grpc_timeout: 5s

---
# Source: kubellows/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "kubellows:kubellows"
  labels:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch, delete]
  # For doctor, which names the Nodes that have none.
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [list]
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
---
# Source: kubellows/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "kubellows:kubellows"
  labels:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "kubellows:kubellows"
subjects:
  - kind: ServiceAccount
    name: kubellows
    namespace: "kubellows"
---
# Source: kubellows/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "kubellows"
  namespace: "kubellows"
  labels:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
    app.kubernetes.io/version: "0.1.0"
rules:
  # For state.configMaps: one name for each group. With list it finds the groups that were removed.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, list]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, update]
    resourceNames:
      - kubellows-demo.workers
  # For the history and the daily totals.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, update]
    resourceNames:
      - kubellows.demo.costs
      - kubellows.demo.history
      - kubellows.demo.history.workers
  # For kubernetes.leaderElection.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, update]
    resourceNames: [kubellows-demo]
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
  # For Events about groups and members.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
# Source: kubellows/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "kubellows:kubellows:simulated"
  namespace: "kube-node-lease"
  labels:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, patch]
---
# Source: kubellows/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "kubellows:kubellows:node-events"
  namespace: "default"
  labels:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
# Source: kubellows/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "kubellows"
  namespace: "kubellows"
  labels:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "kubellows"
subjects:
  - kind: ServiceAccount
    name: kubellows
    namespace: "kubellows"
---
# Source: kubellows/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "kubellows:kubellows:simulated"
  namespace: "kube-node-lease"
  labels:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "kubellows:kubellows:simulated"
subjects:
  - kind: ServiceAccount
    name: kubellows
    namespace: "kubellows"
---
# Source: kubellows/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "kubellows:kubellows:node-events"
  namespace: "default"
  labels:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "kubellows:kubellows:node-events"
subjects:
  - kind: ServiceAccount
    name: kubellows
    namespace: "kubellows"

---
# Source: kubellows/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: kubellows
  namespace: "kubellows"
  labels:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
  ports:
    - name: grpc
      port: 8086
      targetPort: grpc
      # Keeps a service mesh from reading the port's name as plaintext gRPC.
      appProtocol: tls
    - name: http
      port: 8087
      targetPort: http

---
# Source: kubellows/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubellows
  namespace: "kubellows"
  labels:
    app.kubernetes.io/name: kubellows
    app.kubernetes.io/instance: "kubellows"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: kubellows
      app.kubernetes.io/instance: "kubellows"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: kubellows
        app.kubernetes.io/name: kubellows
      annotations:
        kubellows.dev/restart-checksum: 32b15b421a6cbe45c14bbb6b075aabbd95e642340e29e7c8925836dff42e0cba
    spec:
      serviceAccountName: kubellows
      automountServiceAccountToken: true
      enableServiceLinks: false
      # Without leader election, finishing the calls in flight takes up to 25 s.
      terminationGracePeriodSeconds: 40
      priorityClassName: system-cluster-critical
      tolerations:
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
      affinity:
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
                    app.kubernetes.io/name: kubellows
                    app.kubernetes.io/instance: "kubellows"
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: kubellows
          image: "registry.example.com/kubellows:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - serve
            - --config=/etc/kubellows/kubellows.yaml
            - --advertise-host=$(POD_IP)
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
            # So that status, explain, history, report and doctor need no flags under kubectl exec.
            - name: KUBELLOWS_CONFIG
              value: /etc/kubellows/kubellows.yaml
            - name: KUBELLOWS_ADDRESS
              value: "0.0.0.0:8086"
            - name: KUBELLOWS_SERVER_NAME
              value: kubellows.kubellows.svc
            - name: KUBELLOWS_CACERT
              value: /run/kubellows/reader/ca.crt
            - name: KUBELLOWS_CERT
              value: /run/kubellows/reader/tls.crt
            - name: KUBELLOWS_KEY
              value: /run/kubellows/reader/tls.key
            - name: KUBELLOWS_AUTOSCALER_FILES
              value: /run/kubellows/autoscaler
          ports:
            - name: grpc
              containerPort: 8086
            - name: http
              containerPort: 8087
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
            requests:
              cpu: 100m
              memory: 192Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
                - ALL
            readOnlyRootFilesystem: true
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
      volumes:
        - name: config
          projected:
            defaultMode: 360 # 0550 in octal, so that a script can be run
            sources:
              - secret:
                  name: kubellows-config
              - secret:
                  name: kubellows-server-tls
                  items:
                    - { key: tls.crt, path: tls/tls.crt }
                    - { key: tls.key, path: tls/tls.key }
                    - { key: ca.crt, path: tls/ca.crt }
        - name: tmp
          emptyDir: {}
        # A read-only certificate, and for doctor the autoscaler's files without its key. serve needs none of them.
        - name: kubellows-commands
          projected:
            sources:
              - secret:
                  name: kubellows-reader-tls
                  optional: true
                  items:
                    - { key: tls.crt, path: reader/tls.crt }
                    - { key: tls.key, path: reader/tls.key }
                    - { key: ca.crt, path: reader/ca.crt }
              - configMap:
                  name: kubellows-cloud-config
                  optional: true
                  items:
                    - { key: cloud-config.yaml, path: autoscaler/kubellows-cloud-config/cloud-config.yaml }
              - secret:
                  name: kubellows-client-tls
                  optional: true
                  items:
                    - { key: tls.crt, path: autoscaler/kubellows-client-tls/tls.crt }
                    - { key: ca.crt, path: autoscaler/kubellows-client-tls/ca.crt }

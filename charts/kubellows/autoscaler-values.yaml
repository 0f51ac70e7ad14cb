# Values for upstream's cluster-autoscaler chart, to go with a release of this chart that is named kubellows.
# Also set image.tag to the autoscaler of your cluster's minor version.
cloudProvider: externalgrpc
fullnameOverride: cluster-autoscaler
# Without this or a list of groups, that chart renders no Deployment. Nothing reads the value.
autoDiscovery:
  clusterName: kubellows
extraArgs:
  cloud-config: /etc/kubellows/cloud-config.yaml
  # Every group has its own value of this label, so --balance-similar-node-groups would find no two alike.
  balancing-ignore-label: kubellows.dev/group
  # It has no keepalive, so it never leaves a replica that has gone silent. After this long with no good loop its
  # liveness probe fails, and the restart connects again. The default is 15m. Keep it above your longest loop.
  max-failing-time: 1m
# Admits the pod through kubellows' NetworkPolicy.
additionalLabels:
  kubellows.dev/client: "true"
extraVolumes:
  - name: kubellows
    projected:
      sources:
        - configMap:
            name: kubellows-cloud-config
        - secret:
            name: kubellows-client-tls
extraVolumeMounts:
  - name: kubellows
    mountPath: /etc/kubellows
    readOnly: true
# On a Node that it can remove, the autoscaler would keep its group from reaching zero.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - key: kubellows.dev/group
              operator: DoesNotExist
tolerations:
  - key: node-role.kubernetes.io/control-plane
    operator: Exists
    effect: NoSchedule
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  seccompProfile:
    type: RuntimeDefault
containerSecurityContext:
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]

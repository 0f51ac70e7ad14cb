# Take each FROM_WORKER_YAML from the worker.yaml that `talosctl gen config` made for your cluster.
# Set no hostname: Talos takes it from the seed.
version: v1alpha1
machine:
  type: worker
  token: FROM_WORKER_YAML
  ca:
    crt: FROM_WORKER_YAML
  install:
    disk: /dev/vda
  nodeLabels: {{ kubellows.labelsJson }}
  kubelet:
    image: FROM_WORKER_YAML
    extraConfig:
      # Not machine.nodeTaints: a worker may not change its taints once it has registered.
      registerWithTaints: {{ kubellows.taintsJson }}
cluster:
  id: FROM_WORKER_YAML
  secret: FROM_WORKER_YAML
  clusterName: FROM_WORKER_YAML
  controlPlane:
    endpoint: https://192.0.2.10:6443
  network:
    dnsDomain: cluster.local
    podSubnets: [10.244.0.0/16]
    serviceSubnets: [10.96.0.0/12]
  token: "{{ kubellows.joinToken }}"
  ca:
    crt: FROM_WORKER_YAML

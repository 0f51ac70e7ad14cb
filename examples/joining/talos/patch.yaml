# Turns your cluster's worker.yaml into user data. docs/joining.md has the command.
machine:
  install:
    disk: /dev/vda
  kubelet:
    extraArgs:
      node-labels: "{{ kubellows.labels }}"
      # Not machine.nodeTaints: a worker may not change its taints once it has registered.
      register-with-taints: "{{ kubellows.taints }}"
cluster:
  token: "{{ kubellows.joinToken }}"

#cloud-config
write_files:
  - path: /run/kubeadm-join.yaml
    permissions: "0600"
    content: |
      apiVersion: kubeadm.k8s.io/v1beta4
      kind: JoinConfiguration
      discovery:
        bootstrapToken:
          apiServerEndpoint: 192.0.2.10:6443
          token: "{{ kubellows.joinToken }}"
          caCertHashes:
            - sha256:0000000000000000000000000000000000000000000000000000000000000000
      nodeRegistration:
        name: "{{ kubellows.name }}"
        criSocket: unix:///run/containerd/containerd.sock
        taints: {{ kubellows.taintsJson }}
        kubeletExtraArgs:
          - name: node-labels
            value: "{{ kubellows.labels }}"
runcmd:
  - [kubeadm, join, --config, /run/kubeadm-join.yaml]

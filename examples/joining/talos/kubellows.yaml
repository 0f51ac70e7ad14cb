# libvirt machines that join a Talos cluster. docs/joining.md says what to fill in.
clusterName: prod
kubernetes:
  inCluster: true # Outside the cluster: kubeconfig: PATH
state:
  configMaps: true
drivers:
  kvm:
    use: libvirt
    options:
      hosts: [{ uri: "qemu+ssh://kubellows@192.0.2.20/system" }]
groups:
  - id: workers
    driver: kvm
    maxSize: 10
    machine:
      # Talos' disk image for the nocloud platform.
      baseImage: talos-nocloud-amd64.qcow2
    template:
      capacity: { cpu: 4, memory: 8Gi, ephemeral-storage: 40Gi }
      reserved: { cpu: 100m, memory: 1Gi, ephemeral-storage: 10Gi }
      labels: { example.com/tier: batch, node-role.kubernetes.io/worker: "" }
      taints: ["dedicated=batch:NoSchedule"]
    # Made from your worker.yaml and the patches beside this file.
    userData: { file: ./user-data.tpl }
    joinToken:
      groups: ["system:bootstrappers:nodes"]

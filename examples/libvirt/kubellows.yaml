# Two KVM hosts, each with a prepared cloud image in its pool `default`. See docs/drivers/libvirt.md.
clusterName: prod
kubernetes:
  inCluster: true
state:
  configMaps: true
drivers:
  rack:
    use: libvirt
    options:
      hosts:
        - uri: qemu+ssh://kubellows@kvm1.example.com/system
        - uri: qemu+ssh://kubellows@kvm2.example.com/system
          reservedMemory: 8Gi
groups:
  - id: workers
    driver: rack
    maxSize: 10
    machine:
      baseImage: debian-12-kubeadm.qcow2
      networks: [{ bridge: br0 }]
      # A little more than the template promises, because the kernel and the file system take their share.
      memory: 8Gi
      disk: 60Gi
    template:
      capacity: { cpu: 4, memory: 7900Mi, ephemeral-storage: 58Gi }
    userData: |
      #cloud-config
      runcmd:
        - >-
          kubeadm join api.example.com:6443 --token {{ kubellows.joinToken }}
          --discovery-token-ca-cert-hash sha256:REPLACE_WITH_THE_HASH_OF_YOUR_CA

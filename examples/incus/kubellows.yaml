# Virtual machines in a project of their own, on Incus or LXD. See docs/drivers/incus.md.
clusterName: prod
kubernetes:
  inCluster: true
state:
  configMaps: true
drivers:
  incus:
    use: incus
    options:
      # On the server itself. From anywhere else, use the two lines below in its place.
      url: unix:///var/lib/incus/unix.socket
      # url: https://incus.example.com:8443
      # tls: { ca: { file: ./server.crt }, cert: { file: ./kubellows.crt }, key: { file: ./kubellows.key } }
      project: k8s
groups:
  - id: workers
    driver: incus
    maxSize: 10
    machine:
      image: debian-12-kubeadm
      type: virtual-machine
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

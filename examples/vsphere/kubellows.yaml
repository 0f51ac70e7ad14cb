# Full clones of a prepared cloud-init template. See docs/drivers/vsphere.md.
clusterName: prod
kubernetes:
  inCluster: true
state:
  configMaps: true
drivers:
  vcenter:
    use: vsphere
    # A full clone can take minutes.
    timeout: 10m
    options:
      url: https://vcenter.example.com
      username: kubellows@vsphere.local
      password: { env: VSPHERE_PASSWORD }
      # With a certificate from vCenter's own authority, copy that authority's certificate here:
      # tls: { ca: { file: ./vcenter-ca.pem } }
groups:
  - id: workers
    driver: vcenter
    maxSize: 10
    machine:
      template: /dc1/vm/templates/debian-12-kubeadm
      folder: /dc1/vm/k8s
      resourcePool: /dc1/host/cluster1/Resources/k8s
      datastore: /dc1/datastore/ssd
      network: /dc1/network/k8s-nodes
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

# Linked clones of a prepared cloud-init template. See docs/drivers/proxmox.md.
clusterName: prod
kubernetes:
  inCluster: true
state:
  configMaps: true
drivers:
  pve:
    use: proxmox
    options:
      url: https://pve.example.com:8006
      tokenId: kubellows@pve!scaler
      tokenSecret: { env: PROXMOX_TOKEN_SECRET }
      # With the certificate that Proxmox made itself, copy /etc/pve/pve-root-ca.pem here:
      # tls: { ca: { file: ./pve-root-ca.pem } }
      region: cluster-1
      pool: k8s
groups:
  - id: workers
    driver: pve
    maxSize: 10
    machine:
      template: debian-12-kubeadm
      seedStorage: seeds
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

# Servers that boot from a volume, spread over hosts. See docs/drivers/openstack.md.
clusterName: prod
kubernetes:
  inCluster: true
state:
  configMaps: true
drivers:
  cloud:
    use: openstack
    options:
      authUrl: https://keystone.example.com:5000/v3
      applicationCredential:
        id: REPLACE_WITH_THE_ID_OF_YOUR_CREDENTIAL
        secret: { env: OS_APPLICATION_CREDENTIAL_SECRET }
      # Or, in place of those two, the file that the dashboard offers with a new credential:
      # cloudsYaml: { file: ./clouds.yaml }
groups:
  - id: workers
    driver: cloud
    maxSize: 10
    machine:
      image: debian-12-kubeadm
      flavor: m1.large
      networks: [k8s-nodes]
      securityGroups: [k8s-workers]
      keyPair: ops
      serverGroup: k8s-workers
      bootVolume: { size: 60Gi }
    template:
      # A little less than the flavor and the volume have, because the kernel and the file system take their share.
      capacity: { cpu: 4, memory: 7900Mi, ephemeral-storage: 58Gi }
    userData: |
      #cloud-config
      runcmd:
        - >-
          kubeadm join api.example.com:6443 --token {{ kubellows.joinToken }}
          --discovery-token-ca-cert-hash sha256:REPLACE_WITH_THE_HASH_OF_YOUR_CA

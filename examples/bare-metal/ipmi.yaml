# BMC_PASSWORD=... kubellows serve --config ipmi.yaml
clusterName: prod
# With a cluster, hosts are matched to their Nodes, and the Nodes of hosts that are off do not halt the autoscaler.
# kubernetes: { kubeconfig: ./kubeconfig }
drivers:
  rack:
    use: ipmi
    options:
      username: kubellows
      password: { env: BMC_PASSWORD }
      cipherSuite: 17
      shutdownTimeout: 3m
groups:
  - id: metal
    driver: rack
    maxSize: 3
    machine:
      hosts:
        - { name: metal-1, address: 192.0.2.11 }
        - { name: metal-2, address: "[2001:db8::12]:623" }
        - { name: metal-3, address: bmc-3.example.com, cipherSuite: 3 }
        # Under repair: it is neither read nor switched.
        - { name: metal-4, address: 192.0.2.14, disabled: true }
    template:
      capacity: { cpu: 32, memory: 128Gi }

# BMC_PASSWORD=... kubellows serve --config redfish.yaml
clusterName: prod
# With a cluster, hosts are matched to their Nodes, and the Nodes of hosts that are off do not halt the autoscaler.
# kubernetes: { kubeconfig: ./kubeconfig }
drivers:
  rack:
    use: redfish
    options:
      username: kubellows
      password: { env: BMC_PASSWORD }
      authentication: session
      # tls: { ca: { file: ./bmc-ca.crt } }
groups:
  - id: metal
    driver: rack
    maxSize: 4
    machine:
      hosts:
        - name: metal-1
          address: bmc-1.example.com
        # A self-signed certificate. Put in your own BMC's fingerprint.
        - name: metal-2
          address: 192.0.2.12
          tls: { fingerprint: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef }
        # Two systems behind one BMC, named in either way.
        - name: blade-1
          address: chassis.example.com
          systemId: Blade1
        - name: blade-2
          address: https://chassis.example.com/redfish/v1/Systems/Blade2
    template:
      capacity: { cpu: 32, memory: 128Gi }

# kubellows serve --config wake-on-lan.yaml
clusterName: home
# With a cluster, hosts are matched to their Nodes, and the Nodes of hosts that are off do not halt the autoscaler.
# kubernetes: { kubeconfig: ./kubeconfig }
drivers:
  shelf:
    use: wake-on-lan
    options:
      broadcast: 192.0.2.255:9
      username: kubellows
      powerOff:
        - ssh
        - -i./poweroff-key
        - -oBatchMode=yes
        - -oUserKnownHostsFile=./known_hosts
        - "{{ host.username }}@{{ host.address }}"
        - sudo poweroff
      probe:
        port: 22
        # The router. While it does not answer, no host is taken to be off.
        witness: 192.0.2.1:53
groups:
  - id: metal
    driver: shelf
    maxSize: 2
    machine:
      hosts:
        - { name: metal-1, address: 192.0.2.11, mac: "02:00:00:00:00:11" }
        # On a second network that this machine is attached to.
        - { name: metal-2, address: 198.51.100.12, mac: "02:00:00:00:00:12", broadcast: 198.51.100.255 }
    template:
      capacity: { cpu: 8, memory: 32Gi }

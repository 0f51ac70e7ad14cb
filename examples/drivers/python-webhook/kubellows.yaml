clusterName: example
drivers:
  rack:
    use: webhook
    options:
      kind: pool
      url: http://127.0.0.1:8091/
      token: { env: WEBHOOK_TOKEN }
groups:
  - id: workers
    driver: rack
    maxSize: 3
    machine:
      hosts: [{ name: metal-1 }, { name: metal-2 }, { name: metal-3 }]
    template:
      capacity: { cpu: 2, memory: 4Gi }

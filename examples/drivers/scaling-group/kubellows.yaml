clusterName: example
drivers:
  fleets:
    use: ./driver.mjs
groups:
  - id: workers
    driver: fleets
    maxSize: 5
    template:
      capacity: { cpu: 2, memory: 4Gi }

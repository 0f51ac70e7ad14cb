clusterName: example
drivers:
  api:
    use: ./dist/driver.js
    options:
      url: http://127.0.0.1:8090
    # The API has neither unique names nor request tokens, so this must outlast its slowest create and its listing lag.
    listLag: 250ms
groups:
  - id: workers
    driver: api
    maxSize: 5
    machine:
      plan: small
    template:
      capacity: { cpu: 2, memory: 4Gi }

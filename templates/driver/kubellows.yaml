# yaml-language-server: $schema=node_modules/kubellows/schemas/config.schema.json
clusterName: dev
drivers:
  mine:
    use: ./dist/driver.js
    options:
      folder: ./cloud # relative to where kubellows is started
groups:
  - id: workers
    driver: mine
    maxSize: 5
    machine:
      size: small
    template:
      capacity: { cpu: 2, memory: 4Gi }

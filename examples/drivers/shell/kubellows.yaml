clusterName: example
drivers:
  script:
    use: exec
    options:
      command: [sh, ./driver.sh]
      env:
        QUOTA: "8"
groups:
  - id: workers
    driver: script
    maxSize: 5
    machine:
      image: debian-13
    template:
      capacity: { cpu: 2, memory: 4Gi }

# The values that kubellows.yaml is rendered from.
image:
  repository: registry.example.com/kubellows
tls:
  source: existing
config:
  clusterName: demo
  drivers:
    lab:
      use: simulated
  groups:
    - id: workers
      driver: lab
      maxSize: 10
      template:
        capacity: { cpu: 4, memory: 16Gi }
        # Keeps real work off Nodes that run nothing.
        taints: ["simulated=true:NoSchedule"]

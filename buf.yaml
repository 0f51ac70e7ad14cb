version: v2
modules:
  - path: proto
  # Only so that reflection can describe the health service.
  - path: node_modules/grpc-health-check/proto

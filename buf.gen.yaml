version: v2
inputs:
  - directory: proto
plugins:
  - local: protoc-gen-ts_proto
    out: src/generated
    strategy: all
    opt:
      - env=node
      - esModuleInterop=true
      - importSuffix=.js
      - outputServices=grpc-js
      - useJsTypeOverride=true

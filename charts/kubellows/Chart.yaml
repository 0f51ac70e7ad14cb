apiVersion: v2
name: kubellows
description: Lets Kubernetes' cluster-autoscaler scale any infrastructure
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [cluster-autoscaler, externalgrpc]

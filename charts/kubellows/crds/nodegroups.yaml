apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodegroups.kubellows.dev
spec:
  group: kubellows.dev
  scope: Namespaced
  names:
    kind: NodeGroup
    plural: nodegroups
    singular: nodegroup
    categories: [kubellows]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Ready, type: integer, jsonPath: .status.readyMembers }
        - { name: Target, type: integer, jsonPath: .status.targetSize }
        - { name: Min, type: integer, jsonPath: .status.minSize }
        - { name: Max, type: integer, jsonPath: .status.maxSize }
        - { name: Pods, type: string, jsonPath: .status.pods }
        - { name: Machines, type: string, jsonPath: '.status.conditions[?(@.type=="MachinesReady")].reason' }
        - { name: Healthy, type: string, jsonPath: '.status.conditions[?(@.type=="WorkloadsHealthy")].status' }
        - { name: Drainable, type: string, jsonPath: '.status.conditions[?(@.type=="Drainable")].status' }
        - { name: Growth, type: string, jsonPath: '.status.conditions[?(@.type=="CanGrow")].reason' }
        - { name: Rollout, type: string, jsonPath: '.status.conditions[?(@.type=="UpToDate")].reason' }
        - { name: Operation, type: string, jsonPath: '.status.conditions[?(@.type=="Operational")].reason' }
        - { name: Config, type: string, jsonPath: '.status.conditions[?(@.type=="ConfigApplied")].reason' }
        - { name: Driver, type: string, jsonPath: .status.driver, priority: 1 }
        - {
            name: Reachable,
            type: string,
            jsonPath: '.status.conditions[?(@.type=="DriverReachable")].status',
            priority: 1,
          }
        - { name: Outdated, type: integer, jsonPath: .status.outdatedMembers, priority: 1 }
        - {
            name: Problem,
            type: string,
            jsonPath: '.status.conditions[?(@.type=="WorkloadsHealthy")].message',
            priority: 1,
          }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A node group that kubellows serves to the cluster-autoscaler. It only reports; editing or deleting it changes no machine.
          type: object
          properties:
            status:
              type: object
              properties:
                driver: { type: string }
                configVersion:
                  description: The configVersion in force. If a newer configuration was refused, ConfigApplied says why.
                  type: string
                paused: { type: boolean }
                minSize: { type: integer }
                maxSize: { type: integer }
                targetSize:
                  description: Absent until the group has loaded, like the next three.
                  type: integer
                readyMembers: { type: integer }
                outdatedMembers:
                  description: Members made from an older machine or userData.
                  type: integer
                unmatchedMachines:
                  description: Listed machines that are no member. They are never deleted.
                  type: integer
                scheduledMinSize:
                  description: Set while a schedule raises the minimum.
                  type: integer
                maxSizeLimitedBy:
                  description: Whether Hosts, Addresses or UnmatchedMachines keep maxSize below the configured one.
                  type: string
                aboveMaxSize: { type: boolean }
                idleHosts:
                  description: How many of a pool's hosts are off.
                  type: integer
                unusableHosts:
                  description: Those of them that would not be switched on, and why; at most 20.
                  type: array
                  items:
                    type: object
                    properties:
                      name: { type: string }
                      obstacle: { type: string }
                pods:
                  description: Ready pods out of all, such as 41/44. Absent while that is not known, like requested, problems and blockers.
                  type: string
                requested:
                  description: The sum of the pods' requests for CPU, memory and GPUs.
                  type: object
                  additionalProperties: { type: string }
                allocatable:
                  type: object
                  additionalProperties: { type: string }
                problems:
                  description: Warnings and errors, worst first; at most 20.
                  type: array
                  items:
                    type: object
                    properties:
                      class: { type: string }
                      severity: { type: string }
                      workload: { type: string }
                      container: { type: string }
                      count: { type: integer }
                      message: { type: string }
                blockers:
                  description: What would block a scale-down under the autoscaler's default settings; at most 20.
                  type: array
                  items:
                    type: object
                    properties:
                      reason: { type: string }
                      workload: { type: string }
                      count: { type: integer }
                      message: { type: string }
                conditions:
                  description: DriverReachable, MachinesReady, WorkloadsHealthy, Drainable, UpToDate, CanGrow and Operational.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: { type: string, maxLength: 316 }
                      status: { type: string, enum: ["True", "False", "Unknown"] }
                      reason: { type: string, minLength: 1, maxLength: 1024, pattern: "^[A-Za-z][A-Za-z0-9]*$" }
                      message: { type: string, maxLength: 32768 }
                      lastTransitionTime: { type: string, format: date-time }

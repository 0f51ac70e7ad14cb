apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: groupmembers.kubellows.dev
spec:
  group: kubellows.dev
  scope: Namespaced
  names:
    kind: GroupMember
    plural: groupmembers
    singular: groupmember
    categories: [kubellows]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - { name: Group, type: string, jsonPath: .status.group }
        - { name: Phase, type: string, jsonPath: .status.phase }
        - { name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status' }
        - { name: Node, type: string, jsonPath: .status.nodeName }
        - { name: Pods, type: string, jsonPath: .status.pods }
        - { name: Healthy, type: string, jsonPath: '.status.conditions[?(@.type=="WorkloadsHealthy")].status' }
        - { name: Drainable, type: string, jsonPath: '.status.conditions[?(@.type=="Drainable")].status' }
        - { name: Outdated, type: boolean, jsonPath: .status.outdated, priority: 1 }
        - { name: Instance, type: string, jsonPath: .status.instanceId, priority: 1 }
        - { name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason', priority: 1 }
        - { name: Retiring, type: string, jsonPath: .status.retiring.step }
        - { name: Held, type: boolean, jsonPath: .status.held, priority: 1 }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: One unit of a node group's target size, from when it is asked for until its machine is gone. It only reports; editing or deleting it changes no machine.
          type: object
          properties:
            status:
              type: object
              properties:
                group: { type: string }
                phase:
                  description: One of requested, starting, running, joined, failed and deleting.
                  type: string
                instanceId:
                  description: The id by which the autoscaler knows it.
                  type: string
                machineName: { type: string }
                machineState: { type: string }
                nodeName: { type: string }
                requestedAt: { type: string, format: date-time }
                joinedAt: { type: string, format: date-time }
                outdated:
                  description: Made from an older machine or userData.
                  type: boolean
                held:
                  description: Set while its Node has the annotation kubellows.dev/hold.
                  type: boolean
                cordoned: { type: boolean }
                retiring:
                  description: Set while kubellows replaces, repairs or removes it.
                  type: object
                  properties:
                    reason: { type: string }
                    step: { type: string }
                    message: { type: string }
                address:
                  description: Its static address.
                  type: string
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
                  description: Ready, WorkloadsHealthy and Drainable.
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

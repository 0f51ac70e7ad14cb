// The labels, annotations and taints that kubellows reads from Nodes or puts on them.

/** On templates, on joined Nodes and on what kubellows creates for a group, with the group's id as its value. */
export const GROUP_LABEL = "kubellows.dev/group";

/** Operators' requests. The value is a free reason. */
export const REPLACE_ANNOTATION = "kubellows.dev/replace";
export const REMOVE_ANNOTATION = "kubellows.dev/remove";
export const HOLD_ANNOTATION = "kubellows.dev/hold";

/** `group` if a request was made for a whole group. Only one by name may cost the data in a local volume. */
export const REQUESTED_FOR_ANNOTATION = "kubellows.dev/requested-for";

/** What the machine was made from, so that lost state does not lose it. */
export const REVISION_ANNOTATION = "kubellows.dev/revision";

/** How far a request has come or what blocks it, as `STEP` or `STEP: text`, for those who can read only Nodes. */
export const PROGRESS_ANNOTATION = "kubellows.dev/progress";

/** Lists those of Kubernetes' and the autoscaler's own marks that kubellows set, so that it lifts no one else's. */
export const OWN_MARKS_ANNOTATION = "kubellows.dev/marks";

export const SCALE_DOWN_DISABLED_ANNOTATION = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

// The autoscaler leaves taints with this prefix out of the template that it copies from a Node.
export const DRAINING_TAINT = "status-taint.cluster-autoscaler.kubernetes.io/kubellows-draining";
export const OUTDATED_TAINT = "status-taint.cluster-autoscaler.kubernetes.io/kubellows-outdated";

/** Tells Kubernetes that the machine is off, so that its pods and volumes may be used elsewhere at once. */
export const OUT_OF_SERVICE_TAINT = "node.kubernetes.io/out-of-service";

/** The autoscaler's own mark on a Node that is on its way out. It does not count such a Node as unready. */
export const TO_BE_DELETED_TAINT = "ToBeDeletedByClusterAutoscaler";

/** A cloud controller is about to set this Node's provider id. */
export const UNINITIALIZED_TAINT = "node.cloudprovider.kubernetes.io/uninitialized";

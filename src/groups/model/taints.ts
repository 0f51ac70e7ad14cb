/** The autoscaler's own mark on a Node that is on its way out. It does not count such a Node as unready. */
export const TO_BE_DELETED_TAINT = "ToBeDeletedByClusterAutoscaler";

/** A cloud controller is about to set this Node's provider id. */
export const UNINITIALIZED_TAINT = "node.cloudprovider.kubernetes.io/uninitialized";

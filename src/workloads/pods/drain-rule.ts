import { shortText } from "./messages.js";
import type { PodCause } from "./pod-state.js";
import { controllerOf, type RawPod } from "./raw-pod.js";

const ANNOTATION = "cluster-autoscaler.kubernetes.io/";
const REPLICATING_KINDS = new Set(["ReplicationController", "Job", "ReplicaSet", "StatefulSet"]);
export const EXPENDABLE_BELOW_PRIORITY = -10;

export const SYSTEM_NAMESPACE = "kube-system";

/** As much of the autoscaler's verdict on a pod as the pod alone decides. Budgets and time decide the rest. */
export type DrainRule =
  | { readonly is: "free" }
  /** The autoscaler looks no further, but the API server still applies budgets to the eviction. */
  | { readonly is: "safe-to-evict" }
  | { readonly is: "unreplicated"; readonly cause: PodCause }
  | { readonly is: "replicated"; readonly cause?: PodCause };

/** Whether the verdict depends on the budgets that select the pod. */
export function heedsBudgets({ is }: DrainRule): boolean {
  return is === "replicated" || is === "safe-to-evict";
}

/** A DaemonSet's or a static pod, which no drain moves. */
export function staysOnNode(pod: RawPod): boolean {
  const { annotations = {} } = pod.metadata;
  return (
    "kubernetes.io/config.mirror" in annotations ||
    controllerOf(pod)?.kind === "DaemonSet" ||
    annotations[`${ANNOTATION}daemonset-pod`] === "true"
  );
}

export function drainRuleOf(pod: RawPod): DrainRule {
  const { annotations = {} } = pod.metadata;
  const { priority = 0, restartPolicy = "Always", volumes = [] } = pod.spec ?? {};
  const phase = pod.status?.phase;
  const controller = controllerOf(pod);
  const safeToEvict = annotations[`${ANNOTATION}safe-to-evict`];
  if (
    priority < EXPENDABLE_BELOW_PRIORITY ||
    staysOnNode(pod) ||
    safeToEvict === "on-completion" ||
    phase === "Failed" ||
    (phase === "Succeeded" && restartPolicy !== "Always")
  ) {
    return { is: "free" };
  }
  if (safeToEvict === "true") return { is: "safe-to-evict" };
  if (!controller || !REPLICATING_KINDS.has(controller.kind)) {
    const message = controller
      ? shortText(`the autoscaler does not know the controller ${controller.kind}`)
      : "no controller";
    return { is: "unreplicated", cause: { reason: "NotReplicated", message } };
  }
  if (safeToEvict === "false") {
    return { is: "replicated", cause: { reason: "NotSafeToEvictAnnotation", message: "safe-to-evict is false" } };
  }
  // The autoscaler does not trim the names either.
  const disposable = annotations[`${ANNOTATION}safe-to-evict-local-volumes`]?.split(",") ?? [];
  const local = volumes
    .filter(
      ({ name, hostPath, emptyDir }) =>
        (hostPath || (emptyDir && emptyDir.medium !== "Memory")) && !disposable.includes(name),
    )
    .map(({ name }) => name);
  if (local.length === 0) return { is: "replicated" };
  const message = shortText(`local ${local.length === 1 ? "volume" : "volumes"} ${local.join(", ")}`);
  return { is: "replicated", cause: { reason: "LocalStorageRequested", message } };
}

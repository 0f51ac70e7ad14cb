import type { Budget } from "./budget.js";
import { shortText } from "./messages.js";
import type { Moment } from "./moment.js";
import type { PodCause } from "./pod-state.js";
import { controllerOf, type RawPod } from "./raw-pod.js";
import type { PodRecord } from "./slim-pod.js";

const ANNOTATION = "cluster-autoscaler.kubernetes.io/";
const REPLICATING_KINDS = new Set(["ReplicationController", "Job", "ReplicaSet", "StatefulSet"]);
const EXPENDABLE_BELOW_PRIORITY = -10;
const SYSTEM_POD_TIMEOUT_MS = 3_600_000;

export const SYSTEM_NAMESPACE = "kube-system";

/** As much of the autoscaler's verdict on a pod as the pod alone decides. Budgets and time decide the rest. */
export type DrainRule =
  | { readonly is: "free" }
  | { readonly is: "unreplicated"; readonly cause: PodCause }
  | { readonly is: "replicated"; readonly cause?: PodCause };

export function drainRuleOf(pod: RawPod): DrainRule {
  const { annotations = {} } = pod.metadata;
  const { priority = 0, restartPolicy = "Always", volumes = [] } = pod.spec ?? {};
  const phase = pod.status?.phase;
  const controller = controllerOf(pod);
  const safeToEvict = annotations[`${ANNOTATION}safe-to-evict`];
  if (
    priority < EXPENDABLE_BELOW_PRIORITY ||
    "kubernetes.io/config.mirror" in annotations ||
    controller?.kind === "DaemonSet" ||
    annotations[`${ANNOTATION}daemonset-pod`] === "true" ||
    safeToEvict === "true" ||
    safeToEvict === "on-completion" ||
    phase === "Failed" ||
    (phase === "Succeeded" && restartPolicy !== "Always")
  ) {
    return { is: "free" };
  }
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

/** Why the pod would block a scale-down under the autoscaler's default settings, given the budgets that select it. */
export function blockerOf(pod: PodRecord, budgets: readonly Budget[], moment: Moment): PodCause | undefined {
  const { drain, namespace } = pod.profile;
  const { deletion } = pod.state;
  if (drain.is === "free" || (deletion && !moment.isBefore(deletion.ignoredAt))) return undefined;
  if (drain.is === "unreplicated") return drain.cause;
  if (namespace === SYSTEM_NAMESPACE && budgets.length === 0) {
    // Past the timeout the autoscaler declares the pod drainable, and asks no later rule.
    if (!moment.isBefore((pod.createdAt ?? 0) + SYSTEM_POD_TIMEOUT_MS)) return undefined;
    return {
      reason: "UnmovableKubeSystemPod",
      message: "in kube-system with no PodDisruptionBudget, for its first hour",
    };
  }
  if (drain.cause) return drain.cause;
  const exhausted = budgets.find((budget) => budget.exhausted);
  return exhausted && { reason: "NotEnoughPdb", message: `PodDisruptionBudget ${exhausted.name} allows no disruption` };
}

import type { Budget } from "./budget.js";
import { SYSTEM_NAMESPACE } from "./drain-rule.js";
import { shortText } from "./messages.js";
import type { Moment } from "./moment.js";
import type { PodCause } from "./pod-state.js";
import type { PodRecord } from "./slim-pod.js";

const SYSTEM_POD_TIMEOUT_MS = 3_600_000;

/** Why the pod would block a scale-down under the autoscaler's default settings, given the budgets that select it. */
export function blockerOf(pod: PodRecord, budgets: readonly Budget[], moment: Moment): PodCause | undefined {
  const { drain, namespace } = pod.profile;
  const { deletion } = pod.state;
  if (drain.is === "free" || (deletion && !moment.isBefore(deletion.ignoredAt))) return undefined;
  if (drain.is === "unreplicated") return drain.cause;
  if (drain.is === "safe-to-evict") return overlapOf(pod, budgets);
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
  if (!exhausted) return overlapOf(pod, budgets);
  return { reason: "NotEnoughPdb", message: `PodDisruptionBudget ${exhausted.name} allows no disruption` };
}

/** The autoscaler begins the drain, and the API server refuses the eviction. It lets a pod go that is not at work. */
function overlapOf({ state }: PodRecord, budgets: readonly Budget[]): PodCause | undefined {
  if (budgets.length < 2 || state.deletion || !["Running", "Unknown"].includes(state.phase)) return undefined;
  const names = budgets.map(({ name }) => name).join(", ");
  return {
    reason: "MultiplePdbs",
    message: shortText(`no pod can be evicted under several PodDisruptionBudgets: ${names}`),
  };
}

import type { Action } from "../../../model/actions.js";
import { timeIsUpAt } from "../../../model/observations.js";
import { withChanges } from "../../../model/with-changes.js";
import { destroy, lookOf, lookSubjectOf, postponed } from "./drain.js";
import { rollBack } from "./roll-back.js";
import { deadlineOf, type Case, type Turn } from "./turn.js";
import { judgeWorkloads, START_UP_MS } from "./workloads.js";

const SHORTEST_LOOK_GAP_MS = 500;
const LONGEST_LOOK_GAP_MS = 5000;

/** Watches the moved workloads. In a surge the old machine is still there to go back to. */
export function soakingTurn(current: Case): Turn {
  const { retirement, old, seen } = current;
  const { way, since, workloads = [] } = retirement;
  const { soakMs } = seen.config.replace;
  const endsAt = retirement.reason === "Unhealthy" ? since : timeIsUpAt(since, soakMs, seen.podsBackAt);
  const delay = endsAt > since + soakMs ? "it goes on, since the pods could not be seen for a while" : undefined;
  const passed = (): Turn => (way === "surge" && old ? destroy(current, old, since) : { next: [] });
  if (workloads.length === 0) return seen.now >= endsAt ? passed() : { message: delay, wakeAt: endsAt };

  const subject = lookSubjectOf(retirement);
  const action: Action = { operation: "examine", subject, workloads };
  const look = lookOf(current);
  if (!look) {
    const result = seen.attempts.last("examine", subject)?.result;
    const message = result?.status === "failed" ? `the moved pods cannot be read: ${result.message}` : undefined;
    return { action, message, isBlocked: message !== undefined };
  }
  const { suspects, broken, failing, doubt } = judgeWorkloads(look.examination, look.at, current);
  if (broken !== undefined) return rollBack(current, broken, failing);
  // Pods that a busy workload starts later are none of the soak's business, or it might never end.
  const isInDoubt = doubt !== undefined && doubt.since <= deadlineOf(endsAt, START_UP_MS, seen);
  if (look.at >= endsAt && !isInDoubt) return passed();
  if (
    doubt &&
    look.at >= deadlineOf(endsAt, seen.config.provisionTimeoutMs, seen) &&
    look.at >= doubt.since + 2 * Math.max(soakMs, START_UP_MS)
  ) {
    return postponed(current, doubt.message);
  }

  const gapMs = Math.min(Math.max(soakMs / 10, SHORTEST_LOOK_GAP_MS), LONGEST_LOOK_GAP_MS);
  const lookAt = Math.min(look.endedAt + gapMs, look.at < endsAt ? endsAt : Infinity);
  const noted = withChanges(retirement, { suspects });
  return {
    next: noted === retirement ? undefined : [noted],
    action: seen.now >= lookAt ? action : undefined,
    message: doubt?.message ?? delay,
    wakeAt: lookAt,
  };
}

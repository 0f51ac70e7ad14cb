import type { DrainObstacle } from "../../../../cluster/types.js";
import type { Retirement } from "../../../../state/group-record.js";
import { DRAINING_TAINT } from "../../../../support/node-marks.js";
import { plural } from "../../../../support/text.js";
import type { MatchedMember } from "../../../match/match-group.js";
import type { Action, Examination } from "../../../model/actions.js";
import { answerOf } from "../../../model/attempts.js";
import { withRemoval } from "../../../model/member.js";
import { hasTaint } from "../../../model/node.js";
import { isFaulty } from "../../../model/retirement.js";
import { withChanges } from "../../../model/with-changes.js";
import { isBeyondDraining, isWaived, localVolumeAmong } from "./due.js";
import { recallTurn, rollBack } from "./roll-back.js";
import { deadlineOf, toStep, undo, type Case, type Turn } from "./turn.js";
import { judgeWorkloads, wellWorkloadsOf } from "./workloads.js";

const LOOK_EVERY_MS = 1000;
// These are upper bounds. Where provisionTimeout is shorter, machines and pods are quick, and that is used.
const STUCK_MS = 10 * 60_000;
const DEAD_NODE_MS = 2 * 60_000;
const DETACH_MS = 2 * 60_000;

/** The latest look at the retirement's pods in its present step. */
export function lookOf({
  retirement,
  seen,
}: Case): { examination: Examination; at: number; endedAt: number } | undefined {
  const attempt = seen.attempts.last("examine", lookSubjectOf(retirement));
  const examination = answerOf(attempt)?.examination;
  return attempt && examination && attempt.startedAt > retirement.since
    ? { examination, at: attempt.startedAt, endedAt: attempt.endedAt }
    : undefined;
}

/** In place, the member is gone by the time of the soak. */
export function lookSubjectOf({ way, step, member, successor = member }: Retirement): string {
  return way === "in-place" && step === "soaking" ? successor : member;
}

function boundedMs(limitMs: number, { seen }: Case): number {
  return Math.min(limitMs, seen.config.provisionTimeoutMs);
}

/** Looks at the Node's pods and evicts them, in turns, until none is left. The marks step has tainted the Node. */
export function drainingTurn(current: Case, old: MatchedMember): Turn {
  const { retirement, seen } = current;
  const { member, node, contested } = old;
  if (contested !== undefined) return { message: `${contested} is claimed by two members`, isBlocked: true };
  // A placeholder that was cancelled now could turn into a machine that is at work, and so into a member too many.
  const awaitsMachine = member.machineName === undefined && !member.failure && !seen.attempts.isUntried(member.name);
  if (awaitsMachine) return { message: "waiting for its machine, to remove it" };
  if (!node)
    return {
      ...toStep(current, "deleting"),
      changed: withRemoval(member, undefined, { askedAt: seen.now, undrained: true }, seen),
    };

  const look = lookOf(current);
  const stuckAt = deadlineOf(retirement.progress?.at ?? retirement.since, boundedMs(STUCK_MS, current), seen);
  const examine: Action = { operation: "examine", subject: member.name, node, workloads: retirement.workloads };
  if (!look || !hasTaint(node, DRAINING_TAINT)) {
    const isTainted = hasTaint(node, DRAINING_TAINT);
    const result = seen.attempts.last(isTainted ? "examine" : "updateNode", member.name)?.result;
    const failure =
      result?.status === "failed"
        ? `${isTainted ? "its pods cannot be read" : "its Node cannot be tainted"}: ${result.message}`
        : undefined;
    if (failure !== undefined && seen.now >= stuckAt) return postponed(current, failure);
    return {
      action: isTainted ? examine : undefined,
      message: failure,
      isBlocked: failure !== undefined,
      wakeAt: stuckAt,
    };
  }

  const { examination, at } = look;
  const recall = recallTurn(current, node, examination);
  if (recall) return recall;
  const volume = localVolumeAmong(examination.obstacles, old);
  if (volume) return postponed(current, volume.message);
  const isWatched = retirement.reason !== "Unhealthy" && (retirement.way === "surge" || retirement.way === "in-place");
  const workloads = retirement.workloads ?? (isWatched ? wellWorkloadsOf(examination, current) : []);
  const { suspects, broken, failing } = judgeWorkloads(examination, at, current);
  if (broken !== undefined && retirement.way === "surge") return rollBack(current, broken, failing);

  const pods = examination.pods.filter(({ staysOnNode }) => !staysOnNode).length;
  const progress = retirement.progress && retirement.progress.pods <= pods ? retirement.progress : { pods, at };
  const noted = withChanges(retirement, { workloads, suspects, progress });
  const turn = evictionTurn({ ...current, retirement: noted }, old, examination, at);
  const evictedAt = seen.attempts.last("evict", member.name)?.endedAt ?? 0;
  const lookAt = Math.min(look.endedAt + LOOK_EVERY_MS, evictedAt >= at ? evictedAt + LOOK_EVERY_MS / 4 : Infinity);
  // Each look is good for one round of evictions.
  const action = turn.action && evictedAt < at ? turn.action : seen.now >= lookAt ? examine : undefined;
  return { ...turn, next: turn.next ?? (noted === retirement ? undefined : [noted]), action, wakeAt: lookAt };
}

function evictionTurn(current: Case, old: MatchedMember, { pods, obstacles }: Examination, at: number): Turn {
  const { retirement, seen } = current;
  const { member, node } = old;
  const { drainTimeoutMs } = seen.config.replace;
  const isPast = (since: number, limitMs: number): boolean => at >= deadlineOf(since, limitMs, seen);
  const isDead = isBeyondDraining(retirement.reason, retirement.way, old);
  const isForced = drainTimeoutMs !== undefined && isPast(retirement.since, drainTimeoutMs);
  const idleSince = retirement.progress?.at ?? retirement.since;
  const left = pods.filter(({ staysOnNode }) => !staysOnNode);
  const staying = left.filter(({ terminating }) => !terminating);

  if (isDead && (staying.length === 0 || isPast(retirement.since, boundedMs(DEAD_NODE_MS, current))))
    return drained(current, old, seen.now);
  if (left.length === 0) {
    const isDetached = !node?.attachedVolumes || isPast(idleSince, boundedMs(DETACH_MS, current));
    return isDetached ? drained(current, old, at) : { message: "waiting for volumes to detach" };
  }
  const isStuck = isPast(idleSince, boundedMs(STUCK_MS, current));
  if (!node || staying.length === 0) {
    if (isStuck && isForced) return drained(current, old, at);
    // A grace period may be hours long, and undoing the drain would bring none of these pods back.
    const [{ namespace, name } = { namespace: "", name: "" }] = left;
    return {
      message: `waiting for ${plural(left.length, "pod")} to end, such as ${namespace}/${name}`,
      isBlocked: isStuck,
    };
  }

  const protecting = isDead || isForced ? [] : obstacles.filter((each) => protectsPod(each) && !isWaived(each, old));
  const refusal = protecting[0]?.message ?? refusalOf(current);
  if (!isDead && drainTimeoutMs === undefined && (protecting.length > 0 || isStuck)) {
    return postponed(current, refusal ?? "new pods keep coming to its Node");
  }
  const evictable = staying.filter(({ uid }) => !protecting.some(({ pod }) => pod.uid === uid));
  // The pods that a bad member has broken have used up their budget, and serve nothing.
  const isBad = retirement.way === "roll-back" || isFaulty(member, current.group.record);
  const override = isForced ? "all" : isBad ? "unready" : "none";
  return {
    action:
      evictable.length > 0 ? { operation: "evict", subject: member.name, node, pods: evictable, override } : undefined,
    message: refusal ?? `evicting ${plural(staying.length, "pod")}`,
    isBlocked: refusal !== undefined && isPast(idleSince, boundedMs(STUCK_MS, current) / 10),
  };
}

/** The API server enforces budgets itself. It would evict these. */
function protectsPod({ reason }: DrainObstacle): boolean {
  return reason === "NotSafeToEvict" || reason === "NoController" || reason === "SelectsNode";
}

function refusalOf({ retirement, seen }: Case): string | undefined {
  const attempt = seen.attempts.last("evict", retirement.member);
  if (!attempt || attempt.startedAt < retirement.since) return undefined;
  return attempt.result.status === "ok" ? attempt.result.value?.refusal : attempt.result.message;
}

/** `at` is when the Node was seen empty: a pod that was bound later calls the removal off. */
function drained(current: Case, old: MatchedMember, at: number): Turn {
  const { way, reason } = current.retirement;
  return way === "surge" && reason !== "Unhealthy" ? toStep(current, "soaking", at) : destroy(current, old, at);
}

export function destroy(current: Case, { member, node }: MatchedMember, drainedAt: number): Turn {
  // A Node that we have drained stays so through a new boot.
  return {
    ...toStep(current, "deleting"),
    changed: withRemoval(member, node, { askedAt: drainedAt, bootId: undefined }, current.seen),
  };
}

/** Undoes a drain that cannot finish, to try it again later. */
export function postponed(current: Case, message: string): Turn {
  const { retirement, old, seen } = current;
  const changed =
    old && withChanges(old.member, { postponed: { until: seen.now + boundedMs(STUCK_MS, current), message } });
  return retirement.way === "roll-back"
    ? { ...toStep(current, "spare"), changed }
    : { next: undo(current, "spare"), changed };
}

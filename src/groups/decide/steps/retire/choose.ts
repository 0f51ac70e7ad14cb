import type { RetireReason, Retirement } from "../../../../state/group-record.js";
import { backoffMs } from "../../../../support/clock.js";
import { TO_BE_DELETED_TAINT } from "../../../../support/node-marks.js";
import type { MatchedGroup, MatchedMember } from "../../../match/match-group.js";
import type { Action } from "../../../model/actions.js";
import { answerOf } from "../../../model/attempts.js";
import { hasTaint, isHeld } from "../../../model/node.js";
import type { Observations } from "../../../model/observations.js";
import { isFaulty, retirementOf, successorsOf } from "../../../model/retirement.js";
import type { Obstacle } from "../../../types.js";
import { oncePerPass, soonest, type Step } from "../../step.js";
import { Budget } from "./budget.js";
import { expiryOf, isBeyondDraining, isWaived, localVolumeAmong, openRequestOf, reasonToRetire } from "./due.js";
import { repairDueAt } from "./health.js";
import { firstRestartStep } from "./restart.js";

// Looking at a Node costs the API server a few requests, so the blocked Nodes of a large group get longer.
const SHORTEST_RECHECK_MS = 15_000;
const RECHECK_MS_PER_MEMBER = 200;
const URGENCY: Readonly<Record<RetireReason, number>> = { Unhealthy: 0, Requested: 1, Outdated: 2, Expired: 2 };

/** Picks the members to replace, repair or remove next, after a look at their pods. */
export const choose: Step = {
  update(group, seen) {
    const { begun } = choicesOf(group, seen);
    if (begun.length === 0) return group.record;
    const reused = new Set(begun.map(({ successor }) => successor));
    const others = (group.record.retirements ?? []).filter(({ member }) => !reused.has(member));
    return { ...group.record, retirements: [...others, ...begun] };
  },
  plan: (group, seen) => choicesOf(group, seen).looks,
  wakeAt(group, seen) {
    const { windows, maxAgeMs } = seen.config.replace;
    const { due, recheckAt } = choicesOf(group, seen);
    const expiries = maxAgeMs === undefined ? [] : group.members.map((matched) => expiryOf(matched, group, seen));
    const changes = due.size === 0 ? [] : windows.map((window) => window.nextChange(seen.wallTime));
    const opensAt = changes.map((time) => time && time - seen.wallTime + seen.now);
    return soonest(seen, [recheckAt, group.record.rollout?.notBefore, ...opensAt, ...expiries]);
  },
};

export interface Due {
  readonly reason: RetireReason;
  /** Absent while it only waits its turn. */
  readonly obstacle?: Obstacle;
}

export interface Choices {
  /** The members that should go and whose retirement has not begun, by name. */
  readonly due: ReadonlyMap<string, Due>;
  readonly begun: readonly Retirement[];
  readonly looks: readonly Action[];
  readonly recheckAt?: number;
}

interface Candidate {
  readonly matched: MatchedMember;
  readonly reason: RetireReason;
}

export const choicesOf = oncePerPass((group, seen): Choices => {
  const due = new Map<string, Due>();
  const begun: Retirement[] = [];
  const looks: Action[] = [];
  const candidates = candidatesOf(group, seen);
  if (candidates.length === 0) return { due, begun, looks };

  const budget = new Budget(group, seen);
  const recheckMs = Math.max(SHORTEST_RECHECK_MS, group.members.length * RECHECK_MS_PER_MEMBER);
  const rechecks: number[] = [];
  const lastResorts: Candidate[] = [];

  const consider = (candidate: Candidate, isLastResort: boolean): Obstacle | undefined => {
    const { matched, reason } = candidate;
    const { member, node } = matched;
    const subject = member.name;
    if (!node || isHeld(node)) return blocked("its Node is held");
    if (hasTaint(node, TO_BE_DELETED_TAINT) && reason !== "Unhealthy") return blocked("the autoscaler is draining it");
    const isRemoval = reason === "Requested" && openRequestOf(matched) === "remove";
    const obstacle = budget.obstacleTo(reason, isRemoval);
    if (obstacle) return obstacle;
    const about = { member: subject, reason, since: seen.now, stamp: member.stamp };

    const restartStep = reason === "Unhealthy" ? firstRestartStep(matched, group, seen) : undefined;
    if (restartStep) {
      if (budget.takeRepair()) begun.push({ ...about, way: "restart", step: restartStep });
      return undefined;
    }
    if (member.postponed && member.postponed.until > seen.now) {
      rechecks.push(member.postponed.until);
      return blocked(member.postponed.message);
    }
    const look = seen.attempts.last("examine", subject);
    // A failure says nothing about the pods, and one hiccup must not hold a repair up for the whole wait.
    const holdsMs = look?.failures ? backoffMs(look.failures, SHORTEST_RECHECK_MS, recheckMs) : recheckMs;
    const isFresh =
      look?.action.operation === "examine" && look.action.node !== undefined && look.endedAt + holdsMs > seen.now;
    const finding = look && findingOf(candidate, group, seen);
    const mayOverride = finding?.canBeOverridden && seen.config.replace.drainTimeoutMs !== undefined;
    if (finding && isFresh && !isLastResort) {
      rechecks.push(look.endedAt + holdsMs);
      if (mayOverride) lastResorts.push(candidate);
      return blocked(finding.message);
    }
    const slot = budget.take(reason, isRemoval, matched);
    if (slot && "way" in slot) {
      if (isFresh) begun.push({ ...about, ...slot, step: slot.way === "surge" ? "launching" : "draining" });
      else looks.push({ operation: "examine", subject, node });
    } else if (slot) return slot;
    return finding && blocked(finding.message);
  };

  for (const candidate of candidates) {
    due.set(candidate.matched.member.name, { reason: candidate.reason, obstacle: consider(candidate, false) });
  }
  if (looks.length === 0) for (const candidate of lastResorts) consider(candidate, true);
  return { due, begun, looks, recheckAt: soonest(seen, rechecks) };
});

function blocked(message: string): Obstacle {
  return { reason: "Blocked", message };
}

/** Repairs first, the longest broken before the others. Then requests. Then empty members, and then the oldest. */
function candidatesOf(group: MatchedGroup, seen: Observations): Candidate[] {
  const successors = successorsOf(group.record);
  const ranked: (Candidate & { readonly isBusy: boolean; readonly since: number })[] = [];
  for (const matched of group.members) {
    const { member, node } = matched;
    const reason = reasonToRetire(matched, group, seen);
    if (!reason || !node || retirementOf(group.record, member.name) || successors.has(member.name)) continue;
    const dueAt = reason === "Unhealthy" ? repairDueAt(matched, seen) : undefined;
    const isBusy = dueAt === undefined && (seen.pods?.countOn(node.name) ?? 0) > 0;
    ranked.push({ matched, reason, isBusy, since: dueAt ?? member.requestedAt });
  }
  return ranked.sort(
    (a, b) => URGENCY[a.reason] - URGENCY[b.reason] || Number(a.isBusy) - Number(b.isBusy) || a.since - b.since,
  );
}

/** What the last look at its pods found in the way. */
function findingOf(
  { matched, reason }: Candidate,
  { record }: MatchedGroup,
  seen: Observations,
): { message: string; canBeOverridden?: boolean } | undefined {
  const look = seen.attempts.last("examine", matched.member.name);
  if (look?.result.status === "failed") return { message: `its pods cannot be read: ${look.result.message}` };
  const { pods = [], obstacles = [] } = answerOf(look)?.examination ?? {};
  const volume = localVolumeAmong(obstacles, matched);
  if (volume) return volume;
  // The pods that a faulty member has broken use up their budget, and get it back only by leaving.
  const broken = isFaulty(matched.member, record) ? pods.filter(({ ready }) => !ready) : [];
  const workloads = new Set(broken.map(({ workload }) => workload));
  const excused = new Set(pods.filter(({ workload }) => workloads.has(workload)).map(({ uid }) => uid));
  const other = isBeyondDraining(reason, undefined, matched)
    ? undefined
    : obstacles.find(
        (each) =>
          each.reason !== "LocalVolume" &&
          !isWaived(each, matched) &&
          !(each.reason === "Budget" && excused.has(each.pod.uid)),
      );
  return other && { message: other.message, canBeOverridden: true };
}

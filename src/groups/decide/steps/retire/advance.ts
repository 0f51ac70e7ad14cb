import type { GroupRecord, Member, Retirement } from "../../../../state/group-record.js";
import { memberNamed, type MatchedGroup, type MatchedMember } from "../../../match/match-group.js";
import { isOngoing } from "../../../model/episode.js";
import { isLeaving } from "../../../model/member.js";
import { nodesAreFresh, type Observations } from "../../../model/observations.js";
import { isReady } from "../../../model/node.js";
import { isOutdated } from "../../../model/revision.js";
import { sameOr, withChanges } from "../../../model/with-changes.js";
import { rulesOf } from "../../kinds/index.js";
import { oncePerPass, planEach, soonest, type Step } from "../../step.js";
import { drainingTurn } from "./drain.js";
import { reasonToCallOff } from "./due.js";
import { canTakePods, unreadinessOf } from "./fitness.js";
import { withOutcomes } from "./halt.js";
import { obstacleToRepair } from "./health.js";
import { restartTurn } from "./restart.js";
import { soakingTurn } from "./soak.js";
import { spareTurn, standInTurn } from "./spare.js";
import { isRollingBack, launchingTurn, successorFailed } from "./successor.js";
import { deadlineOf, toStep, undo, type Case, type Turn } from "./turn.js";

/** Takes each retirement that has begun one step further. */
export const advance: Step = {
  cause: "Replacement",
  update: applyTurns,
  plan: (group, seen) => planEach([...turnsOf(group, seen).values()], ({ action, next }) => !next && action),
  wakeAt: (group, seen) => {
    const turns = [...turnsOf(group, seen).values()];
    // A turn that is due already was brought about by a later step of this pass.
    return turns.some(({ next }) => next)
      ? seen.now + 1
      : soonest(
          seen,
          turns.map(({ wakeAt }) => wakeAt),
        );
  },
  expectsChange: (group) =>
    (group.record.retirements ?? []).some(
      ({ step, successor }) => step === "stopping" || isAheadOfListing(memberNamed(group, successor)),
    ),
};

function isAheadOfListing(matched: MatchedMember | undefined): boolean {
  return matched !== undefined && isReady(matched.node) && !canTakePods(matched);
}

export const turnsOf = oncePerPass((group, seen): ReadonlyMap<Retirement, Turn> => {
  const { retirements = [] } = group.record;
  return new Map(
    retirements.map((retirement) => {
      const [old, successor] = [memberNamed(group, retirement.member), memberNamed(group, retirement.successor)];
      return [retirement, turnOf({ retirement, old, successor, group, seen })];
    }),
  );
});

function applyTurns(group: MatchedGroup, seen: Observations): GroupRecord {
  const { record } = group;
  if (!record.retirements) return record;
  const turns = turnsOf(group, seen);
  const changes = new Map<string, Member>();
  for (const { changed } of turns.values()) if (changed) changes.set(changed.name, changed);
  const retirements = record.retirements.flatMap((retirement) => turns.get(retirement)?.next ?? [retirement]);
  const next = withChanges(record, {
    retirements: retirements.length > 0 ? sameOr(record.retirements, retirements) : undefined,
    members: changes.size > 0 ? record.members.map((member) => changes.get(member.name) ?? member) : record.members,
  });
  const removes = [...changes.values()].some(isLeaving);
  return withOutcomes(removes ? rulesOf(group).afterRemoval(next) : next, turns, group, seen);
}

function turnOf(current: Case): Turn {
  const { retirement, old, group, seen } = current;
  const { way, step } = retirement;
  if (seen.config.paused) return { message: "the group is paused", isBlocked: true };
  if (!seen.nodes) return { next: [] };
  if (!nodesAreFresh(seen)) return { message: "the Node watch is not fresh", isBlocked: true };
  if (way === "restart") return restartTurn(current);
  if (wasInterrupted(current)) return afresh(current);

  const isRefilling = way === "in-place" && (step === "launching" || step === "soaking");
  if (isRefilling) {
    const leavesGap = isHalted(current) && retirement.successor === undefined && !isRollingBack(group, seen);
    return leavesGap ? { next: [] } : withSuccessorTurn(current);
  }
  // It makes no difference who deleted it, except that the autoscaler wants no successor.
  if (!old) return way === "in-place" && step === "deleting" ? toStep(current, "launching") : { next: [] };
  if (isLeaving(old.member)) return way === "in-place" && step !== "deleting" ? { next: [] } : {};
  // The gate has found pods on it.
  if (step === "deleting") return toStep(current, "draining");
  // Until the machines have been listed, a Node may be missing only because nothing links it to its member.
  if (!seen.listing) return {};

  if (reasonToCallOff(retirement, old, group, seen) !== undefined || isHalted(current))
    return { next: undo(current, "draining") };
  const obstacle = obstacleTo(current);
  if (obstacle !== undefined) return { message: obstacle, isBlocked: true };
  const standingIn = standInTurn(current, old);
  if (standingIn) return standingIn;
  if (step === "spare") return spareTurn(current, old);
  return way === "surge" ? withSuccessorTurn(current) : drainingTurn(current, old);
}

function withSuccessorTurn(current: Case): Turn {
  const { retirement, old, successor, seen } = current;
  const isSurge = retirement.way === "surge";
  if (retirement.step === "launching") {
    // The configuration has moved on, so the pods would only have to move again. But a stand-in has them already.
    const isStale = isSurge && successor && isOutdated(successor.member.stamp, seen.config);
    const standsIn = old && successor && !canTakePods(old) && canTakePods(successor);
    return isStale && !standsIn ? { next: undo(current, "draining") } : launchingTurn(current);
  }
  if (!successor || isLeaving(successor.member)) return { next: undo(current, "draining") };
  const unreadiness = unreadinessOf(successor, seen);
  if (unreadiness !== undefined) return unfitTurn(current, unreadiness);
  // Its pods were down with it, which says nothing of its image.
  if (retirement.unfitSince !== undefined)
    return retirement.step === "soaking"
      ? afresh(current)
      : { next: [{ ...retirement, unfitSince: undefined, suspects: undefined }] };
  return retirement.step === "draining" && old ? drainingTurn(current, old) : soakingTurn(current);
}

/** The successor has pods, so it gets time to come back. They may be down with it, so that time has an end. */
function unfitTurn(current: Case, message: string): Turn {
  const { retirement, group, seen } = current;
  const { unfitSince } = retirement;
  if (unfitSince === undefined) return { next: [{ ...retirement, unfitSince: seen.now }], message, isBlocked: true };
  if (isOngoing(group.record.outage)) return { message, isBlocked: true };
  const wakeAt = deadlineOf(unfitSince, seen.config.provisionTimeoutMs, seen);
  return seen.now >= wakeAt ? successorFailed(current, { message }) : { message, isBlocked: true, wakeAt };
}

/** Begins the step again. A surge's soak counts from when the old Node was seen empty, so that is looked at first. */
function afresh(current: Case): Turn {
  const { way, step } = current.retirement;
  return toStep(current, way === "surge" && step === "soaking" ? "draining" : step);
}

/** The time of an outage counts neither as a soak nor against a successor or its pods, so the step begins afresh. */
function wasInterrupted({ retirement: { way, step, since }, group }: Case): boolean {
  const endedAt = group.record.outage?.endedAt;
  return endedAt !== undefined && since < endedAt && (way === "surge" || way === "in-place") && step !== "deleting";
}

/** A repair goes on in a halt, since a broken member is of no use either. */
function isHalted({ retirement: { way, reason }, group }: Case): boolean {
  return (
    group.record.rollout?.halted !== undefined && reason !== "Unhealthy" && (way === "surge" || way === "in-place")
  );
}

/** Why a retirement that has begun stands still. */
export function obstacleTo({
  retirement: { way, reason },
  group,
  seen,
}: Pick<Case, "retirement" | "group" | "seen">): string | undefined {
  if (way === "roll-back" || reason === "Requested") return undefined;
  if (reason === "Unhealthy") return obstacleToRepair(group, seen);
  return isOngoing(group.record.outage) ? "most of the group is missing or unready" : undefined;
}

import { isDeepStrictEqual } from "node:util";
import type { DriverKind } from "../../drivers/contract.js";
import type { MatchedGroup } from "../match/match-group.js";
import { isOngoing } from "../model/episode.js";
import type { Observations } from "../model/observations.js";
import { equalOr, sameOr, withChanges } from "../model/with-changes.js";
import type { DriverHealth, GroupView, MemberView, Obstacle } from "../types.js";
import { rulesOf } from "./kinds/index.js";
import { limitsOf, obstacleToGrowth } from "./limits.js";
import { memberViewOf } from "./member-view.js";
import { unmatchedOf } from "./steps/adopt.js";
import { isUnwell, obstacleToRepair } from "./steps/retire/health.js";
import { keepsAutoscalerOff, rolloutOf } from "./steps/retire/progress.js";
import { lossesOf } from "./steps/vanish.js";

/** The group as readers see it. Whatever did not change is taken over from `previous`, up to the whole. */
export function viewOf(group: MatchedGroup, seen: Observations, previous: GroupView): GroupView {
  const { config } = seen;
  let byName: ReadonlyMap<string, MemberView> | undefined;
  const members = group.members.map((matched, index) => {
    const { name } = matched.member;
    const inPlace = previous.members[index];
    if (!inPlace || inPlace.name === name) return memberViewOf(matched, group, seen, inPlace);
    byName ??= new Map(previous.members.map((member) => [member.name, member]));
    return memberViewOf(matched, group, seen, byName.get(name));
  });
  const unmatched = unmatchedOf(group, seen).map(({ machine, obstacle }) => ({
    name: machine.name,
    state: machine.state,
    reason: obstacle ?? "it is about to be adopted",
  }));
  const { target, size, minimum, room } = limitsOf(group, seen);
  // With equal limits the autoscaler begins nothing, where a refusal would come only after its drain.
  const limit = config.paused ? target : Math.max(target + Math.min(config.maxSize - size, room), 0);
  const isPinned = config.paused || keepsAutoscalerOff(group, seen);
  const maxSize = isPinned ? Math.max(limit, target) : limit;
  const { code, message } = group.record.lastFailure ?? {};
  return withChanges(previous, {
    config,
    notLoaded: undefined,
    targetSize: target,
    minSize: Math.min(isPinned ? Math.max(target, minimum) : minimum, maxSize),
    maxSize,
    heldMinimum: minimum,
    growthObstacle: equalOr(previous.growthObstacle, obstacleToGrowth(1, group, seen)),
    lastFailure: equalOr(
      previous.lastFailure,
      code === undefined || message === undefined ? undefined : { code, message },
    ),
    rollout: equalOr(previous.rollout, rolloutOf(group, seen)),
    stalled: equalOr(previous.stalled, stallOf(group, seen)),
    members: sameOr(previous.members, members),
    unmatched: equalOr(previous.unmatched, unmatched),
    idleHosts: equalOr(previous.idleHosts, rulesOf(group).idleHosts(group, seen)),
    driver: equalOr(previous.driver, driverHealthOf(seen)),
  });
}

export function notLoadedView(reason: string, kind: DriverKind, seen: Observations, previous?: GroupView): GroupView {
  const { config } = seen;
  const { minSize, maxSize } = config;
  const driver = driverHealthOf(seen);
  if (previous?.config === config && previous.notLoaded === reason && isDeepStrictEqual(previous.driver, driver))
    return previous;
  const empty = { targetSize: 0, members: [], unmatched: [], idleHosts: [] };
  return { config, kind, notLoaded: reason, minSize, maxSize, heldMinimum: minSize, driver, ...empty };
}

function driverHealthOf({ listing, listingFault }: Observations): DriverHealth {
  if (listingFault) return { state: "failing", message: listingFault.message };
  return { state: listing ? "reachable" : "unknown" };
}

/** The gravest of the things that kubellows cannot do, or has stopped doing. */
function stallOf(group: MatchedGroup, seen: Observations): Obstacle | undefined {
  if (seen.saveError !== undefined)
    return { reason: "SaveFailing", message: `the state cannot be saved: ${seen.saveError}` };
  if (isOngoing(group.record.outage)) {
    const { lost, of } = lossesOf(group, seen);
    return { reason: "Outage", message: `${lost} of ${of} members are missing or unready at once, so they are kept` };
  }
  if (seen.fullness >= 1) {
    return { reason: "StateFull", message: "the state has outgrown its store: members can be removed, but none added" };
  }
  if (seen.stuckCall !== undefined) return { reason: "CallsFailing", message: seen.stuckCall };
  const obstacle = seen.config.repair && obstacleToRepair(group, seen);
  const matters = obstacle !== undefined && (seen.nodesWereListed || seen.nodes?.health.state !== "unsynced");
  if (matters && (!group.record.breaker || group.members.some((matched) => isUnwell(matched, seen)))) {
    return { reason: "RepairSuspended", message: `nothing is repaired: ${obstacle}` };
  }
  return undefined;
}

import type { RetireReason, Retirement } from "../../../../state/group-record.js";
import type { MatchedGroup, MatchedMember } from "../../../match/match-group.js";
import { countsTowardsTarget, hasJoined } from "../../../model/member.js";
import { isHeld, isReady, isRequestedByName, requestOn } from "../../../model/node.js";
import type { Observations } from "../../../model/observations.js";
import { isOutdated } from "../../../model/revision.js";
import type { DrainObstacle } from "../../../../cluster/types.js";
import { rulesOf } from "../../kinds/index.js";
import { isUnwell, repairDueAt } from "./health.js";

/** Why kubellows should take the member out by itself, if an operator or a policy that is switched on says so. */
export function reasonToRetire(
  matched: MatchedMember,
  group: MatchedGroup,
  seen: Observations,
): RetireReason | undefined {
  const { member, node } = matched;
  if (!node || !countsTowardsTarget(member)) return undefined;
  if (openRequestOf(matched)) return "Requested";
  if (member.unwell && (repairDueAt(matched, seen) ?? Infinity) <= seen.now) return "Unhealthy";
  if (!hasJoined(member)) return undefined;
  if (seen.config.replace.outdated && isOutdated(member.stamp, seen.config)) return "Outdated";
  return (expiryOf(matched, group, seen) ?? Infinity) <= seen.now ? "Expired" : undefined;
}

export function openRequestOf({ member, node }: MatchedMember): "replace" | "remove" | undefined {
  const request = requestOn(node);
  return request === "replace" && member.requestAnswered ? undefined : request;
}

/** An adopted machine is as old as its Node, where that says anything. */
export function expiryOf({ member, node }: MatchedMember, group: MatchedGroup, seen: Observations): number | undefined {
  const { maxAgeMs } = seen.config.replace;
  if (maxAgeMs === undefined) return undefined;
  const isOlder = member.adopted && node && rulesOf(group).nodeEndsWithMember;
  return (isOlder ? Math.min(seen.registeredAt(node), member.requestedAt) : member.requestedAt) + maxAgeMs;
}

/** Why a retirement that has begun is no longer asked for. */
export function reasonToCallOff(
  retirement: Retirement,
  matched: MatchedMember,
  group: MatchedGroup,
  seen: Observations,
): string | undefined {
  const { member, node } = matched;
  const { config } = seen;
  const { reason, way, step } = retirement;
  if (isHeld(node)) return "its Node is held";
  if (way === "roll-back") return undefined;
  if (!seen.pods) return "pods are no longer watched";
  if (!node) return "it has lost its Node";
  switch (reason) {
    case "Requested":
      return openRequestOf(matched) === (way === "remove" ? "remove" : "replace")
        ? undefined
        : "the request was withdrawn";
    case "Outdated":
      return config.replace.outdated && isOutdated(member.stamp, config) ? undefined : "it is no longer to be replaced";
    case "Expired":
      return (expiryOf(matched, group, seen) ?? Infinity) <= seen.now
        ? undefined
        : "it is no longer past replace.maxAge";
    case "Unhealthy":
      if (!config.repair) return "repair was switched off";
      // One that a restart did not cure for long is replaced whatever it says now.
      return step === "launching" && member.restartedAt === undefined && !isUnwell(matched, seen)
        ? "its Node is well again"
        : undefined;
  }
}

/** A dead Node can finish no drain, and its pods serve nothing. Routine replacements still wait for it. */
export function isBeyondDraining(
  reason: RetireReason,
  way: Retirement["way"] | undefined,
  { node }: MatchedMember,
): boolean {
  return !isReady(node) && (reason === "Unhealthy" || reason === "Requested" || way === "roll-back");
}

/** Data on a Node's own disk goes with it, so only a request that names the Node may do that. */
export function localVolumeAmong(
  obstacles: readonly DrainObstacle[],
  { node }: MatchedMember,
): DrainObstacle | undefined {
  return isRequestedByName(node) ? undefined : obstacles.find(({ reason }) => reason === "LocalVolume");
}

/** A request that names the Node accepts that a pod which selects it will have nowhere to run. */
export function isWaived({ reason }: DrainObstacle, { node }: MatchedMember): boolean {
  return reason === "SelectsNode" && isRequestedByName(node);
}

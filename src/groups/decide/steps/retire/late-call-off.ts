import { DRAINING_TAINT } from "../../../../support/node-marks.js";
import type { MatchedGroup, MatchedMember } from "../../../match/match-group.js";
import { isOngoing } from "../../../model/episode.js";
import { hasTaint, isReady } from "../../../model/node.js";
import { currentListing, listedSince, nodesAreFresh, type Observations } from "../../../model/observations.js";
import { retirementOf } from "../../../model/retirement.js";
import { rulesOf } from "../../kinds/index.js";
import { reasonToCallOff } from "./due.js";

// A retirement can be called off after its delete has gone out. To undo it at once would put pods on a machine that is
// about to go, and destroy its successor as well.

// The driver contract gives a delete 20 s to show. This leaves a margin.
const DELETE_SHOWS_WITHIN_MS = 60_000;

/** By when every delete that may have gone out for it has shown. Undefined if none did, or its Node is in service anyway. */
function deleteShowsBy({ member, node }: MatchedMember, seen: Observations): number | undefined {
  if (!node || !hasTaint(node, DRAINING_TAINT)) return undefined;
  const after = (time: number, limitMs: number): number => time + Math.min(limitMs, seen.config.provisionTimeoutMs);
  const takenAt = seen.attempts.last("stop", member.name)?.takenAt;
  const own = takenAt === undefined ? undefined : after(takenAt, DELETE_SHOWS_WITHIN_MS);
  // The call of an earlier process may still be running.
  const isInherited = (member.removal?.askedAt ?? -Infinity) < seen.loadedAt;
  return isInherited ? Math.max(after(seen.loadedAt, seen.driver.timeoutMs), own ?? 0) : own;
}

/** Whether it is too early to say that the machine has survived the deletes that went out for it. */
export function deleteMayLand(matched: MatchedMember, group: MatchedGroup, seen: Observations): boolean {
  const { machine } = matched;
  const showsBy = deleteShowsBy(matched, seen);
  if (showsBy === undefined) return false;
  return !listedSince(seen, showsBy) || machine?.state === "stopping" || rulesOf(group).isAbsent(machine);
}

/** Whether the call-off came too late: both the listing and its Node say that the machine has gone. */
export function deleteHasLanded(matched: MatchedMember, group: MatchedGroup, seen: Observations): boolean {
  const { member, machine, node } = matched;
  const retirement = retirementOf(group.record, member.name);
  if (retirement?.step !== "deleting" || deleteShowsBy(matched, seen) === undefined) return false;
  const canBeSeen = currentListing(seen) && nodesAreFresh(seen) && !isOngoing(group.record.outage);
  if (!canBeSeen || !rulesOf(group).isAbsent(machine) || isReady(node)) return false;
  return reasonToCallOff(retirement, matched, group, seen) !== undefined;
}

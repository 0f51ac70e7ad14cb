import type { GroupRecord } from "../../../state/group-record.js";
import type { MatchedGroup, MatchedMember } from "../../match/match-group.js";
import { forgottenAt, isOngoing, nextEpisode } from "../../model/episode.js";
import { countsTowardsTarget, hasJoined, tombstoneOf } from "../../model/member.js";
import { isReady } from "../../model/node.js";
import { isLongAbsent, nodesAreStale, type Absence, type Observations } from "../../model/observations.js";
import { retirementOf } from "../../model/retirement.js";
import type { TimedListing } from "../../model/timed-listing.js";
import { withChanges } from "../../model/with-changes.js";
import { RULES, rulesOf } from "../kinds/index.js";
import type { Step } from "../step.js";
import { withDepartures } from "./remove.js";

/**
 * Drops members whose machines have gone, unless most of the group has. No delete follows: if the listings were wrong,
 * that would destroy a machine that nobody named.
 */
export const vanish: Step = {
  cause: "Backend",
  // An outage is remembered for a while, because its machines do not all come back at once.
  learn(group, seen) {
    const { lost, of } = lossesOf(group, seen);
    // It takes two to begin one, but removing a member does not end it.
    const isOutage = lost > of / 2 && (lost > 1 || isOngoing(group.record.outage));
    const outage = nextEpisode(group.record.outage, isOutage, seen.now, seen.config.vanishGraceMs);
    return withChanges(group.record, { outage });
  },
  update: (group, seen) =>
    seen.absences.size === 0
      ? group.record
      : withDepartures(group, (matched) =>
          hasVanished(matched, group, seen)
            ? withChanges(tombstoneOf(matched.member, seen.now), { vanished: true })
            : undefined,
        ),
  wakeAt: ({ record }, seen) => forgottenAt(record.outage, seen.config.vanishGraceMs),
};

/** Of the members whose machines have been there, how many are missing or no longer Ready. */
export function lossesOf(group: MatchedGroup, seen: Observations): { lost: number; of: number } {
  const rules = rulesOf(group);
  const losses = { lost: 0, of: 0 };
  for (const { member, node } of group.members) {
    if (!countsTowardsTarget(member) || member.failure || !rules.wasThere(member)) continue;
    losses.of += 1;
    if (seen.absences.has(member.machineName ?? "") || (node && hasJoined(member) && !isReady(node))) losses.lost += 1;
  }
  return losses;
}

/** Carries each machine's run of absences over a new listing. */
export function countAbsences(
  before: ReadonlyMap<string, Absence>,
  record: GroupRecord,
  listing: TimedListing,
): Map<string, Absence> {
  const rules = RULES[record.kind];
  const expected = record.members.filter((member) => rules.wasThere(member)).map(({ machineName }) => machineName);
  const absences = new Map<string, Absence>();
  for (const name of [...expected, ...(record.strangers ?? [])]) {
    if (name === undefined || !rules.isAbsent(listing.byName.get(name)?.[0])) continue;
    const { since, listings } = before.get(name) ?? { since: listing.watchedMs, listings: 0 };
    absences.set(name, { since, listings: listings + 1 });
  }
  return absences;
}

function hasVanished(matched: MatchedMember, group: MatchedGroup, seen: Observations): boolean {
  const { member, candidate } = matched;
  const { record } = group;
  const rules = rulesOf(group);
  if (!isLongAbsent(member.machineName ?? "", seen) || !countsTowardsTarget(member) || !rules.wasThere(member))
    return false;
  if (seen.attempts.isBusy(member.name) || nodesAreStale(seen) || isReady(candidate)) return false;
  // A failure has to stay until the autoscaler has seen it, but its delete is refused for a member with a Node.
  if (member.failure && !candidate) return false;
  if (retirementOf(record, member.name)?.way === "restart") return false;
  if (!record.outage || rules.confirmsAbsence(matched, seen)) return true;
  if (candidate) return false;
  // Whoever deleted its Node is a second witness. Where there can be none, the wait has an end.
  return (
    (seen.nodes !== undefined && member.node !== undefined) ||
    seen.now > record.outage.since + seen.config.tombstoneTtlMs
  );
}

import type { GroupRecord } from "../../state/group-record.js";
import { backoffMs } from "../../support/clock.js";
import { unmatchedOf } from "./adoption.js";
import { cameUp, type MemberChange } from "../model/member-changes.js";
import { hasComeUp, targetSizeOf } from "../model/member.js";
import type { MatchedGroup } from "../match/match-group.js";
import { currentListing, listedSince, type Observations } from "../model/observations.js";

const FIRST_HOLD_BACKOFF_MS = 5000;
const LONGEST_HOLD_BACKOFF_MS = 10 * 60_000;

/** The backoff in raising a group to its minimum. Without it, a sold-out group would create in a tight loop. */
export interface Hold {
  readonly failures: number;
  readonly notBefore: number;
}

export function holdAfter(hold: Hold, changes: readonly MemberChange[], seen: Observations): Hold {
  const failures = cameUp(changes, seen).length > 0 ? 0 : hold.failures;
  const gaveUp = changes.some(({ before, after }) => after?.deleting && !before?.deleting && !hasComeUp(after, seen));
  if (!gaveUp) return { ...hold, failures };
  const waitMs = backoffMs(failures + 1, FIRST_HOLD_BACKOFF_MS, LONGEST_HOLD_BACKOFF_MS);
  return { failures: failures + 1, notBefore: seen.now + waitMs };
}

/** How many members the group lacks, and has room for, to reach its minimum. */
export function shortfallOf(group: MatchedGroup, seen: Observations): number {
  const { record, rules } = group;
  const { minSize, paused } = seen.config;
  const lacking = minSize - targetSizeOf(record);
  if (paused || lacking <= 0) return 0;
  // A host that cannot be read is most likely off, whereas a machine that cannot be read does exist.
  const standIns = unmatchedOf(group).filter(({ machine }) => !rules.reusesMachines || machine.state !== "unknown");
  return Math.max(Math.min(lacking - standIns.length, rules.room(record, seen)), 0);
}

export function holdAtMinimum(group: MatchedGroup, seen: Observations): GroupRecord {
  const { record, rules } = group;
  // If state was lost, the machines that were created just before are not listed until the lag has passed.
  const isComplete = seen.listLagMs === 0 ? currentListing(seen) !== undefined : listedSince(seen, seen.loadedAt);
  const shortfall = isComplete && seen.now >= seen.holdNotBefore ? shortfallOf(group, seen) : 0;
  return shortfall > 0 ? rules.add(shortfall, record, seen) : record;
}

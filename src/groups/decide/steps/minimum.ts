import { backoffMs } from "../../../support/clock.js";
import type { MatchedGroup } from "../../match/match-group.js";
import { cameUp, type MemberChange } from "../../model/member-changes.js";
import { hasComeUp, isLeaving } from "../../model/member.js";
import { listingIsComplete, type Observations } from "../../model/observations.js";
import { rulesOf } from "../kinds/index.js";
import { limitsOf } from "../limits.js";
import { soonest, type Step } from "../step.js";

const FIRST_BACKOFF_MS = 5000;
const LONGEST_BACKOFF_MS = 10 * 60_000;

/** Holds the group at its `minSize`, or at that of a schedule. */
export const minimum: Step = {
  cause: "Minimum",
  update(group, seen) {
    // If state was lost, the machines that were created just before are not listed until the lag has passed.
    const shortfall = listingIsComplete(seen) ? shortfallOf(group, seen) : 0;
    return shortfall > 0 ? rulesOf(group).add(shortfall, group, seen) : group.record;
  },
  wakeAt(_group, seen) {
    const changes = seen.config.schedules.map((schedule) => schedule.nextChange(seen.wallTime));
    return soonest(seen, [seen.refillNotBefore, ...changes.map((time) => time && time - seen.wallTime + seen.now)]);
  },
  expectsChange: (group, seen) => shortfallOf(group, seen) > 0,
};

/** How many members the group lacks, and may be given now, to reach its minimum. */
function shortfallOf(group: MatchedGroup, seen: Observations): number {
  if (seen.config.paused || seen.now < seen.refillNotBefore) return 0;
  const { minimum, size, room } = limitsOf(group, seen);
  return Math.min(minimum - size, room);
}

/** The wait after members have failed in a row. Without it, a sold-out group would create in a tight loop. */
export function retryDelayMs(failures: number): number {
  return backoffMs(failures, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS);
}

export interface RefillBackoff {
  readonly failures: number;
  readonly notBefore: number;
}

export function refillBackoffAfter(
  backoff: RefillBackoff,
  changes: readonly MemberChange[],
  seen: Observations,
): RefillBackoff {
  const failures = cameUp(changes, seen).length > 0 ? 0 : backoff.failures;
  const gaveUp = changes.some(
    ({ before, after }) => after && isLeaving(after) && !before?.deleting && !hasComeUp(after, seen),
  );
  if (!gaveUp) return { ...backoff, failures };
  return { failures: failures + 1, notBefore: seen.now + retryDelayMs(failures + 1) };
}

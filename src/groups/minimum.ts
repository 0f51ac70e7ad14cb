import type { GroupRecord } from "../state/group-record.js";
import { backoffMs } from "../support/clock.js";
import { unmatchedOf } from "./adoption.js";
import { cameUp, type MemberChange } from "./member-changes.js";
import { hasComeUp, targetSizeOf } from "./member.js";
import type { Survey } from "./survey.js";
import { currentListing, listedSince, type World } from "./world.js";

const FIRST_HOLD_BACKOFF_MS = 5000;
const LONGEST_HOLD_BACKOFF_MS = 10 * 60_000;

/** The backoff in raising a group to its minimum. Without it, a sold-out group would create in a tight loop. */
export interface Hold {
  readonly failures: number;
  readonly notBefore: number;
}

export function holdAfter(hold: Hold, changes: readonly MemberChange[], world: World): Hold {
  const failures = cameUp(changes, world).length > 0 ? 0 : hold.failures;
  const gaveUp = changes.some(({ before, after }) => after?.deleting && !before?.deleting && !hasComeUp(after, world));
  if (!gaveUp) return { ...hold, failures };
  const waitMs = backoffMs(failures + 1, FIRST_HOLD_BACKOFF_MS, LONGEST_HOLD_BACKOFF_MS);
  return { failures: failures + 1, notBefore: world.now + waitMs };
}

/** How many members the group lacks, and has room for, to reach its minimum. */
export function shortfallOf(survey: Survey, world: World): number {
  const { record, rules } = survey;
  const { minSize, paused } = world.config;
  const lacking = minSize - targetSizeOf(record);
  if (paused || lacking <= 0) return 0;
  // A host that cannot be read is most likely off, whereas a machine that cannot be read does exist.
  const standIns = unmatchedOf(survey).filter(({ machine }) => !rules.reusesMachines || machine.state !== "unknown");
  return Math.max(Math.min(lacking - standIns.length, rules.room(record, world)), 0);
}

export function holdAtMinimum(survey: Survey, world: World): GroupRecord {
  const { record, rules } = survey;
  // If state was lost, the machines that were created just before are not listed until the lag has passed.
  const isComplete = world.listLagMs === 0 ? currentListing(world) !== undefined : listedSince(world, world.loadedAt);
  const shortfall = isComplete && world.now >= world.holdNotBefore ? shortfallOf(survey, world) : 0;
  return shortfall > 0 ? rules.add(shortfall, record, world) : record;
}

import { backoffMs } from "../support/clock.js";
import { isRemoved } from "./departures.js";
import { cameUp, type MemberChange } from "./member-changes.js";
import { hasComeUp } from "./member.js";
import { shortfallOf } from "./observe.js";
import type { Survey } from "./survey.js";
import type { World } from "./world.js";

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

export interface Pace {
  /** Machines are coming or going, so the next listing is wanted soon. */
  readonly isMoving: boolean;
  /** Something may fall due with no event, such as a timeout. */
  readonly isUnsettled: boolean;
}

export function paceOf(survey: Survey, world: World): Pace {
  const pending = survey.members
    .filter((facts) => !isRemoved(facts, survey.rules, world))
    .map(({ member }) => member)
    .filter((member) => member.deleting || !(member.failure || member.adopted || hasComeUp(member, world)));
  const isShort = shortfallOf(survey, world) > 0;
  const isMoving =
    survey.record.resizePending === true ||
    pending.some((member) => member.deleting || !member.ran) ||
    (isShort && world.now >= world.holdNotBefore);
  return { isMoving: isMoving && !world.config.paused, isUnsettled: pending.length > 0 || isShort };
}

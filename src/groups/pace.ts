import { isRemoved } from "./departures.js";
import { hasComeUp } from "./member.js";
import { shortfallOf } from "./minimum.js";
import type { Survey } from "./survey.js";
import type { World } from "./world.js";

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

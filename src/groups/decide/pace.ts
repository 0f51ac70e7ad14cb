import { isRemoved } from "./departures.js";
import { hasComeUp } from "../model/member.js";
import { shortfallOf } from "./minimum.js";
import type { MatchedGroup } from "../match/match-group.js";
import type { Observations } from "../model/observations.js";

export interface Pace {
  /** Machines are coming or going, so the next listing is wanted soon. */
  readonly isMoving: boolean;
  /** Something may fall due with no event, such as a timeout. */
  readonly isUnsettled: boolean;
}

export function paceOf(group: MatchedGroup, seen: Observations): Pace {
  const pending = group.members
    .filter((matched) => !isRemoved(matched, group.rules, seen))
    .map(({ member }) => member)
    .filter((member) => member.deleting || !(member.failure || member.adopted || hasComeUp(member, seen)));
  const isShort = shortfallOf(group, seen) > 0;
  const isMoving =
    group.record.resizePending === true ||
    pending.some((member) => member.deleting || !member.ran) ||
    (isShort && seen.now >= seen.holdNotBefore);
  return { isMoving: isMoving && !seen.config.paused, isUnsettled: pending.length > 0 || isShort };
}

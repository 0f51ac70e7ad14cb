import type { KindRules } from "../kinds/rules.js";
import type { Step } from "../step.js";
import { addresses } from "./addresses.js";
import { adopt } from "./adopt.js";
import { backend } from "./backend.js";
import { cleanUp } from "./clean-up.js";
import { joinToken } from "./join-token.js";
import { join } from "./join.js";
import { launch } from "./launch.js";
import { markFailed } from "./mark-failed.js";
import { marks } from "./marks.js";
import { minimum } from "./minimum.js";
import { remove } from "./remove.js";
import { advance } from "./retire/advance.js";
import { choose } from "./retire/choose.js";
import { resume } from "./retire/halt.js";
import { health } from "./retire/health.js";
import { addSuccessors } from "./retire/successor.js";
import { vanish } from "./vanish.js";

/** What a member needs before its first call. It is saved along with the member, whoever added that. */
export const PREPARING_STEPS: readonly Step[] = [launch, joinToken, addresses];

/** The order of learning and of updates: what is there is taken in before anything is dropped or added. */
export function stepsOf({ step }: KindRules): readonly Step[] {
  return [
    step,
    backend,
    adopt,
    launch,
    join,
    markFailed,
    remove,
    vanish,
    cleanUp,
    health,
    resume,
    advance,
    choose,
    addSuccessors,
    minimum,
    joinToken,
    addresses,
    marks,
  ];
}

/** Their actions go first: removals stop a bill, and may free the quota that a create needs. */
export const FIRST_TO_ACT: readonly Step[] = [cleanUp, remove];

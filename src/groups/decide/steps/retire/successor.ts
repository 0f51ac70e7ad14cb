import { memberNamed } from "../../../match/match-group.js";
import { isLeaving } from "../../../model/member.js";
import { currentListing, nodesAreFresh } from "../../../model/observations.js";
import { formatDuration } from "../../../../support/duration.js";
import { rulesOf } from "../../kinds/index.js";
import { limitsOf } from "../../limits.js";
import { oncePerPass, type Step } from "../../step.js";
import { unreadinessOf } from "./fitness.js";
import { deadlineOf, toStep, undo, type Case, type Turn } from "./turn.js";

/** Adds a member for each retirement that waits for one. */
export const addSuccessors: Step = {
  cause: "Replacement",
  update(group, seen) {
    const { record } = group;
    const { retirements = [], rollout } = record;
    const mayAdd =
      !seen.config.paused && nodesAreFresh(seen) && currentListing(seen) && seen.now >= (rollout?.notBefore ?? 0);
    const isClear = !isRollingBack(group, seen);
    const waiting = retirements.filter(
      ({ step, successor, way }) => step === "launching" && successor === undefined && (isClear || way === "surge"),
    );
    const count = mayAdd && waiting.length > 0 ? Math.min(waiting.length, limitsOf(group, seen).room) : 0;
    if (count === 0) return record;
    const grown = rulesOf(group).add(count, group, seen);
    const successors = new Map(grown.members.slice(-count).map(({ name }, index) => [waiting[index], name]));
    const next = retirements.map((each) =>
      successors.has(each) ? { ...each, successor: successors.get(each), since: seen.now } : each,
    );
    return { ...grown, retirements: next };
  },
};

/** In place, a successor that failed must be gone before its gap is filled, or there would be a machine too many. */
export const isRollingBack = oncePerPass((group): boolean =>
  (group.record.retirements ?? []).some(
    ({ way, step, member }) => way === "roll-back" && step !== "spare" && memberNamed(group, member) !== undefined,
  ),
);

export function launchingTurn(current: Case): Turn {
  const { retirement, successor, seen } = current;
  const { provisionTimeoutMs } = seen.config;
  const wakeAt = deadlineOf(retirement.since, provisionTimeoutMs, seen);
  if (retirement.successor === undefined) {
    return seen.now >= wakeAt ? { next: [] } : { message: "waiting for room for a new member", wakeAt };
  }
  if (!successor) return successorFailed(current, { message: `${retirement.successor} is gone` });
  const { member } = successor;
  if (member.failure)
    return successorFailed(current, { ...member.failure, message: `${member.name}: ${member.failure.message}` });
  if (isLeaving(member)) return successorFailed(current, { message: `${member.name} was deleted before it was ready` });
  const unreadiness = unreadinessOf(successor, seen);
  if (unreadiness === undefined)
    return { ...toStep(current, retirement.way === "surge" ? "draining" : "soaking"), launched: true };
  if (seen.now < wakeAt || !currentListing(seen)) return { message: unreadiness, wakeAt };
  return successorFailed(current, { message: `${unreadiness} after ${formatDuration(provisionTimeoutMs)}` });
}

export function successorFailed(current: Case, failure: { code?: string; message: string }): Turn {
  const { retirement, seen } = current;
  const next = undo({ ...current, retirement: { ...retirement, way: "surge" } }, "draining");
  if (retirement.way === "surge") return { next, launched: failure };
  // In place, the old machine is gone, so another successor is owed.
  return {
    next: [...next, { ...retirement, step: "launching", since: seen.now, successor: undefined, unfitSince: undefined }],
    launched: failure,
  };
}

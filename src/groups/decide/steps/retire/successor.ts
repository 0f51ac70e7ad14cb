import type { MatchedMember } from "../../../match/match-group.js";
import { isLeaving } from "../../../model/member.js";
import { hasTaint, isReady } from "../../../model/node.js";
import { currentListing, nodesAreFresh, type Observations } from "../../../model/observations.js";
import { formatDuration } from "../../../../support/duration.js";
import { UNINITIALIZED_TAINT } from "../../../../support/node-marks.js";
import { rulesOf } from "../../kinds/index.js";
import { limitsOf } from "../../limits.js";
import type { Step } from "../../step.js";
import { deadlineOf, toStep, undo, type Case, type Turn } from "./turn.js";

const BOOT_TAINTS = [
  UNINITIALIZED_TAINT,
  "node.kubernetes.io/not-ready",
  "node.kubernetes.io/unreachable",
  "node.kubernetes.io/network-unavailable",
];

/** Adds a member for each retirement that waits for one. */
export const addSuccessors: Step = {
  cause: "Replacement",
  update(group, seen) {
    const { record } = group;
    const { retirements = [], rollout } = record;
    const mayAdd =
      !seen.config.paused && nodesAreFresh(seen) && currentListing(seen) && seen.now >= (rollout?.notBefore ?? 0);
    // In place, a successor that failed must be gone first, or there would be a machine too many.
    const isClear = !retirements.some(({ way, step }) => way === "roll-back" && step !== "spare");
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

/** Why pods cannot be moved to it yet. */
export function unreadinessOf({ member, node }: MatchedMember, { config }: Observations): string | undefined {
  if (!node || !isReady(node)) return `${member.name} has no Node that is Ready`;
  if (!member.nodePrepared) return `${node.name} lacks the template's labels and taints`;
  const taint = [...config.template.startupTaints.map(({ key }) => key), ...BOOT_TAINTS].find((key) =>
    hasTaint(node, key),
  );
  if (taint !== undefined) return `${node.name} still has the taint ${taint}`;
  const [resource] =
    Object.entries(config.template.allocatable).find(
      ([name, amount]) => name.includes("/") && amount > 0 && !node.allocatable[name],
    ) ?? [];
  return resource === undefined ? undefined : `${node.name} does not report ${resource} yet`;
}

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

import type { Retirement } from "../../../../state/group-record.js";
import type { MatchedGroup, MatchedMember } from "../../../match/match-group.js";
import { definiteFailureOf } from "../../../model/attempts.js";
import { isLeaving } from "../../../model/member.js";
import { isHeld } from "../../../model/node.js";
import { listedSince, type Observations } from "../../../model/observations.js";
import { withChanges } from "../../../model/with-changes.js";
import { rulesOf } from "../../kinds/index.js";
import { isUnwell, obstacleToRepair } from "./health.js";
import { deadlineOf, toStep, type Case, type Turn } from "./turn.js";

// A member that breaks again this soon after a restart is replaced.
const RELAPSE_MS = 60 * 60_000;

/** Undefined if its repair should go straight to a replacement. */
export function firstRestartStep(
  { member, machine }: MatchedMember,
  group: MatchedGroup,
  seen: Observations,
): Retirement["step"] | undefined {
  const calls = rulesOf(group).restartCalls(seen);
  const isRelapse = member.restartedAt !== undefined && seen.now < member.restartedAt + RELAPSE_MS;
  if (!seen.config.repair?.restart || calls.length === 0 || !machine || isRelapse) return undefined;
  return calls.length > 1 ? "stopping" : "restarting";
}

/** However it ends, it ends: if the Node is still unwell, the member is chosen again, and is then replaced. */
export function restartTurn(current: Case): Turn {
  const { retirement, old, group, seen } = current;
  if (!old || isLeaving(old.member) || isHeld(old.node)) return { next: [] };
  const { member, machine } = old;
  const { step, since } = retirement;
  const calls = rulesOf(group).restartCalls(seen);
  const isWell = !isUnwell(old, seen);
  const ended: Turn = {
    next: [],
    changed: withChanges(member, { restartedAt: seen.now, unwell: isWell ? undefined : member.unwell }),
  };
  const wakeAt = deadlineOf(since, seen.config.provisionTimeoutMs, seen);
  if (step === "recovering")
    return isWell || seen.now >= wakeAt ? ended : { message: "waiting for its Node to be well", wakeAt };

  const operation = step === "stopping" ? calls[0] : calls.at(-1);
  if (!seen.listing) return {};
  if (!operation || !machine) return ended;
  const last = seen.attempts.last(operation, member.name);
  const attempt = last && last.startedAt >= since && last.result.status !== "withheld" ? last : undefined;
  if (seen.attempts.isBusy(member.name)) return {};
  if (step === "stopping" && machine.state === "stopped" && listedSince(seen, since))
    return toStep(current, "restarting");
  if (step === "restarting" && attempt?.result.status === "ok") return toStep(current, "recovering");
  if (definiteFailureOf(attempt)) return ended;
  // A machine that is off for its restart is switched on again, whatever has happened since.
  if (operation !== "switchOn" && attempt?.result.status !== "ok") {
    if (isWell) return attempt ? ended : { next: [] };
    const obstacle = obstacleToRepair(group, seen);
    if (obstacle !== undefined) return { message: obstacle, isBlocked: true };
  }
  if (seen.now >= wakeAt) return ended;
  const action = {
    operation,
    subject: member.name,
    machine: { name: machine.name, id: machine.id ?? member.machineId },
  };
  return { action: isWell && operation !== "switchOn" ? undefined : action, wakeAt };
}

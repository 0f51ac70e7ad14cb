import type { Logger } from "../../support/log.js";
import type { Action } from "../model/actions.js";
import type { Attempt } from "../model/attempts.js";
import type { GroupEvent } from "../types.js";

// The calls that cause the others are logged already.
const LINES: Readonly<Partial<Record<GroupEvent["type"], readonly ["info" | "warn", string]>>> = {
  MemberAdopted: ["info", "adopted a machine"],
  MemberJoined: ["info", "member joined"],
  MemberFailed: ["warn", "member failed"],
  MemberRemoved: ["info", "member is gone"],
  MemberRetiring: ["info", "member is retiring"],
  RetirementCancelled: ["info", "member stays"],
  RemovalCancelled: ["warn", "removal called off"],
  RolloutHalted: ["warn", "rollout halted"],
  RolloutResumed: ["info", "rollout resumed"],
};

/** Logs the turning points in members' lives. What kubellows decides by itself is marked for the audit log. */
export function logEvent({ type, member, node, reason, step, message }: GroupEvent, log: Logger): void {
  const [level, text] = LINES[type] ?? [];
  const audit = type.startsWith("Member") && type !== "MemberRetiring" ? undefined : true;
  if (level)
    log[reason === "Vanished" ? "warn" : level]({ audit, member, node: node?.name, reason, step, message }, text);
}

/** Logs every call that changed something, and a failure only when it differs from the one before. */
export function logAttempt({ action, result }: Attempt, previous: Attempt | undefined, log: Logger): void {
  const fields = { operation: action.operation, ...targetOf(action) };
  if (result.status === "ok") {
    const changedNothing = action.operation === "examine" || result.value?.refusal !== undefined;
    if (!changedNothing) log.info(fields, "action done");
  } else if (previous?.result.status !== result.status || previous.result.message !== result.message) {
    if (result.status === "failed") log.warn({ ...fields, code: result.code, error: result.message }, "action failed");
    else log.info({ ...fields, reason: result.message }, "action withheld");
  }
}

function targetOf(action: Action): object {
  if ("machine" in action) return { machine: action.machine.name };
  if ("node" in action && action.node) return { node: action.node.name };
  return "size" in action ? { size: action.size } : { member: action.subject };
}

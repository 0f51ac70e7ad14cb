import type { Member } from "../../state/group-record.js";
import type { Logger } from "../../support/log.js";
import type { Action } from "../model/actions.js";
import type { Attempt } from "../model/attempts.js";
import type { MemberChange } from "../model/member-changes.js";

/** Logs the turning points in members' lives. */
export function logChanges(changes: readonly MemberChange[], log: Logger): void {
  for (const { before, after } of changes) {
    if (!after) {
      if (before.deleting) log.info(about(before), "member is gone");
      else log.warn(about(before), "member dropped: its machine vanished or was released");
      continue;
    }
    const joined = after.joinedAt !== before?.joinedAt;
    if (!before && after.adopted) log.info(about(after), "adopted a machine");
    else if (joined) log.info({ ...about(after), node: after.node?.name }, "member joined");
    if (after.failure && !before?.failure) log.warn({ ...about(after), ...after.failure }, "member failed");
  }
}

/** Logs every call that changed something, and a failure only when it differs from the one before. */
export function logAttempt({ action, result }: Attempt, previous: Attempt | undefined, log: Logger): void {
  const fields = { operation: action.operation, ...targetOf(action) };
  if (result.status === "ok") log.info(fields, "action done");
  else if (previous?.result.status !== "failed" || previous.result.message !== result.message) {
    log.warn({ ...fields, code: result.code, error: result.message }, "action failed");
  }
}

function about({ name, machineName }: Member): object {
  return { member: name, machine: machineName };
}

function targetOf(action: Action): object {
  if ("machine" in action) return { machine: action.machine.name };
  if ("node" in action) return { node: action.node.name };
  return "size" in action ? { size: action.size } : { member: action.subject };
}

import type { GroupRecord, Member } from "../state/group-record.js";
import type { Logger } from "../support/log.js";
import type { Action } from "./actions.js";
import type { Attempt } from "./attempts.js";

/** Logs the turning points in members' lives between two saved records. */
export function logChanges(before: GroupRecord, after: GroupRecord, log: Logger): void {
  const remaining = new Map(before.members.map((member) => [member.name, member]));
  for (const member of after.members) {
    const was = remaining.get(member.name);
    remaining.delete(member.name);
    if (was === member) continue;
    if (!was && member.adopted) log.info(about(member), "adopted a machine");
    else if (member.joinedAt !== was?.joinedAt)
      log.info({ ...about(member), node: member.node?.name }, "member joined");
    if (member.failure && !was?.failure) log.warn({ ...about(member), ...member.failure }, "member failed");
  }
  for (const member of remaining.values()) {
    if (member.deleting) log.info(about(member), "member is gone");
    else log.warn(about(member), "member dropped: its machine vanished or was released");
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

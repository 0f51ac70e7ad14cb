import type { NodeRecord } from "../../../../cluster/types.js";
import { DRAINING_TAINT, OUTDATED_TAINT } from "../../../../support/node-marks.js";
import { plural } from "../../../../support/text.js";
import type { MatchedGroup, MatchedMember } from "../../../match/match-group.js";
import type { Examination } from "../../../model/actions.js";
import { countsTowardsTarget } from "../../../model/member.js";
import { hasTaint, isHeld } from "../../../model/node.js";
import { isFaulty, retirementOf } from "../../../model/retirement.js";
import { deadlineOf, undo, type Case, type Turn } from "./turn.js";

// It takes a few writes. If those fail, the drain of the successor does not wait for them any longer.
const RECALL_MS = 30_000;

/** Undoes a replacement whose successor has broken those workloads, and halts. */
export function rollBack(current: Case, message: string, workloads: readonly string[]): Turn {
  return { next: undo(current, "draining").map((each) => ({ ...each, workloads })), halt: message };
}

/** In a halt, pods should prefer the members that were there before. */
export function isShunned({ member, node }: MatchedMember, { record }: MatchedGroup): boolean {
  return record.rollout?.halted !== undefined && isFaulty(member, record) && !isHeld(node);
}

/**
 * Moved pods may have gone to the successor of an earlier replacement, which stays. So a roll-back begins by evicting
 * the broken ones there, once, when the taints will send them to the old members. Undefined when that is over.
 */
export function recallTurn(current: Case, node: NodeRecord, { pods, unwell }: Examination): Turn | undefined {
  const { retirement, group, seen } = current;
  if (retirement.way !== "roll-back" || !retirement.workloads?.length) return undefined;
  const staying = group.members.filter(
    ({ member }) => countsTowardsTarget(member) && !retirementOf(group.record, member.name),
  );
  const shunned = staying.flatMap((matched) => (matched.node && isShunned(matched, group) ? [matched.node] : []));
  const names = new Set<string | undefined>(shunned.map(({ name }) => name));
  const daemons = new Set(pods.filter(({ staysOnNode }) => staysOnNode).map(({ workload }) => workload));
  const broken = unwell.filter(
    ({ nodeName, ready, workload }) => names.has(nodeName) && !ready && !daemons.has(workload),
  );

  const last = seen.attempts.last("evict", retirement.member);
  const isDone = last?.result.status === "ok" && last.startedAt >= retirement.since;
  const wakeAt = deadlineOf(retirement.since, RECALL_MS, seen);
  if (broken.length === 0 || isDone || seen.now >= wakeAt) return { next: [{ ...retirement, workloads: [] }] };
  const isSteered =
    shunned.every((each) => hasTaint(each, OUTDATED_TAINT)) &&
    !staying.some((each) => each.node && hasTaint(each.node, DRAINING_TAINT));
  return {
    action: isSteered
      ? { operation: "evict", subject: retirement.member, node, pods: broken, override: "unready" }
      : undefined,
    message: `evicting ${plural(broken.length, "broken pod")} from other new members`,
    wakeAt,
  };
}

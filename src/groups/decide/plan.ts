import type { Tombstone } from "../../state/group-record.js";
import type { Action } from "../model/actions.js";
import { definiteFailureOf } from "../model/attempts.js";
import { isRemoved, lateMachineOf, leftoverNodeOf } from "./departures.js";
import type { KindRules } from "./kinds/rules.js";
import { UNINITIALIZED_TAINT } from "../../support/node-marks.js";
import { instanceIdOf, isForeign } from "../model/member.js";
import { preparationOf } from "./node-preparation.js";
import type { MatchedMember, MatchedGroup } from "../match/match-group.js";
import { currentListing, listedSince, nodesAreFresh, type Observations } from "../model/observations.js";

/** The calls that would bring the seen into line with the saved record. Pacing them is the caller's part. */
export function plan(group: MatchedGroup, seen: Observations): readonly Action[] {
  if (seen.config.paused) return [];
  const { record, rules, members } = group;
  const shared = [
    // Removals go first: they stop a bill, and may free the quota that a create needs.
    ...record.tombstones.flatMap((tombstone) => cleanUp(tombstone, group, seen)),
    ...members.flatMap((matched) => (isRemoved(matched, rules, seen) ? [] : stop(matched, seen))),
    ...members.flatMap((matched) => start(matched, seen)),
    ...members.flatMap((matched) => tendNode(matched, rules, seen)),
  ];
  return rules.plan(shared, group, seen);
}

function start({ member, machine, contested }: MatchedMember, seen: Observations): Action[] {
  const { name, machineName, machineId } = member;
  if (machineName === undefined || member.deleting || member.failure || contested !== undefined) return [];
  if (member.accepted || member.adopted || member.ran || member.joinedAt !== undefined) return [];
  // A machine that is listed as stopped is a host to switch on, or a create that was cut short before its last step.
  if (machine ? machine.state !== "stopped" : member.machineState !== undefined) return [];
  const lastTriedAt = seen.attempts.last("start", name)?.endedAt ?? seen.loadedAt;
  if (!seen.attempts.isUntried(name) && !listedSince(seen, lastTriedAt)) return [];
  return [{ operation: "start", subject: name, machine: { name: machineName, id: machineId } }];
}

function stop({ member, machine }: MatchedMember, seen: Observations): Action[] {
  const { name, machineName, machineId } = member;
  if (!member.deleting || machineName === undefined || isForeign(member) || seen.attempts.isUntried(name)) return [];
  if (definiteFailureOf(seen.attempts.last("start", name))?.code === "conflict") return [];
  // A call that an earlier process began gets a look first: the machine may have been released since.
  if (!seen.listing && seen.listingFailures === 0) return [];
  return [{ operation: "stop", subject: name, machine: { name: machineName, id: machine?.id ?? machineId } }];
}

function tendNode({ member, machine, node }: MatchedMember, rules: KindRules, seen: Observations): Action[] {
  if (!node || member.deleting || !nodesAreFresh(seen)) return [];
  const subject = member.name;
  // A provider id can be set only once, so the driver gets its chance to name one first.
  const needsId = !node.providerId && machine && !node.taints.some(({ key }) => key === UNINITIALIZED_TAINT);
  const preparation = member.nodePrepared ? undefined : preparationOf(member, node, rules, seen);
  const actions: Action[] = [];
  if (needsId || preparation) {
    const providerId = needsId ? instanceIdOf(member, seen) : undefined;
    actions.push({ operation: "updateNode", subject, node, change: { ...preparation, providerId } });
  }
  if (member.holdsToken && member.joinedAt !== undefined) actions.push({ operation: "revokeToken", subject });
  return actions;
}

function cleanUp(tombstone: Tombstone, group: MatchedGroup, seen: Observations): Action[] {
  const subject = tombstone.name;
  const actions: Action[] = [];
  if (tombstone.holdsToken && seen.nodes) actions.push({ operation: "revokeToken", subject });
  if (!currentListing(seen)) return actions;
  const late = lateMachineOf(tombstone, group.rules, seen);
  if (late) actions.push({ operation: "sweep", subject, machine: { name: late.name, id: late.id } });
  const node = nodesAreFresh(seen) ? leftoverNodeOf(tombstone, group, seen) : undefined;
  if (node) actions.push({ operation: "deleteNode", subject, node });
  return actions;
}

import type { Tombstone } from "../state/group-record.js";
import type { Action } from "./actions.js";
import { definiteFailureOf } from "./attempts.js";
import { isRemoved, lateMachineOf, leftoverNodeOf } from "./departures.js";
import type { KindRules } from "./kinds/rules.js";
import { UNINITIALIZED_TAINT } from "./taints.js";
import { instanceIdOf, isForeign } from "./member.js";
import { preparationOf } from "./node-preparation.js";
import type { Facts, Survey } from "./survey.js";
import { currentListing, listedSince, nodesAreFresh, type World } from "./world.js";

/** The calls that would bring the world into line with the saved record. Pacing them is the caller's part. */
export function plan(survey: Survey, world: World): readonly Action[] {
  if (world.config.paused) return [];
  const { record, rules, members } = survey;
  const shared = [
    // Removals go first: they stop a bill, and may free the quota that a create needs.
    ...record.tombstones.flatMap((tombstone) => cleanUp(tombstone, survey, world)),
    ...members.flatMap((facts) => (isRemoved(facts, rules, world) ? [] : stop(facts, world))),
    ...members.flatMap((facts) => start(facts, world)),
    ...members.flatMap((facts) => tendNode(facts, rules, world)),
  ];
  return rules.plan(shared, survey, world);
}

function start({ member, machine, contested }: Facts, world: World): Action[] {
  const { name, machineName, machineId } = member;
  if (machineName === undefined || member.deleting || member.failure || contested !== undefined) return [];
  if (member.accepted || member.adopted || member.ran || member.joinedAt !== undefined) return [];
  // A machine that is listed as stopped is a host to switch on, or a create that was cut short before its last step.
  if (machine ? machine.state !== "stopped" : member.machineState !== undefined) return [];
  const lastTriedAt = world.attempts.last("start", name)?.endedAt ?? world.loadedAt;
  if (!world.attempts.isUntried(name) && !listedSince(world, lastTriedAt)) return [];
  return [{ operation: "start", subject: name, machine: { name: machineName, id: machineId } }];
}

function stop({ member, machine }: Facts, world: World): Action[] {
  const { name, machineName, machineId } = member;
  if (!member.deleting || machineName === undefined || isForeign(member) || world.attempts.isUntried(name)) return [];
  if (definiteFailureOf(world.attempts.last("start", name))?.code === "conflict") return [];
  // A call that an earlier process began gets a look first: the machine may have been released since.
  if (!world.listing && world.listingFailures === 0) return [];
  return [{ operation: "stop", subject: name, machine: { name: machineName, id: machine?.id ?? machineId } }];
}

function tendNode({ member, machine, node }: Facts, rules: KindRules, world: World): Action[] {
  if (!node || member.deleting || !nodesAreFresh(world)) return [];
  const subject = member.name;
  // A provider id can be set only once, so the driver gets its chance to name one first.
  const needsId = !node.providerId && machine && !node.taints.some(({ key }) => key === UNINITIALIZED_TAINT);
  const preparation = member.nodePrepared ? undefined : preparationOf(member, node, rules, world);
  const actions: Action[] = [];
  if (needsId || preparation) {
    const providerId = needsId ? instanceIdOf(member, world) : undefined;
    actions.push({ operation: "updateNode", subject, node, change: { ...preparation, providerId } });
  }
  if (member.holdsToken && member.joinedAt !== undefined) actions.push({ operation: "revokeToken", subject });
  return actions;
}

function cleanUp(tombstone: Tombstone, survey: Survey, world: World): Action[] {
  const subject = tombstone.name;
  const actions: Action[] = [];
  if (tombstone.holdsToken && world.nodes) actions.push({ operation: "revokeToken", subject });
  if (!currentListing(world)) return actions;
  const late = lateMachineOf(tombstone, survey.rules, world);
  if (late) actions.push({ operation: "sweep", subject, machine: { name: late.name, id: late.id } });
  const node = nodesAreFresh(world) ? leftoverNodeOf(tombstone, survey, world) : undefined;
  if (node) actions.push({ operation: "deleteNode", subject, node });
  return actions;
}

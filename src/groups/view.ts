import { isDeepStrictEqual } from "node:util";
import type { DriverKind } from "../drivers/contract.js";
import { WHOLE_GROUP, type Operation } from "./actions.js";
import { obstacleTo, unmatchedOf } from "./adoption.js";
import { amend, equalOr, sameOr } from "./amend.js";
import { instanceIdOf, targetSizeOf } from "./member.js";
import type { Facts, Survey } from "./survey.js";
import type { DriverHealth, GroupView, MemberPhase, MemberView } from "./types.js";
import type { World } from "./world.js";

/** The group as readers see it. Whatever did not change is taken over from `previous`, up to the whole. */
export function viewOf(survey: Survey, world: World, previous: GroupView): GroupView {
  const { record, rules } = survey;
  const before = new Map(previous.members.map((member) => [member.name, member]));
  const members = survey.members.map((facts) => {
    const view = memberViewOf(facts, survey, world);
    return amend(before.get(view.name) ?? view, view);
  });
  const unmatched = unmatchedOf(survey).map((stray) => ({
    name: stray.machine.name,
    state: stray.machine.state,
    reason: obstacleTo(stray, survey, world) ?? "it is about to be adopted",
  }));
  const targetSize = targetSizeOf(record);
  return amend(previous, {
    config: world.config,
    notLoaded: undefined,
    targetSize,
    maxSize: Math.min(world.config.maxSize, targetSize + rules.room(record, world)),
    members: sameOr(previous.members, members),
    unmatched: equalOr(previous.unmatched, unmatched),
    driver: equalOr(previous.driver, driverHealthOf(world)),
  });
}

export function notLoadedView(reason: string, kind: DriverKind, world: World, previous?: GroupView): GroupView {
  const { config } = world;
  const driver = driverHealthOf(world);
  const view = { config, kind, notLoaded: reason, targetSize: 0, maxSize: config.maxSize, members: [], unmatched: [] };
  const isSame =
    previous?.config === config && previous.notLoaded === reason && isDeepStrictEqual(previous.driver, driver);
  return isSame ? previous : { ...view, driver };
}

function driverHealthOf({ listing, listingError }: World): DriverHealth {
  if (listingError !== undefined) return { state: "failing", message: listingError };
  return { state: listing ? "reachable" : "unknown" };
}

function memberViewOf(facts: Facts, survey: Survey, world: World): MemberView {
  const { member, node } = facts;
  const phase = phaseOf(facts, survey);
  const isUp = phase === "running" || phase === "joined";
  return {
    name: member.name,
    phase,
    instanceId: instanceIdOf(member, world),
    instanceState: phase === "deleting" ? "deleting" : isUp ? "running" : "creating",
    failure: phase === "failed" ? member.failure : undefined,
    machineName: member.machineName,
    machineState: member.machineState,
    nodeName: node?.name,
    nodeReady: node?.ready === "True",
    requestedAt: member.requestedAt,
    joinedAt: member.joinedAt,
    outdated: member.revision !== undefined && member.revision !== world.config.revision,
    trouble: phase === "failed" ? undefined : troubleOf(facts, world),
  };
}

function phaseOf({ member, machine, node }: Facts, { rules }: Survey): MemberPhase {
  if (member.deleting) return "deleting";
  // The Node counts before the join is saved, so that a store that is down cannot leave a working member failed.
  if (member.joinedAt !== undefined || node?.ready === "True") return "joined";
  if (member.failure) return "failed";
  if (member.ran) return "running";
  return member.machineName !== undefined && (member.accepted || !rules.isAbsent(machine)) ? "starting" : "requested";
}

function troubleOf({ member, machine, copies, contested, node }: Facts, world: World): string | undefined {
  const retrying = (operation: Operation, what: string, subject = member.name): string | undefined => {
    const result = world.attempts.last(operation, subject)?.result;
    return result?.status === "failed" ? `${what} is being retried: ${result.message}` : undefined;
  };
  if (member.machineName === undefined)
    return member.accepted ? undefined : retrying("resize", "the resize", WHOLE_GROUP);
  if (member.deleting) return retrying("stop", "its removal");
  if (contested !== undefined) return `${contested} is claimed by two members`;
  if (copies > 1) return `${copies} machines have its name`;
  if (world.absences.has(member.name)) return machine ? "its host is off" : "its machine is missing from the listing";
  if (machine?.state === "failed") return `its machine has failed: ${machine.error?.message ?? "no reason given"}`;
  if (!member.ran && member.joinedAt === undefined) return retrying("start", "its start");
  if (machine?.state === "stopped" || machine?.state === "stopping") return `its machine is ${machine.state}`;
  return node && (!member.nodePrepared || !node.providerId)
    ? retrying("updateNode", "the update of its Node")
    : undefined;
}

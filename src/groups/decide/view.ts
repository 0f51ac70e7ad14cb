import { isDeepStrictEqual } from "node:util";
import type { DriverKind } from "../../drivers/contract.js";
import { WHOLE_GROUP, type Operation } from "../model/actions.js";
import { obstacleTo, unmatchedOf } from "./adoption.js";
import { withChanges, equalOr, sameOr } from "../model/with-changes.js";
import { instanceIdOf, targetSizeOf } from "../model/member.js";
import type { MatchedMember, MatchedGroup } from "../match/match-group.js";
import type { DriverHealth, GroupView, MemberPhase, MemberView } from "../types.js";
import type { Observations } from "../model/observations.js";

/** The group as readers see it. Whatever did not change is taken over from `previous`, up to the whole. */
export function viewOf(group: MatchedGroup, seen: Observations, previous: GroupView): GroupView {
  const { record, rules } = group;
  const before = new Map(previous.members.map((member) => [member.name, member]));
  const members = group.members.map((matched) => {
    const view = memberViewOf(matched, group, seen);
    return withChanges(before.get(view.name) ?? view, view);
  });
  const unmatched = unmatchedOf(group).map((stray) => ({
    name: stray.machine.name,
    state: stray.machine.state,
    reason: obstacleTo(stray, group, seen) ?? "it is about to be adopted",
  }));
  const targetSize = targetSizeOf(record);
  return withChanges(previous, {
    config: seen.config,
    notLoaded: undefined,
    targetSize,
    minSize: seen.config.minSize,
    heldMinimum: seen.config.minSize,
    maxSize: Math.min(seen.config.maxSize, targetSize + rules.room(record, seen)),
    members: sameOr(previous.members, members),
    unmatched: equalOr(previous.unmatched, unmatched),
    driver: equalOr(previous.driver, driverHealthOf(seen)),
  });
}

export function notLoadedView(reason: string, kind: DriverKind, seen: Observations, previous?: GroupView): GroupView {
  const { config } = seen;
  const driver = driverHealthOf(seen);
  const view = {
    config,
    kind,
    notLoaded: reason,
    targetSize: 0,
    maxSize: config.maxSize,
    members: [],
    unmatched: [],
    idleHosts: [],
    minSize: config.minSize,
    heldMinimum: config.minSize,
  };
  const isSame =
    previous?.config === config && previous.notLoaded === reason && isDeepStrictEqual(previous.driver, driver);
  return isSame ? previous : { ...view, driver };
}

function driverHealthOf({ listing, listingError }: Observations): DriverHealth {
  if (listingError !== undefined) return { state: "failing", message: listingError };
  return { state: listing ? "reachable" : "unknown" };
}

function memberViewOf(matched: MatchedMember, group: MatchedGroup, seen: Observations): MemberView {
  const { member, node } = matched;
  const phase = phaseOf(matched, group);
  const isUp = phase === "running" || phase === "joined";
  return {
    name: member.name,
    phase,
    instanceId: instanceIdOf(member, seen),
    instanceState: phase === "deleting" ? "deleting" : isUp ? "running" : "creating",
    failure: phase === "failed" ? member.failure : undefined,
    machineName: member.machineName,
    machineState: member.machineState,
    nodeName: node?.name,
    nodeReady: node?.ready === "True",
    requestedAt: member.requestedAt,
    joinedAt: member.joinedAt,
    outdated: member.revision !== undefined && member.revision !== seen.config.revision,
    held: false,
    cordoned: node?.unschedulable === true,
    trouble: phase === "failed" ? undefined : troubleOf(matched, seen),
  };
}

function phaseOf({ member, machine, node }: MatchedMember, { rules }: MatchedGroup): MemberPhase {
  if (member.deleting) return "deleting";
  // The Node counts before the join is saved, so that a store that is down cannot leave a working member failed.
  if (member.joinedAt !== undefined || node?.ready === "True") return "joined";
  if (member.failure) return "failed";
  if (member.ran) return "running";
  return member.machineName !== undefined && (member.accepted || !rules.isAbsent(machine)) ? "starting" : "requested";
}

function troubleOf(
  { member, machine, copies, contested, node }: MatchedMember,
  seen: Observations,
): string | undefined {
  const retrying = (operation: Operation, what: string, subject = member.name): string | undefined => {
    const result = seen.attempts.last(operation, subject)?.result;
    return result?.status === "failed" ? `${what} is being retried: ${result.message}` : undefined;
  };
  if (member.machineName === undefined)
    return member.accepted ? undefined : retrying("resize", "the resize", WHOLE_GROUP);
  if (member.deleting) return retrying("stop", "its removal");
  if (contested !== undefined) return `${contested} is claimed by two members`;
  if (copies > 1) return `${copies} machines have its name`;
  if (seen.absences.has(member.name)) return machine ? "its host is off" : "its machine is missing from the listing";
  if (machine?.state === "failed") return `its machine has failed: ${machine.error?.message ?? "no reason given"}`;
  if (!member.ran && member.joinedAt === undefined) return retrying("start", "its start");
  if (machine?.state === "stopped" || machine?.state === "stopping") return `its machine is ${machine.state}`;
  return node && (!member.nodePrepared || !node.providerId)
    ? retrying("updateNode", "the update of its Node")
    : undefined;
}

import type { MatchedGroup, MatchedMember } from "../match/match-group.js";
import { WHOLE_GROUP, type Operation } from "../model/actions.js";
import { hasJoined, hasRun, instanceIdOf, isLeaving } from "../model/member.js";
import { isHeld, isReady } from "../model/node.js";
import type { Observations } from "../model/observations.js";
import { isOutdated } from "../model/revision.js";
import { equalOr, withChanges } from "../model/with-changes.js";
import type { MemberPhase, MemberView } from "../types.js";
import { rulesOf } from "./kinds/index.js";
import { needsAddress, obstacleToAddresses } from "./steps/addresses.js";
import { mayRunUnseen } from "./steps/remove.js";
import { retiringOf } from "./steps/retire/progress.js";

/** The member as readers see it. It is `previous` if nothing differs. */
export function memberViewOf(
  matched: MatchedMember,
  group: MatchedGroup,
  seen: Observations,
  previous: MemberView | undefined,
): MemberView {
  const { member, node } = matched;
  const phase = phaseOf(matched, group);
  const isUp = phase === "running" || phase === "joined";
  const view: MemberView = {
    name: member.name,
    phase,
    instanceId: instanceIdOf(member, seen),
    instanceState: phase === "deleting" ? "deleting" : isUp ? "running" : "creating",
    failure: phase === "failed" ? member.failure : undefined,
    machineName: member.machineName,
    machineState: member.machineState,
    nodeName: node?.name,
    nodeReady: isReady(node),
    requestedAt: member.requestedAt + seen.wallOffset,
    joinedAt: member.joinedAt === undefined ? undefined : member.joinedAt + seen.wallOffset,
    outdated: isOutdated(member.stamp, seen.config),
    held: isHeld(node),
    cordoned: node?.unschedulable === true,
    retiring: equalOr(previous?.retiring, retiringOf(matched, group, seen)),
    address: member.address,
    trouble: phase === "failed" ? undefined : troubleOf(matched, group, seen),
  };
  return previous ? withChanges(previous, view) : view;
}

function phaseOf({ member, machine, node }: MatchedMember, group: MatchedGroup): MemberPhase {
  if (isLeaving(member)) return "deleting";
  if (hasJoined(member) || isReady(node)) return "joined";
  if (member.failure) return "failed";
  if (member.ran) return "running";
  return member.machineName !== undefined && (member.accepted || !rulesOf(group).isAbsent(machine))
    ? "starting"
    : "requested";
}

function troubleOf(matched: MatchedMember, group: MatchedGroup, seen: Observations): string | undefined {
  const { member, machine, copies, contested, node } = matched;
  const retrying = (operation: Operation, what: string, subject = member.name): string | undefined => {
    const { result, repeats = 0 } = seen.attempts.last(operation, subject) ?? {};
    if (result?.status === "withheld")
      return repeats > 1 && !result.lapsed ? `${what} waits: ${result.message}` : undefined;
    return result?.status === "failed" ? `${what} is being retried: ${result.message}` : undefined;
  };
  if (member.machineName === undefined)
    return member.accepted ? undefined : retrying("resize", "the resize", WHOLE_GROUP);
  if (isLeaving(member)) {
    const isUnseen = mayRunUnseen(matched) && seen.absences.has(member.machineName);
    return (
      retrying("stop", "its removal") ??
      (isUnseen ? "its Node is Ready, but its driver does not see it run" : undefined)
    );
  }
  if (contested !== undefined) return `${contested} is claimed by two members`;
  if (copies > 1) return `${copies} machines have its name`;
  if (seen.absences.has(member.machineName) && hasRun(member))
    return machine ? "its host is off" : "its machine is missing from the listing";
  if (machine?.state === "failed") return `its machine has failed: ${machine.error?.message ?? "no reason given"}`;
  if (needsAddress(member, seen))
    return `it waits for an address: ${obstacleToAddresses(group, seen) ?? "none is free"}`;
  if (!hasRun(member)) return retrying("start", "its start");
  if (machine?.state === "stopped" || machine?.state === "stopping") return `its machine is ${machine.state}`;
  return node && (!member.nodePrepared || !node.providerId)
    ? retrying("updateNode", "the update of its Node")
    : undefined;
}

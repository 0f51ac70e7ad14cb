import type { Member } from "../../../state/group-record.js";
import type { MatchedGroup, MatchedMember } from "../../match/match-group.js";
import { answerOf, definiteFailureOf, lapseOf } from "../../model/attempts.js";
import { awaitsStart, hasRun, isComing, isForeign } from "../../model/member.js";
import { listedSince, type Observations } from "../../model/observations.js";
import { legacyStampOf, stampOf } from "../../model/revision.js";
import { withChanges } from "../../model/with-changes.js";
import { rulesOf } from "../kinds/index.js";
import { mapMembers, planEach, type Step } from "../step.js";

/** Creates each member's machine or switches it on, and notes what it was made from and how it is. */
export const launch: Step = {
  learn: (group, seen) =>
    mapMembers(group, (matched) => withStamp(withMachine(withStart(matched.member, seen), matched), seen)),

  // A member is stamped with the configuration that its create will use, not with the one that it was asked under.
  update(group, seen) {
    const changes = { stamp: stampOf(seen.config), revision: seen.config.legacyRevision };
    return mapMembers(group, (matched) =>
      needsStamp(matched, group, seen) ? withChanges(matched.member, changes) : matched.member,
    );
  },

  plan: (group, seen) =>
    planEach(group.members, (matched) => {
      const { name, machineName, machineId, address, holdsToken } = matched.member;
      if (machineName === undefined || !needsStart(matched, seen) || needsStamp(matched, group, seen)) return undefined;
      const { addresses, userData } = seen.config;
      if ((addresses && address === undefined) || (userData?.usesJoinToken && !holdsToken)) return undefined;
      return { operation: "start", subject: name, machine: { name: machineName, id: machineId }, address };
    }),

  expectsChange: ({ record }, seen) => record.members.some((member) => !member.ran && isComing(member, seen)),
};

/** Whether its create has never gone out, or a listing shows that the last one did not finish. */
function needsStart({ member, machine, contested }: MatchedMember, seen: Observations): boolean {
  if (!awaitsStart(member) || contested !== undefined) return false;
  // A machine that is listed as stopped is a host to switch on, or a create that was cut short before its last step.
  if (machine ? machine.state !== "stopped" : member.machineState !== undefined) return false;
  const lastTriedAt = seen.attempts.last("start", member.name)?.endedAt ?? seen.loadedAt;
  return seen.attempts.isUntried(member.name) || listedSince(seen, lastTriedAt);
}

/**
 * A create that finishes a machine which is half made does not change what that was made from. Nor does anything change
 * a placeholder's once its resize has gone out, however late the machine appears.
 */
function needsStamp(matched: MatchedMember, group: MatchedGroup, seen: Observations): boolean {
  const { member, machine } = matched;
  if (!needsStart(matched, seen) || seen.attempts.isBusy(member.name) || member.stamp === stampOf(seen.config))
    return false;
  const isMadeAfresh = member.machineName !== undefined && rulesOf(group).isAbsent(machine);
  return isMadeAfresh || seen.attempts.isUntried(member.name);
}

function withStart(member: Member, seen: Observations): Member {
  const attempt = member.accepted ? undefined : seen.attempts.last("start", member.name);
  if (attempt?.result.status === "ok") {
    return withChanges(member, { accepted: true, machineId: member.machineId ?? answerOf(attempt)?.machineId });
  }
  const lapse = lapseOf(attempt);
  const failure = lapse === undefined ? definiteFailureOf(attempt) : { code: "rejected", message: lapse };
  if (!failure || hasRun(member) || isForeign(member)) return member;
  // A conflict outranks an earlier failure, because it forbids the delete.
  return member.failure && failure.code !== "conflict" ? member : withChanges(member, { failure });
}

function withMachine(member: Member, { machine }: MatchedMember): Member {
  if (!machine || isForeign(member)) return member;
  if (machine.state === "unknown") return withChanges(member, { machineState: member.machineState ?? "unknown" });
  return withChanges(member, {
    machineState: machine.state,
    machineId: machine.id ?? member.machineId,
    ran: machine.state === "running" ? true : member.ran,
  });
}

/** A member that an earlier release found up to date is so by today's hash too. */
function withStamp(member: Member, { config }: Observations): Member {
  const stamp = member.stamp ?? (member.revision === undefined ? undefined : legacyStampOf(member.revision));
  if (!stamp?.startsWith("1:")) return member;
  return withChanges(member, { stamp: stamp === legacyStampOf(config.legacyRevision) ? stampOf(config) : stamp });
}

import type { Member } from "../../state/group-record.js";
import { formatDuration } from "../../support/duration.js";
import { withChanges } from "../model/with-changes.js";
import { definiteFailureOf } from "../model/attempts.js";
import type { KindRules } from "./kinds/rules.js";
import { failureOf, hasComeUp, instanceIdOf, isForeign } from "../model/member.js";
import { preparationOf } from "./node-preparation.js";
import { mayBeAtWork, type MatchedMember } from "../match/match-group.js";
import { nodesAreStale, type Observations } from "../model/observations.js";

type Step = (member: Member, matched: MatchedMember, rules: KindRules, seen: Observations) => Member;

/** The member with all that has been learnt about it. The same object if that is nothing. */
export function observeMember(matched: MatchedMember, rules: KindRules, seen: Observations): Member {
  return STEPS.reduce((member, step) => step(member, matched, rules, seen), matched.member);
}

const noteStart: Step = (member, _facts, _rules, seen) => {
  const attempt = seen.attempts.last("start", member.name);
  if (attempt?.result.status === "ok") {
    return withChanges(member, { accepted: true, machineId: member.machineId ?? attempt.result.value });
  }
  const failure = definiteFailureOf(attempt);
  if (!failure || member.ran || member.joinedAt !== undefined || isForeign(member)) return member;
  // A conflict outranks an earlier failure, because it forbids the delete.
  return member.failure && failure.code !== "conflict" ? member : withChanges(member, { failure });
};

const noteMachine: Step = (member, { machine }) => {
  if (!machine || isForeign(member)) return member;
  if (machine.state === "unknown") return withChanges(member, { machineState: member.machineState ?? "unknown" });
  return withChanges(member, {
    machineState: machine.state,
    machineId: machine.id ?? member.machineId,
    ran: machine.state === "running" ? true : member.ran,
  });
};

const noteNode: Step = (member, { node, candidate }, rules, seen) => {
  if (!node && candidate?.ready !== "True" && !nodesAreStale(seen))
    return withChanges(member, { staleReport: undefined });
  if (!node || isForeign(member)) return member;
  const found =
    member.node?.uid === node.uid
      ? member
      : withChanges(member, { node: { name: node.name, uid: node.uid }, nodePrepared: undefined });
  const joined =
    node.ready === "True" && found.joinedAt === undefined
      ? withChanges(found, { joinedAt: seen.now, staleReport: undefined })
      : found;
  if (joined.nodePrepared) return joined;
  // Once only: a start-up taint that a daemon has since lifted must not come back.
  const { action, result } = seen.attempts.last("updateNode", member.name) ?? {};
  const wasSent = action?.operation === "updateNode" && action.node.uid === node.uid && action.change.labels;
  const isPrepared = (wasSent && result?.status === "ok") || !preparationOf(joined, node, rules, seen);
  return isPrepared ? withChanges(joined, { nodePrepared: true }) : joined;
};

const noteId: Step = (member, { machine, node, contested }, rules, seen) => {
  if (contested !== undefined || member.deleting || isForeign(member)) return member;
  // An id that came from its Node outlasts the Node. A host's id still leads to its old Node while it boots.
  const driverDecides = node ? true : !member.node && (!rules.reusesMachines || hasComeUp(member, seen));
  const id = node?.providerId || (driverDecides ? machine?.providerId : undefined);
  if (!id || id === instanceIdOf(member, seen)) return member;
  return withChanges(member, { ids: [...(member.ids ?? []).filter((former) => former !== id), id] });
};

const markFailed: Step = (member, matched, _rules, seen) => {
  if (hasComeUp(member, seen)) return withChanges(member, { failure: undefined });
  // The autoscaler deletes a failed instance without a drain, and an adopted machine may have been at work for years.
  if (member.failure || member.deleting || member.adopted || matched.contested !== undefined) return member;
  if (matched.machine?.state === "failed" && !(member.ran && nodesAreStale(seen))) {
    return withChanges(member, {
      failure: failureOf(matched.machine.error ?? { code: "failed", message: "no reason given" }),
    });
  }
  const { provisionTimeoutMs, paused } = seen.config;
  const canTell = !nodesAreStale(seen) && (matched.node !== undefined || !mayBeAtWork(matched, seen));
  if (paused || !canTell || seen.now < member.requestedAt + provisionTimeoutMs) return member;
  const start = seen.attempts.last("start", member.name)?.result;
  const what = member.ran ? "its Node did not become Ready" : "its machine did not come up";
  const why = start?.status === "failed" ? `: ${start.message}` : "";
  const message = `${what} within ${formatDuration(provisionTimeoutMs)}${why}`;
  return withChanges(member, { failure: { code: "provision-timeout", message } });
};

const noteToken: Step = (member, _facts, _rules, seen) => {
  if (member.joinedAt !== undefined) {
    const isRevoked = seen.attempts.last("revokeToken", member.name)?.result.status === "ok";
    return isRevoked ? withChanges(member, { holdsToken: undefined }) : member;
  }
  // Saved before the token is minted, so that no crash can leave one behind.
  const willMint = seen.config.userData?.usesJoinToken && !member.accepted && !member.adopted && !member.deleting;
  return willMint ? withChanges(member, { holdsToken: true }) : member;
};

const STEPS = [noteStart, noteMachine, noteNode, noteId, markFailed, noteToken];

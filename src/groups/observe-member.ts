import type { Member } from "../state/group-record.js";
import { formatDuration } from "../support/duration.js";
import { amend } from "./amend.js";
import { definiteFailureOf } from "./attempts.js";
import type { KindRules } from "./kinds/rules.js";
import { failureOf, hasComeUp, instanceIdOf, isForeign } from "./member.js";
import { preparationOf } from "./node-preparation.js";
import { mayBeAtWork, type Facts } from "./survey.js";
import { nodesAreStale, type World } from "./world.js";

type Step = (member: Member, facts: Facts, rules: KindRules, world: World) => Member;

/** The member with all that has been learnt about it. The same object if that is nothing. */
export function observeMember(facts: Facts, rules: KindRules, world: World): Member {
  return STEPS.reduce((member, step) => step(member, facts, rules, world), facts.member);
}

const noteStart: Step = (member, _facts, _rules, world) => {
  const attempt = world.attempts.last("start", member.name);
  if (attempt?.result.status === "ok") {
    return amend(member, { accepted: true, machineId: member.machineId ?? attempt.result.value });
  }
  const failure = definiteFailureOf(attempt);
  if (!failure || member.ran || member.joinedAt !== undefined || isForeign(member)) return member;
  // A conflict outranks an earlier failure, because it forbids the delete.
  return member.failure && failure.code !== "conflict" ? member : amend(member, { failure });
};

const noteMachine: Step = (member, { machine }) => {
  if (!machine || isForeign(member)) return member;
  if (machine.state === "unknown") return amend(member, { machineState: member.machineState ?? "unknown" });
  return amend(member, {
    machineState: machine.state,
    machineId: machine.id ?? member.machineId,
    ran: machine.state === "running" ? true : member.ran,
  });
};

const noteNode: Step = (member, { node, candidate }, rules, world) => {
  if (!node && candidate?.ready !== "True" && !nodesAreStale(world)) return amend(member, { staleReport: undefined });
  if (!node || isForeign(member)) return member;
  const seen =
    member.node?.uid === node.uid
      ? member
      : amend(member, { node: { name: node.name, uid: node.uid }, nodePrepared: undefined });
  const joined =
    node.ready === "True" && seen.joinedAt === undefined
      ? amend(seen, { joinedAt: world.now, staleReport: undefined })
      : seen;
  if (joined.nodePrepared) return joined;
  // Once only: a start-up taint that a daemon has since lifted must not come back.
  const { action, result } = world.attempts.last("updateNode", member.name) ?? {};
  const wasSent = action?.operation === "updateNode" && action.node.uid === node.uid && action.change.labels;
  const isPrepared = (wasSent && result?.status === "ok") || !preparationOf(joined, node, rules, world);
  return isPrepared ? amend(joined, { nodePrepared: true }) : joined;
};

const noteId: Step = (member, { machine, node, contested }, rules, world) => {
  if (contested !== undefined || member.deleting || isForeign(member)) return member;
  // An id that came from its Node outlasts the Node. A host's id still leads to its old Node while it boots.
  const driverDecides = node ? true : !member.node && (!rules.reusesMachines || hasComeUp(member, world));
  const id = node?.providerId || (driverDecides ? machine?.providerId : undefined);
  if (!id || id === instanceIdOf(member, world)) return member;
  return amend(member, { ids: [...(member.ids ?? []).filter((former) => former !== id), id] });
};

const judge: Step = (member, facts, _rules, world) => {
  if (hasComeUp(member, world)) return amend(member, { failure: undefined });
  // The autoscaler deletes a failed instance without a drain, and an adopted machine may have been at work for years.
  if (member.failure || member.deleting || member.adopted || facts.contested !== undefined) return member;
  if (facts.machine?.state === "failed" && !(member.ran && nodesAreStale(world))) {
    return amend(member, { failure: failureOf(facts.machine.error ?? { code: "failed", message: "no reason given" }) });
  }
  const { provisionTimeoutMs, paused } = world.config;
  const canTell = !nodesAreStale(world) && (facts.node !== undefined || !mayBeAtWork(facts, world));
  if (paused || !canTell || world.now < member.requestedAt + provisionTimeoutMs) return member;
  const start = world.attempts.last("start", member.name)?.result;
  const what = member.ran ? "its Node did not become Ready" : "its machine did not come up";
  const why = start?.status === "failed" ? `: ${start.message}` : "";
  const message = `${what} within ${formatDuration(provisionTimeoutMs)}${why}`;
  return amend(member, { failure: { code: "provision-timeout", message } });
};

const noteToken: Step = (member, _facts, _rules, world) => {
  if (member.joinedAt !== undefined) {
    const isRevoked = world.attempts.last("revokeToken", member.name)?.result.status === "ok";
    return isRevoked ? amend(member, { holdsToken: undefined }) : member;
  }
  // Saved before the token is minted, so that no crash can leave one behind.
  const willMint = world.config.userData?.usesJoinToken && !member.accepted && !member.adopted && !member.deleting;
  return willMint ? amend(member, { holdsToken: true }) : member;
};

const STEPS = [noteStart, noteMachine, noteNode, noteId, judge, noteToken];

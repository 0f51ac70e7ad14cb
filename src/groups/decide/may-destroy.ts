import type { BoundPod, NodeRecord } from "../../cluster/types.js";
import type { Machine } from "../../drivers/contract.js";
import type { NodeRef } from "../../state/group-record.js";
import { DRAINING_TAINT, OUT_OF_SERVICE_TAINT } from "../../support/node-marks.js";
import { findNode } from "../match/find-node.js";
import {
  machineAmong,
  memberNamed,
  searchIn,
  tombstoneNamed,
  type MatchedGroup,
  type MatchedMember,
} from "../match/match-group.js";
import type { Action } from "../model/actions.js";
import { definiteFailureOf, type Withheld } from "../model/attempts.js";
import { isForeign, isLeaving } from "../model/member.js";
import { hasDrainTaint, hasOperatorsCordon, hasTaint, isHeld, isReady } from "../model/node.js";
import {
  currentListing,
  isLongAbsent,
  listedSince,
  nodesAreFresh,
  nodesMayReturn,
  type Observations,
} from "../model/observations.js";
import { retirementOf } from "../model/retirement.js";
import { rulesOf } from "./kinds/index.js";
import { lateMachineOf, leftoverNodeOf } from "./steps/clean-up.js";
import { obstacleTo } from "./steps/retire/advance.js";
import { reasonToCallOff } from "./steps/retire/due.js";
import { isUnwell, obstacleToRepair } from "./steps/retire/health.js";
import { unreadinessOf } from "./steps/retire/successor.js";

// The autoscaler has just drained the Node through the API server, so for a moment its word is enough.
const WORD_IS_ENOUGH_MS = 10_000;
// A saved removal that is older than this may come from a backup, whose time says nothing of today's pods.
const SAVED_REMOVAL_IS_RECENT_MS = 10 * 60_000;

/** What the API server said of a Node's pods just now. With no `pods` and no `error`, kubellows may not list them. */
export interface PodLook {
  readonly nodeName: string;
  readonly pods?: readonly BoundPod[];
  readonly error?: string;
}

/**
 * The gate. Every call passes it just before it goes out. It gives undefined to let the call go, and otherwise says why it
 * must wait or has lapsed for good. The group is as of the last pass, while `seen` is of this very moment.
 *
 * | Call               | Goes out only if                                          | Lapses if                                 |
 * | ------------------ | --------------------------------------------------------- | ----------------------------------------- |
 * | any                | the group is not paused                                   |                                           |
 * | start              | for a pool's host, the Nodes have been read               | its Node is held or cordoned              |
 * | stop               | the member is marked as deleting; its machine is ours and | its Node is held, has a new boot, has     |
 * |                    | not released; its Node and pods can be seen, or it was    | lost the drain's taint or has a pod bound |
 * |                    | drained a moment ago; one that was thought to have no     | since; it was thought to have no Node and |
 * |                    | Node has been listed since; no outage holds up a policy   | has a Ready one; the request is withdrawn |
 * | sweep              | its tombstone has not expired and nobody has the machine  | its Node has pods, or may have            |
 * | restart, switchOff | a repair is at that step, and few enough Nodes are unwell |                                           |
 * | resize             | the size covers every machine that is live or missed      |                                           |
 * | evict              | its drain is still asked for, the Node has our taint, and |                                           |
 * |                    | the successor is ready                                    |                                           |
 * | updateNode         | the watch is fresh and the Node is the subject's beyond   |                                           |
 * |                    | doubt; out-of-service needs the machine seen to be off    |                                           |
 * | deleteNode         | a current listing lacks the machine, and the Node is the  |                                           |
 * |                    | tombstone's and nobody else's                             |                                           |
 */
export function mayDestroy(
  action: Action,
  group: MatchedGroup,
  seen: Observations,
  look?: PodLook,
): Withheld | undefined {
  if (seen.config.paused) return wait("the group is paused");
  switch (action.operation) {
    case "start":
      return rulesOf(group).nodeEndsWithMember
        ? undefined
        : judgePowerOn(liveMember(action.subject, group, seen), seen);
    case "stop":
      return judgeStop(liveMember(action.subject, group, seen), group, seen, look);
    case "sweep":
      return judgeSweep(action.subject, group, seen, look);
    case "restart":
    case "switchOff":
      return waitIf(obstacleToRestart(liveMember(action.subject, group, seen), group, seen));
    case "resize":
      return waitIf(rulesOf(group).obstacleToResize(action.size, group.record, seen));
    case "evict":
      return waitIf(obstacleToEviction(liveMember(action.subject, group, seen), action.node, group, seen));
    case "updateNode":
      return waitIf(obstacleToWrite(action, group, seen));
    case "deleteNode": {
      const tombstone = tombstoneNamed(group, action.subject);
      const isLeft = tombstone && nodesAreFresh(seen) && currentListing(seen) && seen.config.deleteNodes;
      return isLeft && leftoverNodeOf(tombstone, group, seen)?.uid === action.node.uid
        ? undefined
        : wait("its machine may still be there");
    }
    case "switchOn":
    case "revokeToken":
    case "examine":
      return undefined;
  }
}

/** The Node whose pods `mayDestroy` must be shown for that action. */
export function nodeToLookAt(action: Action, group: MatchedGroup, seen: Observations): string | undefined {
  if (action.operation === "sweep") return nodeOfLateMachine(action.subject, group, seen)?.name;
  const matched = action.operation === "stop" ? liveMember(action.subject, group, seen) : undefined;
  return (
    matched &&
    (matched.candidate?.name ?? (nodesAreFresh(seen) ? awaitedNodeOf(matched, seen) : matched.member.node?.name))
  );
}

/** A watch that has just gone silent still passes for fresh, so "it has no Node" is put to the API server too. */
function awaitedNodeOf({ member, machine }: MatchedMember, seen: Observations): string | undefined {
  if (member.node || (machine?.state !== "running" && machine?.state !== "unknown")) return undefined;
  const name = machine.nodeName ?? machine.name;
  return seen.nodes?.byName(name) ? undefined : name;
}

const wait = (message: string): Withheld => ({ status: "withheld", lapsed: false, message });
const lapse = (message: string): Withheld => ({ status: "withheld", lapsed: true, message });
const waitIf = (obstacle: string | undefined): Withheld | undefined =>
  obstacle === undefined ? undefined : wait(obstacle);

/** The member with the machine and the Node that it has now, which may be news since the last pass. */
function liveMember(name: string, group: MatchedGroup, seen: Observations): MatchedMember | undefined {
  const matched = memberNamed(group, name);
  const machineName = matched?.member.machineName;
  if (!matched || machineName === undefined || isForeign(matched.member)) return undefined;
  const { member, contested } = matched;
  const rules = rulesOf(group);
  const machine = machineAmong(seen.listing?.byName.get(machineName), member);
  const candidate = findNode(machineName, machine, member, searchIn(group, rules, seen));
  const isOwn = candidate && contested === undefined && rules.ownsNode(member, candidate, machine);
  return { ...matched, machine, candidate, node: isOwn ? candidate : undefined };
}

/** A power-on can wait long, and someone may have their hands in the host by then. */
function judgePowerOn(matched: MatchedMember | undefined, seen: Observations): Withheld | undefined {
  if (nodesMayReturn(seen) && !seen.nodesWereListed) return wait("its Node has not been read yet");
  const node = matched?.candidate;
  if (isHeld(node)) return lapse("its host was held before it could be switched on");
  return node && hasOperatorsCordon(node) ? lapse("its host was cordoned before it could be switched on") : undefined;
}

function judgeStop(
  matched: MatchedMember | undefined,
  group: MatchedGroup,
  seen: Observations,
  look: PodLook | undefined,
): Withheld | undefined {
  if (!matched || !isLeaving(matched.member)) return wait("nobody has asked for it");
  const { member, machine, node } = matched;
  if (machine?.disabled) return wait("its driver has released it");
  const isOff = machine?.state === "stopped" || machine?.state === "stopping";
  if (isOff && !isReady(node)) {
    return listedSince(seen, member.removal?.askedAt ?? seen.loadedAt)
      ? undefined
      : wait("it has not been listed since");
  }

  const { askedAt = -Infinity, undrained, bootId, tainted } = member.removal ?? {};
  const isSaved = askedAt < seen.loadedAt;
  const isOld = isSaved && askedAt < seen.loadedAt - SAVED_REMOVAL_IS_RECENT_MS;
  const isFresh = nodesAreFresh(seen);
  const retirement = retirementOf(group.record, member.name);
  if (retirement?.step === "deleting" && !isOff) {
    if (nodesMayReturn(seen)) return wait("the Node watch is not fresh");
    const callOff = node && reasonToCallOff(retirement, matched, group, seen);
    if (callOff !== undefined) return lapse(callOff);
    const obstacle = obstacleTo({ retirement, group, seen });
    if (obstacle !== undefined) return wait(obstacle);
  }
  if (undrained && matched.contested !== undefined && !matched.candidate) return lapse("it may have a Node after all");
  // A host that has not come up is not taken back, or the autoscaler would delete it again in every loop.
  if (!node && isHeld(matched.candidate)) return wait("its Node is held");
  if (isFresh && node) {
    if (isHeld(node)) return lapse("its Node is held");
    if (undrained && isReady(node)) return lapse("its Node has become Ready since");
    if (bootId !== undefined && node.bootId !== "" && node.bootId !== bootId && isReady(node))
      return lapse("it has booted again since");
    if (tainted && !hasDrainTaint(node) && isReady(node)) return lapse("its Node has been returned to service since");
  }
  const pods = podsIn(look, nodeToLookAt({ operation: "stop", subject: member.name, machine: member }, group, seen));
  // The pods of a host's last boot are bound to its Node until that is Ready again.
  const isOwn = node !== undefined || matched.contested !== undefined || !isFresh;
  // Only the drain of a dead Node leaves pods behind, and they are at work again if it has come back.
  const mustBeEmpty = undrained || isOld || (retirement?.step === "deleting" && isReady(node));
  const countsFrom = !isOwn ? member.requestedAt : mustBeEmpty ? -Infinity : askedAt;
  const pod = pods?.find(({ boundAt }) => boundAt >= countsFrom);
  if (pod) return lapse(`the pod ${pod.namespace}/${pod.name} is on its Node, and no drain has dealt with it`);

  const isBlind = look?.error !== undefined || (!pods && nodesMayReturn(seen));
  const isJustDrained = !undrained && !isSaved && seen.now < askedAt + WORD_IS_ENOUGH_MS;
  if (!pods && !isBlind && isOld && machine?.state === "running") {
    // With no pods to go by, only a machine that can have had no other life since is taken at the record's word.
    const isInService = node ? isReady(node) && !hasDrainTaint(node) : !isFresh;
    if (isInService && !rulesOf(group).nodeEndsWithMember)
      return lapse("it was asked for long ago, and the host is on");
  }
  if (isJustDrained || !seen.nodes) return undefined;
  const mayHaveRun = member.machineState !== undefined || !definiteFailureOf(seen.attempts.last("start", member.name));
  if (isBlind && (member.node || mayHaveRun))
    return wait(`its Node and pods cannot be seen${look?.error ? `: ${look.error}` : ""}`);
  // A listing may be all that links a machine to its Node.
  const isLinked = matched.candidate !== undefined || member.node !== undefined;
  const name = member.machineName ?? "";
  const stop = seen.attempts.last("stop", member.name);
  const wasSent = stop !== undefined && (stop.result.status === "ok" || stop.failures > 0);
  if (!isLinked && !wasSent && seen.absences.has(name) && !isLongAbsent(name, seen))
    return wait("its machine has only just left the listing");
  const isListedAfter = (currentListing(seen)?.startedAt ?? -Infinity) > askedAt;
  const wouldShow =
    machine !== undefined || listedSince(seen, seen.attempts.last("start", member.name)?.endedAt ?? seen.loadedAt - 1);
  return isLinked || !mayHaveRun || (isListedAfter && wouldShow) ? undefined : wait("it has not been listed since");
}

/** The pods that a drain would move. Undefined if that Node was not looked at. */
function podsIn(look: PodLook | undefined, nodeName: string | undefined): BoundPod[] | undefined {
  return look?.nodeName === nodeName
    ? look?.pods?.filter(({ staysOnNode, terminating }) => !staysOnNode && !terminating)
    : undefined;
}

function lateMachine(subject: string, group: MatchedGroup, seen: Observations): Machine | undefined {
  const tombstone = tombstoneNamed(group, subject);
  return tombstone && lateMachineOf(tombstone, group, seen);
}

function nodeOfLateMachine(subject: string, group: MatchedGroup, seen: Observations): NodeRecord | undefined {
  const machine = lateMachine(subject, group, seen);
  return machine && findNode(machine.name, machine, undefined, searchIn(group, rulesOf(group), seen));
}

function judgeSweep(
  subject: string,
  group: MatchedGroup,
  seen: Observations,
  look: PodLook | undefined,
): Withheld | undefined {
  if (!currentListing(seen) || !lateMachine(subject, group, seen))
    return wait("it is not known to be the late result of our own call");
  if (nodesMayReturn(seen) || look?.error !== undefined) return wait("its Node and pods cannot be seen");
  const node = nodeOfLateMachine(subject, group, seen);
  const pods = podsIn(look, node?.name);
  // Nobody else makes a machine of that name, but anyone may switch a host on.
  const isSurelyIdle = pods?.length === 0 && rulesOf(group).nodeEndsWithMember;
  return isHeld(node) || pods?.length || (isReady(node) && !isSurelyIdle) ? lapse("it has gone to work") : undefined;
}

function obstacleToRestart(
  matched: MatchedMember | undefined,
  group: MatchedGroup,
  seen: Observations,
): string | undefined {
  if (!matched || retirementOf(group.record, matched.member.name)?.way !== "restart") return "nobody has asked for it";
  if (matched.machine?.disabled || isHeld(matched.node)) return "it is released or held";
  return obstacleToRepair(group, seen) ?? (isUnwell(matched, seen) ? undefined : "its Node is well");
}

function obstacleToEviction(
  matched: MatchedMember | undefined,
  { uid }: NodeRef,
  group: MatchedGroup,
  seen: Observations,
): string | undefined {
  const retirement = matched && retirementOf(group.record, matched.member.name);
  if (!matched || retirement?.step !== "draining") return "nobody has asked for it";
  if (!nodesAreFresh(seen)) return "the Node watch is not fresh";
  if (matched.node?.uid !== uid || !hasTaint(matched.node, DRAINING_TAINT))
    return "its Node is not tainted for the drain";
  const successor = retirement.way === "surge" ? liveMember(retirement.successor ?? "", group, seen) : undefined;
  if (retirement.way === "surge" && !successor) return "its successor is gone";
  return (
    reasonToCallOff(retirement, matched, group, seen) ??
    obstacleTo({ retirement, group, seen }) ??
    (successor && unreadinessOf(successor, seen))
  );
}

function obstacleToWrite(
  action: Action & { operation: "updateNode" },
  group: MatchedGroup,
  seen: Observations,
): string | undefined {
  const { subject, node, change } = action;
  if (!nodesAreFresh(seen)) return "the Node watch is not fresh";
  const matched = liveMember(subject, group, seen);
  const rules = rulesOf(group);
  if (
    change.addTaints?.some(({ key }) => key === OUT_OF_SERVICE_TAINT) &&
    !(currentListing(seen) && rules.isAbsent(matched?.machine))
  ) {
    return "its machine is not seen to be off";
  }
  if (matched)
    return matched.contested === undefined && matched.candidate?.uid === node.uid
      ? undefined
      : "that Node may not be its own";
  const tombstone = tombstoneNamed(group, subject);
  const host = currentListing(seen)?.byName.get(subject)?.[0];
  const own = host
    ? rules.isAbsent(host) && !host.disabled && findNode(subject, host, undefined, searchIn(group, rules, seen))
    : tombstone && leftoverNodeOf(tombstone, group, seen);
  return own && own.uid === node.uid ? undefined : "that Node may be at work";
}

import type { BoundPod, NodeRecord } from "../../../cluster/types.js";
import type { Member, Retirement } from "../../../state/group-record.js";
import { GROUP_LABEL } from "../../../support/node-marks.js";
import { mayHaveBeenOn, type MatchedGroup, type MatchedMember } from "../../match/match-group.js";
import { definiteFailureOf, lapse, wait, type Withheld } from "../../model/attempts.js";
import { isLeaving } from "../../model/member.js";
import { hasDrainTaint, isHeld, isReady } from "../../model/node.js";
import {
  currentListing,
  isLongAbsent,
  listedSince,
  nodesAreFresh,
  nodesMayReturn,
  type Observations,
} from "../../model/observations.js";
import { retirementOf } from "../../model/retirement.js";
import { rulesOf } from "../kinds/index.js";
import { obstacleTo } from "../steps/retire/advance.js";
import { reasonToCallOff } from "../steps/retire/due.js";
import { canTakePods, unreadinessOf } from "../steps/retire/fitness.js";
import { deleteMayLand } from "../steps/retire/late-call-off.js";
import { lacksWayBack } from "../steps/retire/spare.js";
import {
  lateMachine,
  liveMember,
  nodeNameOf,
  nodeOfLateMachine,
  unclaimedNodesOf,
  podsIn,
  type PodLook,
} from "./evidence.js";

// The autoscaler has just drained the Node through the API server, so for a moment its word is enough.
const WORD_IS_ENOUGH_MS = 10_000;
// Time enough for a save and a look at the pods, but too little for a Node to be put back to work.
const PROMPT_MS = 3000;
// The API server gives both a pod's time and its own in whole seconds.
const POD_TIME_ERROR_MS = 2000;
// A saved removal that is older than this may come from a backup, whose time says nothing of today's pods.
const SAVED_REMOVAL_IS_RECENT_MS = 10 * 60_000;

/** A member that is to be stopped, with what is known of the request. */
interface Stop {
  readonly matched: MatchedMember;
  readonly group: MatchedGroup;
  readonly seen: Observations;
  readonly askedAt: number;
  /** Whether it was asked of an earlier process. */
  readonly isSaved: boolean;
  readonly isOld: boolean;
  readonly isOff: boolean;
  /** Whether it is off, and that is all that it is to become, as with a host. */
  readonly isDone: boolean;
  readonly retirement: Retirement | undefined;
}

export function judgeStop(
  matched: MatchedMember | undefined,
  group: MatchedGroup,
  seen: Observations,
  look: PodLook | undefined,
): Withheld | undefined {
  if (!matched || !isLeaving(matched.member)) return wait("nobody has asked for it");
  const { member, machine, node } = matched;
  if (machine?.disabled) return wait("its driver has released it");
  const isOff = machine?.state === "stopped" || machine?.state === "stopping";
  const askedAt = member.removal?.askedAt ?? -Infinity;
  const stop: Stop = {
    matched,
    group,
    seen,
    askedAt,
    isSaved: askedAt < seen.loadedAt,
    isOld: askedAt < seen.loadedAt - SAVED_REMOVAL_IS_RECENT_MS,
    isOff,
    isDone: isOff && rulesOf(group).isAbsent(machine),
    retirement: retirementOf(group.record, member.name),
  };
  if (isOff && !isReady(node)) return judgeIdle(stop);
  const pods = podsIn(look, nodeNameOf(matched, seen));
  return judgeRetirement(stop) ?? judgeNode(stop) ?? judgePods(stop, pods) ?? judgeUnseen(stop, pods, look?.error);
}

/** A machine that is off runs nothing. Until it is deleted, it still has its disks to lose. */
function judgeIdle(stop: Stop): Withheld | undefined {
  const { matched, seen, isDone } = stop;
  const withheld = isDone ? undefined : (judgeRetirement(stop) ?? judgeNode(stop));
  const isListed = listedSince(seen, matched.member.removal?.askedAt ?? seen.loadedAt);
  return withheld ?? (isListed ? undefined : wait("it has not been listed since"));
}

/** A policy or an operator must still want it. */
function judgeRetirement(stop: Stop): Withheld | undefined {
  const { matched, group, seen, isOff, isDone, retirement } = stop;
  if (retirement?.step !== "deleting" || (isDone && !isHeld(matched.node))) return undefined;
  if (nodesMayReturn(seen)) return wait("the Node watch is not fresh");
  const callOff = matched.node && (reasonToCallOff(retirement, matched, group, seen) ?? reasonToKeep(stop));
  if (callOff !== undefined) {
    return deleteMayLand(matched, group, seen)
      ? wait(`${callOff}, but a delete that may have gone out can still take effect`)
      : lapse(callOff);
  }
  const obstacle = isOff ? undefined : obstacleTo({ retirement, group, seen });
  return obstacle === undefined ? undefined : wait(obstacle);
}

/** Deletes can fail for long, and the machine may by then be the only one of the two that works. */
function reasonToKeep({ matched, group, seen, retirement }: Stop): string | undefined {
  if (!retirement || !canTakePods(matched)) return undefined;
  if (lacksWayBack(retirement, group)) return "the member that its pods return to cannot take them";
  if (retirement.way !== "surge" || retirement.reason === "Unhealthy") return undefined;
  const successor = liveMember(retirement.successor ?? "", group, seen);
  return successor && !isLeaving(successor.member) ? unreadinessOf(successor, seen) : "its successor is gone";
}

/** Its Node must not have gone back to work. */
function judgeNode({ matched, seen }: Stop): Withheld | undefined {
  const { member, node, candidate, contested } = matched;
  const { undrained, bootId, tainted } = member.removal ?? {};
  if (undrained && contested !== undefined && !candidate) return lapse("it may have a Node after all");
  // A host that has not come up is not taken back, or the autoscaler would delete it again in every loop.
  if (!node && isHeld(candidate)) return wait("its Node is held");
  if (mayHaveBeenOn(matched)) return wait("its Node is Ready, so the host may have been at work already");
  if (!node || !nodesAreFresh(seen)) return undefined;
  if (isHeld(node)) return lapse("its Node is held");
  if (!isReady(node)) return undefined;
  if (undrained) return lapse("its Node has become Ready since");
  if (bootId !== undefined && node.bootId !== "" && node.bootId !== bootId) return lapse("it has booted again since");
  return tainted && !hasDrainTaint(node) ? lapse("its Node has been returned to service since") : undefined;
}

function judgePods(stop: Stop, pods: readonly BoundPod[] | undefined): Withheld | undefined {
  const countsFrom = podsCountFrom(stop);
  const pod = pods?.find(({ boundAt }) => boundAt >= countsFrom);
  return pod && lapse(`the pod ${pod.namespace}/${pod.name} is on its Node, and no drain has dealt with it`);
}

/** A pod that was bound at this time or later keeps the machine. */
function podsCountFrom({ matched, seen, askedAt, isSaved, isOld, retirement }: Stop): number {
  const { member, node, contested } = matched;
  // The pods of a host's last boot are bound to its Node until that is Ready again. But a member from a backup may have
  // been at work for long, and the time of its request proves nothing if the clock has been set back.
  if (!node && contested === undefined && nodesAreFresh(seen))
    return member.requestedAt > seen.loadedAt ? member.requestedAt : -Infinity;
  // Only the drain of a dead Node leaves pods behind, and they are at work again if it has come back.
  if (member.removal?.undrained || isOld || (retirement?.step === "deleting" && isReady(node))) return -Infinity;
  // A pod's time is known only roughly. In a first call that follows its request at once, the caller gets the benefit.
  const isPrompt =
    !isSaved && seen.now < askedAt + PROMPT_MS && !seen.attempts.last("stop", member.name) && !retirement;
  return isPrompt ? askedAt + POD_TIME_ERROR_MS : askedAt;
}

/** What cannot be seen must not be able to hide a machine that is at work. */
function judgeUnseen(
  { matched, group, seen, askedAt, isSaved, isOld }: Stop,
  pods: readonly BoundPod[] | undefined,
  error: string | undefined,
): Withheld | undefined {
  const { member, machine, node, candidate } = matched;
  const isBlind = error !== undefined || (!pods && nodesMayReturn(seen));
  if (!pods && !isBlind && isOld && machine?.state === "running") {
    // With no pods to go by, only a machine that can have had no other life since is taken at the record's word.
    const isInService = node ? isReady(node) && !hasDrainTaint(node) : !nodesAreFresh(seen);
    if (isInService && !rulesOf(group).nodeEndsWithMember)
      return lapse("it was asked for long ago, and the host is on");
  }
  const isJustDrained = !member.removal?.undrained && !isSaved && seen.now < askedAt + WORD_IS_ENOUGH_MS;
  if (isJustDrained || !seen.nodes) return undefined;
  const start = seen.attempts.last("start", member.name);
  const mayHaveRun = member.machineState !== undefined || !definiteFailureOf(start);
  if (isBlind && (member.node || mayHaveRun))
    return wait(`its Node and pods cannot be seen${error ? `: ${error}` : ""}`);
  // A listing may be all that links a machine to its Node.
  const isLinked = candidate !== undefined || member.node !== undefined;
  const lost = isLinked || machine ? undefined : nodeOfUnlisted(member, group, seen);
  if (lost) return wait(`its machine is not listed, and the Node ${lost.name} may be its own`);
  const isListedAfter = (currentListing(seen)?.startedAt ?? -Infinity) > askedAt;
  const wouldShow = machine !== undefined || listedSince(seen, start?.endedAt ?? seen.loadedAt - 1);
  return isLinked || !mayHaveRun || (isListedAfter && wouldShow) ? undefined : wait("it has not been listed since");
}

/** A Node that only a listing could tell to be the member's, while the listing lacks its machine. */
function nodeOfUnlisted(
  { name, machineName = "", requestedAt }: Member,
  group: MatchedGroup,
  seen: Observations,
): NodeRecord | undefined {
  const stop = seen.attempts.last("stop", name);
  if (stop && (stop.result.status === "ok" || stop.failures > 0)) return undefined;
  const hasJustLeft = seen.absences.has(machineName) && !isLongAbsent(machineName, seen);
  // In a record from a backup, a member that seems never to have come up may have been at work for long.
  const isInherited = requestedAt <= seen.loadedAt;
  if (!hasJustLeft && !isInherited) return undefined;
  return unclaimedNodesOf(group, seen).find(
    (node) =>
      (isInherited && node.labels[GROUP_LABEL] === seen.config.id) ||
      (hasJustLeft && seen.registeredAt(node) >= requestedAt),
  );
}

export function judgeSweep(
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

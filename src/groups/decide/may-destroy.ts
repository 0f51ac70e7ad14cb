import type { NodeRef } from "../../state/group-record.js";
import { DRAINING_TAINT, OUT_OF_SERVICE_TAINT } from "../../support/node-marks.js";
import { findNode } from "../match/find-node.js";
import { searchIn, tombstoneNamed, type MatchedGroup, type MatchedMember } from "../match/match-group.js";
import type { Action } from "../model/actions.js";
import { lapse, wait, type Withheld } from "../model/attempts.js";
import { hasOperatorsCordon, hasTaint, isHeld } from "../model/node.js";
import { currentListing, nodesAreFresh, nodesMayReturn, type Observations } from "../model/observations.js";
import { retirementOf } from "../model/retirement.js";
import { rulesOf } from "./kinds/index.js";
import { leftoverNodeOf } from "./steps/clean-up.js";
import { obstacleTo } from "./steps/retire/advance.js";
import { reasonToCallOff } from "./steps/retire/due.js";
import { isUnwell, obstacleToRepair } from "./steps/retire/health.js";
import { unreadinessOf } from "./steps/retire/fitness.js";
import { liveMember, type PodLook } from "./gate/evidence.js";
import { judgeStop, judgeSweep } from "./gate/judge-removal.js";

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
 * |                    | Node has been listed since; no outage holds up a policy;  | has a Ready one; the request is withdrawn |
 * |                    | a host's Ready Node has reported since it was picked      | or the pods' new member is no longer fit  |
 * | sweep              | its tombstone has not expired and nobody has the machine  | its Node has pods, or may have            |
 * | restart, switchOff | a repair is at that step, and few enough Nodes are unwell |                                           |
 * | resize             | the size covers every machine that is live or missed      |                                           |
 * | evict              | its drain is still asked for, the Node has our taint, and |                                           |
 * |                    | the successor is ready                                    |                                           |
 * | updateNode         | the watch is fresh and the Node is the subject's beyond   |                                           |
 * |                    | doubt; out-of-service needs the machine seen to be off    |                                           |
 * | deleteNode         | a current listing lacks the machine, and the Node is the  |                                           |
 * |                    | tombstone's and nobody else's                             |                                           |
 *
 * A retirement that is called off after its stop may have gone out lapses only once the machine is seen to have survived.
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

const waitIf = (obstacle: string | undefined): Withheld | undefined =>
  obstacle === undefined ? undefined : wait(obstacle);

/** A power-on can wait long, and someone may have their hands in the host by then. */
function judgePowerOn(matched: MatchedMember | undefined, seen: Observations): Withheld | undefined {
  if (nodesMayReturn(seen) && !seen.nodesWereListed) return wait("its Node has not been read yet");
  const node = matched?.candidate;
  if (isHeld(node)) return lapse("its host was held before it could be switched on");
  return node && hasOperatorsCordon(node) ? lapse("its host was cordoned before it could be switched on") : undefined;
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

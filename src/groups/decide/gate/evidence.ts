import type { BoundPod, NodeRecord } from "../../../cluster/types.js";
import type { Machine } from "../../../drivers/contract.js";
import { nodeClaim } from "../../match/claims.js";
import { findNode } from "../../match/find-node.js";
import {
  machineAmong,
  memberNamed,
  searchIn,
  tombstoneNamed,
  type MatchedGroup,
  type MatchedMember,
} from "../../match/match-group.js";
import type { Action } from "../../model/actions.js";
import { isForeign } from "../../model/member.js";
import { nodesAreFresh, type Observations } from "../../model/observations.js";
import { rulesOf } from "../kinds/index.js";
import { lateMachineOf } from "../steps/clean-up.js";

/** What the API server said of a Node's pods just now. With no `pods` and no `error`, kubellows may not list them. */
export interface PodLook {
  readonly nodeName: string;
  readonly pods?: readonly BoundPod[];
  readonly error?: string;
}

/** The Node whose pods `mayDestroy` must be shown for that action. */
export function nodeToLookAt(action: Action, group: MatchedGroup, seen: Observations): string | undefined {
  if (action.operation === "sweep") return nodeOfLateMachine(action.subject, group, seen)?.name;
  const matched = action.operation === "stop" ? liveMember(action.subject, group, seen) : undefined;
  return matched && nodeNameOf(matched, seen);
}

/** The Node that the member has, had or may be about to get. */
export function nodeNameOf(matched: MatchedMember, seen: Observations): string | undefined {
  return matched.candidate?.name ?? (nodesAreFresh(seen) ? awaitedNodeOf(matched, seen) : matched.member.node?.name);
}

/** A watch that has just gone silent still passes for fresh, so "it has no Node" is put to the API server too. */
function awaitedNodeOf({ member, machine }: MatchedMember, seen: Observations): string | undefined {
  if (member.node || (machine?.state !== "running" && machine?.state !== "unknown")) return undefined;
  const name = machine.nodeName ?? machine.name;
  return seen.nodes?.byName(name) ? undefined : name;
}

/** The member with the machine and the Node that it has now, which may be news since the last pass. */
export function liveMember(name: string, group: MatchedGroup, seen: Observations): MatchedMember | undefined {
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

/** The pods that a drain would move. Undefined if that Node was not looked at. */
export function podsIn(look: PodLook | undefined, nodeName: string | undefined): BoundPod[] | undefined {
  return look?.nodeName === nodeName
    ? look?.pods?.filter(({ staysOnNode, terminating }) => !staysOnNode && !terminating)
    : undefined;
}

export function lateMachine(subject: string, group: MatchedGroup, seen: Observations): Machine | undefined {
  const tombstone = tombstoneNamed(group, subject);
  return tombstone && lateMachineOf(tombstone, group, seen);
}

export function nodeOfLateMachine(subject: string, group: MatchedGroup, seen: Observations): NodeRecord | undefined {
  const machine = lateMachine(subject, group, seen);
  return machine && findNode(machine.name, machine, undefined, searchIn(group, rulesOf(group), seen));
}

/** The Nodes that no member of any group, and no listed machine or tombstone of this one, accounts for. */
export function unclaimedNodesOf({ claims, strays, retired }: MatchedGroup, seen: Observations): NodeRecord[] {
  const listed = new Set(strays.map(({ node }) => node?.uid));
  const isClaimed = (claim: string): boolean => claims.has(claim) || seen.otherClaimant(claim) !== undefined;
  return [...(seen.nodes?.all() ?? [])].filter(
    (node) => !isClaimed(nodeClaim(node)) && !listed.has(node.uid) && !retired.has(node.uid),
  );
}

import type { NodeRecord } from "../../cluster/types.js";
import type { Machine } from "../../drivers/contract.js";
import type { GroupRecord, Member, Tombstone } from "../../state/group-record.js";
import { definiteFailureOf } from "../model/attempts.js";
import { indexedBy } from "../model/indexed.js";
import { holdsClaims, isForeign, isLeaving } from "../model/member.js";
import { isReady } from "../model/node.js";
import { currentListing, nodesAreFresh, type Observations } from "../model/observations.js";
import { claimsOf, nodeClaim, retiredClaim, tallyClaims } from "./claims.js";
import { findNode, possibleNodesOf, type NodeSearch } from "./find-node.js";
import type { MatchRules } from "./rules.js";

/** What the listing and the cluster say about one member. */
export interface MatchedMember {
  readonly member: Member;
  readonly machine?: Machine;
  /** How many listed machines have its name. */
  readonly copies: number;
  /** The Node that matches it, even if that is contested or left from an earlier member. */
  readonly candidate?: NodeRecord;
  /** The Node that is its own beyond doubt. */
  readonly node?: NodeRecord;
  /** Says what another member claims too. Neither is then acted on. */
  readonly contested?: string;
}

/** A listed machine that no member has. */
export interface Stray {
  readonly machine: Machine;
  readonly copies: number;
  readonly node?: NodeRecord;
  readonly contested?: string;
}

/** A record, joined with the listing and the cluster's Nodes. */
export interface MatchedGroup {
  readonly record: GroupRecord;
  /** In the order of the record. */
  readonly members: readonly MatchedMember[];
  readonly strays: readonly Stray[];
  /** What other groups must not take for theirs. */
  readonly claims: ReadonlySet<string>;
  /** The lingering Nodes of removed machines, by UID, with the name of the machine. */
  readonly retired: ReadonlyMap<string, string | undefined>;
}

const NO_CLAIMS: readonly string[] = [];

export function matchGroup(record: GroupRecord, rules: MatchRules, seen: Observations): MatchedGroup {
  const { nodes, listing } = seen;
  const isAnotherGroups = (claim: string): boolean => seen.otherClaimant(claim) !== undefined;
  // Backends reuse ids, so the lingering Node of a removed machine must not pass for that of a new one.
  const retired = new Map<string, string | undefined>();
  if (rules.nodeEndsWithMember) {
    for (const { node, machineName } of [...record.members.filter(isLeaving), ...record.tombstones]) {
      if (node && nodes?.byName(node.name)?.uid === node.uid) retired.set(node.uid, machineName);
    }
  }
  const search = searchIn({ record, retired }, rules, seen);
  const withMachine = (claims: readonly string[], name: string): readonly string[] => {
    const more = rules.machineClaims(name);
    return more.length === 0 ? claims : [...claims, ...more];
  };

  const held = new Set<string>();
  const matches = record.members.map((member) => {
    const { machineName } = member;
    if (isForeign(member) || machineName === undefined) return { member, copies: 0, claims: NO_CLAIMS };
    const copies = listing?.byName.get(machineName);
    const machine = machineAmong(copies, member);
    if (machine) held.add(machineName);
    const candidate = findNode(machineName, machine, member, search);
    const own = holdsClaims(member)
      ? claimsOf(member, candidate, machine?.providerId ?? member.ids?.at(-1))
      : NO_CLAIMS;
    return { member, machine, copies: copies?.length ?? 0, candidate, claims: withMachine(own, machineName) };
  });
  const memberClaims = tallyClaims(matches);
  const isShared = (claim: string): boolean => memberClaims.doubled.has(claim) || isAnotherGroups(claim);
  const isTaken = (claim: string): boolean => memberClaims.all.has(claim) || isAnotherGroups(claim);

  const contestOf = (
    member: Member,
    machine: Machine | undefined,
    candidate: NodeRecord | undefined,
    claims: readonly string[],
  ): string | undefined => {
    // With no machine and no Node there is nothing to confuse, and its removal is what ends the contest.
    if (!machine && !candidate && currentListing(seen)) return undefined;
    const shared = holdsClaims(member)
      ? claims.find(isShared)
      : candidate && claimsOf(member, candidate, undefined).find(isTaken);
    if (shared !== undefined || candidate || !machine) return shared;
    const isInDoubt = possibleNodesOf(machine, member, search).some(
      (node) => !isTaken(nodeClaim(node)) && search.isFreeFor(node, machine.name),
    );
    return isInDoubt ? `system UUID ${machine.systemUuid}` : undefined;
  };

  const members = matches.map(({ member, machine, copies, candidate, claims }): MatchedMember => {
    const contested = contestOf(member, machine, candidate, claims);
    const isOwn = candidate && contested === undefined && rules.ownsNode(member, candidate, machine);
    return { member, machine, copies, candidate, node: isOwn ? candidate : undefined, contested };
  });

  const unheld = (held.size === listing?.byName.size ? [] : [...(listing?.byName ?? [])]).flatMap(([name, copies]) => {
    const [machine] = copies;
    if (!machine || held.has(name)) return [];
    const node = findNode(name, machine, undefined, search);
    return [
      { machine, copies: copies.length, node, claims: withMachine(claimsOf(machine, node, machine.providerId), name) },
    ];
  });
  const strayClaims = tallyClaims(unheld);
  const strays = unheld.map(({ machine, copies, node, claims }) => ({
    machine,
    copies,
    node,
    contested: claims.find((claim) => strayClaims.doubled.has(claim) || isTaken(claim)),
  }));

  const claims = memberClaims.all;
  for (const uid of retired.keys()) claims.add(retiredClaim({ uid }));
  return { record, members, strays, claims, retired };
}

/** The same for a record that has changed under the same observations. Most changes leave every match as it is. */
export function rematch(group: MatchedGroup, record: GroupRecord, rules: MatchRules, seen: Observations): MatchedGroup {
  if (record === group.record) return group;
  const before = group.record;
  const keepsMatch = (member: Member, index: number): boolean => {
    const matched = group.members[index];
    if (!matched || matched.member === member) return matched !== undefined;
    const { member: earlier, candidate, node } = matched;
    const isSame = earlier.name === member.name && earlier.machineName === member.machineName;
    return isSame && holdsClaims(earlier) === holdsClaims(member) && candidate === node;
  };
  const hasSameShape = record.members.length === before.members.length && record.lookalikes === before.lookalikes;
  if (!hasSameShape || record.tombstones !== before.tombstones || !record.members.every(keepsMatch)) {
    return matchGroup(record, rules, seen);
  }
  if (record.members === before.members) return { ...group, record };
  const members = group.members.map((matched, index) => {
    const member = record.members[index] ?? matched.member;
    return member === matched.member ? matched : { ...matched, member };
  });
  return { ...group, record, members };
}

export function machineAmong(copies: readonly Machine[] | undefined, { machineId }: Member): Machine | undefined {
  return (copies && copies.length > 1 && copies.find(({ id }) => id === machineId)) || copies?.[0];
}

export function searchIn(
  { record, retired }: Pick<MatchedGroup, "record" | "retired">,
  rules: MatchRules,
  seen: Observations,
): NodeSearch {
  const isFreeFor = (node: NodeRecord, machineName: string): boolean =>
    retired.has(node.uid)
      ? retired.get(node.uid) === machineName
      : seen.otherClaimant(retiredClaim(node)) === undefined;
  return { record, rules, seen, isFreeFor };
}

const findMatched = indexedBy<MatchedMember>(({ member }) => member.name);
const findTombstone = indexedBy<Tombstone>(({ name }) => name);

export function memberNamed({ members }: MatchedGroup, name: string | undefined): MatchedMember | undefined {
  return findMatched(members, name);
}

export function tombstoneNamed({ record }: MatchedGroup, name: string): Tombstone | undefined {
  return findTombstone(record.tombstones, name);
}

/**
 * Whether its host is on and its Node is Ready, but has not reported since the host was picked. That is left from the
 * boot before, and ends within a minute, or the host was on already, and its kubelet reports within five.
 */
export function mayHaveBeenOn({ machine, candidate, node, contested }: MatchedMember): boolean {
  const mayBeOn = machine !== undefined && machine.state !== "stopped";
  return mayBeOn && !node && contested === undefined && isReady(candidate);
}

/** Whether the member could have a Node with pods on it that no fresh look rules out. */
export function mayBeAtWork({ member, machine, node, contested }: MatchedMember, seen: Observations): boolean {
  if (node !== undefined || contested !== undefined) return true;
  if (isForeign(member) || seen.attempts.isUntried(member.name)) return false;
  const start = seen.attempts.last("start", member.name);
  const mayHaveStartedAt = start && !definiteFailureOf(start) ? start.endedAt : -Infinity;
  const isListed = (currentListing(seen)?.startedAt ?? -Infinity) > mayHaveStartedAt;
  // The listing may be all that links a Node to its machine, so the watch alone rules nothing out.
  if (nodesAreFresh(seen) && isListed) return false;
  if (seen.nodes && member.node) return true;
  if (machine?.state === "running" || machine?.state === "unknown") return true;
  if (!isListed) return member.accepted === true || member.machineState !== undefined || !member.failure;
  return !machine && (member.machineState === "running" || member.machineState === "unknown");
}

import type { NodeRecord } from "../../cluster/types.js";
import type { Machine } from "../../drivers/contract.js";
import type { GroupRecord, Member } from "../../state/group-record.js";
import { claimsOf, claimsOfMember, machineClaim, retiredClaim, tallyClaims } from "./claims.js";
import { findNode, nodeOfMember } from "./find-node.js";
import type { KindRules } from "../decide/kinds/rules.js";
import { isForeign, placeholderId } from "../model/member.js";
import { currentListing, nodesAreFresh, type Observations } from "../model/observations.js";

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
  readonly rules: KindRules;
  readonly members: readonly MatchedMember[];
  readonly strays: readonly Stray[];
  /** What other groups must not take for theirs. */
  readonly claims: ReadonlySet<string>;
}

export function matchGroup(record: GroupRecord, rules: KindRules, seen: Observations): MatchedGroup {
  const { nodes, listing } = seen;
  const isAnotherGroups = (claim: string): boolean => seen.otherClaimant(claim) !== undefined;
  // Backends reuse ids, so the lingering Node of a removed machine must not pass for that of a new one.
  const retired = new Map<string, string | undefined>();
  if (!rules.reusesMachines) {
    for (const { node, machineName } of [...record.members.filter(({ deleting }) => deleting), ...record.tombstones]) {
      if (node && nodes?.byName(node.name)?.uid === node.uid) retired.set(retiredClaim(node), machineName);
    }
  }
  const isFreeFor =
    (machineName: string | undefined) =>
    (node: NodeRecord): boolean => {
      const claim = retiredClaim(node);
      return retired.has(claim) ? retired.get(claim) === machineName : !isAnotherGroups(claim);
    };

  const matches = record.members.map((member) => {
    if (isForeign(member) || member.machineName === undefined) return { member, copies: 0, claims: [] };
    const copies = listing?.byName.get(member.machineName) ?? [];
    const machine = copies.find(({ id }) => id === member.machineId) ?? copies[0];
    const candidate = nodes && nodeOfMember(member, machine, nodes, seen, isFreeFor(member.machineName));
    const own = member.deleting ? [] : claimsOfMember(member, machine?.providerId, candidate);
    const claims = rules.reusesMachines ? [...own, machineClaim(member.machineName)] : own;
    return { member, machine, copies: copies.length, candidate, claims };
  });
  const memberClaims = tallyClaims(matches);
  const isShared = (claim: string): boolean => memberClaims.doubled.has(claim) || isAnotherGroups(claim);
  const isTaken = (claim: string): boolean => memberClaims.all.has(claim) || isAnotherGroups(claim);

  const members = matches.map(({ member, machine, copies, candidate, claims }): MatchedMember => {
    // With no machine and no Node there is nothing to confuse, and its removal is what ends the contest.
    if (!machine && !candidate && currentListing(seen)) return { member, copies };
    // A member that is being deleted contests nothing, and gives way to one that stays.
    const contested = member.deleting ? claimsOf([], candidate).find(isTaken) : claims.find(isShared);
    const isOwn = candidate && contested === undefined && rules.ownsNode(member, candidate, machine);
    return { member, machine, copies, candidate, node: isOwn ? candidate : undefined, contested };
  });

  const held = new Set(record.members.map((member) => (isForeign(member) ? undefined : member.machineName)));
  const unheldNames = [...(listing?.byName.keys() ?? [])].filter((name) => !held.has(name));
  const unheld = unheldNames.flatMap((name) => {
    const [machine, ...others] = listing?.byName.get(name) ?? [];
    if (!machine) return [];
    const node = nodes && findNode(nodes, [placeholderId(seen, name)], machine, name, isFreeFor(name));
    const claims = claimsOf([machine.providerId], node);
    if (rules.reusesMachines) claims.push(machineClaim(name));
    return [{ machine, copies: 1 + others.length, node, claims }];
  });
  const strayClaims = tallyClaims(unheld);
  const strays = unheld.map(({ machine, copies, node, claims }) => ({
    machine,
    copies,
    node,
    contested: claims.find((claim) => strayClaims.doubled.has(claim) || isTaken(claim)),
  }));

  const claims = memberClaims.all;
  for (const claim of retired.keys()) claims.add(claim);
  return { record, rules, members, strays, claims };
}

/** Whether the member could have a Node with pods on it that no fresh watch rules out. */
export function mayBeAtWork({ member, machine, node, contested }: MatchedMember, seen: Observations): boolean {
  if (node !== undefined || contested !== undefined) return true;
  if (isForeign(member) || seen.attempts.isUntried(member.name)) return false;
  // The listing may be all that links a Node to its machine, so the watch alone rules nothing out.
  if (nodesAreFresh(seen) && (currentListing(seen) || machine?.state === "running")) return false;
  if (seen.nodes && member.node) return true;
  if (machine?.state === "running" || machine?.state === "unknown") return true;
  if (!currentListing(seen)) return member.accepted === true || member.machineState !== undefined || !member.failure;
  return !machine && (member.machineState === "running" || member.machineState === "unknown");
}

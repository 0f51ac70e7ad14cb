import type { NodeRecord } from "../../cluster/types.js";
import type { Machine } from "../../drivers/contract.js";
import type { GroupRecord, Member } from "../../state/group-record.js";
import { hasJoined, isLeaving, placeholderId } from "../model/member.js";
import type { Observations } from "../model/observations.js";
import { formsOfUuid, ownUuidsOf } from "../model/timed-listing.js";
import { idClaim } from "./claims.js";
import type { MatchRules } from "./rules.js";

// The Node with the most evidence wins. Having joined counts for less than an id or a name, so that a better match
// which appears later takes over, but with a UUID it outweighs an id, which kubellows may have written itself.
// A name and a UUID together outweigh all the rest.
const WEIGHT = { id: 4, name: 3, joined: 2.5, uuid: 2, nameWithUuid: 6, seenBefore: 0.5 };

// A clock that was set in the wrong time zone.
const LARGEST_CLOCK_ERROR_MS = 24 * 60 * 60_000;

export interface NodeSearch {
  readonly record: GroupRecord;
  readonly rules: MatchRules;
  readonly seen: Observations;
  /** Whether the Node is not known to be that of another machine, which is gone. */
  isFreeFor(node: NodeRecord, machineName: string): boolean;
}

/** The Node that best matches the machine of that name. Undefined if none does, or if two do equally well. */
export function findNode(
  machineName: string,
  machine: Machine | undefined,
  member: Member | undefined,
  search: NodeSearch,
): NodeRecord | undefined {
  const { record, rules, seen } = search;
  const { nodes, listing } = seen;
  if (!nodes) return undefined;
  const named = member?.node && nodes.byName(member.node.name);
  const known = named && (named.uid === member.node?.uid || member.ids?.includes(named.providerId)) ? named : undefined;
  if (member?.node && (!machine || isLeaving(member))) return known;

  const name = machine?.nodeName ?? machineName;
  const listedId = listing?.changedIds.has(machineName) ? undefined : machine?.providerId;
  // The usual case, which nothing could outweigh.
  if (known?.name === name && known.providerId === listedId) return known;

  const ids = [
    ...(listedId ? [listedId] : formerIdsOf(member, machine, seen)),
    placeholderId(seen, member?.name ?? machineName),
  ];
  const uuids = machine && listing ? ownUuidsOf(machine, listing) : [];
  const weigh = (node: NodeRecord): number => {
    if (node !== known && !search.isFreeFor(node, machineName)) return 0;
    if (node.name !== name && listing?.nodeNames.has(node.name)) return 0;
    const hasId = ids.includes(node.providerId);
    const hasName = node.name === name && (hasId || node === known || !isNamesake(node, machine, member, seen));
    const history = node !== known ? 0 : member && hasJoined(member) ? WEIGHT.joined : WEIGHT.seenBefore;
    const firm = (hasId ? WEIGHT.id : 0) + (hasName ? WEIGHT.name : 0) + history;
    if (!machine || !uuids.includes(node.systemUuid)) return firm;
    const counts =
      firm > 0 || (!hasAnotherId(node, machine, seen) && rules.mayMatchByUuid(node, machine, member, record, seen));
    return counts ? firm + (hasName ? WEIGHT.nameWithUuid : WEIGHT.uuid) : 0;
  };
  const byId = ids.flatMap((id) => nodes.byProviderId(id));
  return bestOf([known, nodes.byName(name), ...byId, ...uuids.flatMap((uuid) => nodes.bySystemUuid(uuid))], weigh);
}

/**
 * The Nodes with the machine's system UUID that may be its own, though `findNode` could not tell. While one of them is
 * nobody's, the machine may be at work.
 */
export function possibleNodesOf(machine: Machine, member: Member, { record, rules, seen }: NodeSearch): NodeRecord[] {
  const { nodes, listing } = seen;
  if (!nodes || !machine.systemUuid || member.node) return [];
  const mayBeNewer = (node: NodeRecord): boolean =>
    (member.requestedAt <= seen.loadedAt || seen.firstSeenAt(node) >= member.requestedAt) &&
    seen.registeredAt(node) > member.requestedAt - LARGEST_CLOCK_ERROR_MS;
  // Someone may have switched the host on just before it was picked, while the listing still had it off.
  const mayBeEarly = (node: NodeRecord): boolean =>
    !rules.nodeEndsWithMember &&
    seen.firstSeenAt(node) > Math.max(seen.loadedAt, member.requestedAt - seen.config.vanishGraceMs);
  return formsOfUuid(machine.systemUuid)
    .flatMap((uuid) => nodes.bySystemUuid(uuid))
    .filter((node) => !listing?.nodeNames.has(node.name) && !hasAnotherId(node, machine, seen))
    .filter(
      (node) => mayBeNewer(node) || mayBeEarly(node) || rules.mayMatchByUuid(node, machine, member, record, seen),
    );
}

function bestOf(
  nodes: readonly (NodeRecord | undefined)[],
  weigh: (node: NodeRecord) => number,
): NodeRecord | undefined {
  let best: NodeRecord | undefined;
  let most = 0;
  for (const node of new Set(nodes)) {
    const weight = node ? weigh(node) : 0;
    if (weight >= most) best = weight > most ? node : undefined;
    most = Math.max(most, weight);
  }
  return best;
}

/** The ids of a machine that is missing may have passed to another. */
function formerIdsOf(member: Member | undefined, machine: Machine | undefined, seen: Observations): readonly string[] {
  const hasPassedOn = (id: string): boolean =>
    id !== machine?.providerId &&
    (seen.listing?.providerIds.has(id) === true || seen.otherClaimant(idClaim(id)) !== undefined);
  return member?.ids?.filter((id) => !hasPassedOn(id)) ?? [];
}

/** An id of another scheme says nothing: k3s, for one, makes up its own. */
function hasAnotherId({ providerId }: NodeRecord, machine: Machine, seen: Observations): boolean {
  if (providerId === "" || providerId === machine.providerId) return false;
  const schemeOf = (id: string | undefined): string | undefined => id?.split(":", 1)[0];
  return seen.listing?.providerIds.has(providerId) === true || schemeOf(providerId) === schemeOf(machine.providerId);
}

/** A Node that was there before the machine was asked for, and whose id and UUID both say that it is another. */
function isNamesake(
  node: NodeRecord,
  machine: Machine | undefined,
  member: Member | undefined,
  seen: Observations,
): boolean {
  if (!machine?.systemUuid || !member || member.adopted || seen.registeredAt(node) >= member.requestedAt) return false;
  const hasAnotherUuid = node.systemUuid !== "" && !formsOfUuid(machine.systemUuid).includes(node.systemUuid);
  return hasAnotherUuid && hasAnotherId(node, machine, seen);
}

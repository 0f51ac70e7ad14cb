import type { NodeIndex, NodeRecord } from "../../cluster/types.js";
import type { Machine } from "../../drivers/contract.js";
import type { Member } from "../../state/group-record.js";
import { idClaim } from "./claims.js";
import { placeholderId } from "../model/member.js";
import type { Observations } from "../model/observations.js";

/** By provider id, then system UUID, then name. Of several Nodes that share an id, only the one with the name. */
export function findNode(
  nodes: NodeIndex,
  ids: readonly string[],
  machine: Machine | undefined,
  fallbackName: string | undefined,
  isEligible: (node: NodeRecord) => boolean = () => true,
): NodeRecord | undefined {
  const name = machine?.nodeName ?? fallbackName;
  const pick = (found: readonly NodeRecord[]): NodeRecord | undefined => {
    const eligible = found.filter(isEligible);
    return eligible.length === 1 ? eligible[0] : eligible.find((node) => node.name === name);
  };
  for (const id of machine?.providerId ? [machine.providerId, ...ids] : ids) {
    const node = pick(nodes.byProviderId(id));
    if (node) return node;
  }
  const byUuid = machine?.systemUuid ? pick(nodes.bySystemUuid(machine.systemUuid.toLowerCase())) : undefined;
  const byName = name === undefined ? undefined : nodes.byName(name);
  return byUuid ?? (byName && isEligible(byName) ? byName : undefined);
}

/** The Node that the member is known to have or, while that is in doubt, the best match. */
export function nodeOfMember(
  member: Member,
  machine: Machine | undefined,
  nodes: NodeIndex,
  seen: Observations,
  isEligible: (node: NodeRecord) => boolean,
): NodeRecord | undefined {
  const { ids = [] } = member;
  const named = member.node && nodes.byName(member.node.name);
  const known = named && (named.uid === member.node?.uid || ids.includes(named.providerId)) ? named : undefined;
  // Until it has joined, the Node that it has may turn out to be the leftover of an earlier machine with its id.
  if (member.node && (!machine || member.deleting || (known && member.joinedAt !== undefined))) return known;
  // The ids of a machine that is missing may have passed to another.
  const hasPassedOn = (id: string): boolean =>
    seen.listing?.providerIds.has(id) === true || seen.otherClaimant(idClaim(id)) !== undefined;
  const ownIds = machine ? ids : ids.filter((id) => !hasPassedOn(id));
  return (
    findNode(nodes, [...ownIds, placeholderId(seen, member.name)], machine, member.machineName, isEligible) ?? known
  );
}

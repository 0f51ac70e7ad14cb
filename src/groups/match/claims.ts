import type { NodeRecord } from "../../cluster/types.js";
import type { Member, NodeRef } from "../../state/group-record.js";

// A claim names something that only one member may have, in any group. Its text is shown when two do.

export const nodeClaim = ({ name }: NodeRef): string => `Node ${name}`;
export const machineClaim = (name: string): string => `host ${name}`;
export const idClaim = (id: string): string => `provider id ${id}`;
/** The lingering Node of a removed machine. */
export const retiredClaim = ({ uid }: NodeRef): string => `retired ${uid}`;

// A pass surveys every member, and making and hashing these strings afresh would be most of its time.
const knownClaims = new WeakMap<Member, { listedId?: string; node?: NodeRecord; claims: readonly string[] }>();

export function claimsOfMember(
  member: Member,
  listedId: string | undefined,
  node: NodeRecord | undefined,
): readonly string[] {
  const known = knownClaims.get(member);
  if (known && known.listedId === listedId && known.node === node) return known.claims;
  const claims = claimsOf([...(member.ids ?? []), listedId], node);
  knownClaims.set(member, { listedId, node, claims });
  return claims;
}

export function claimsOf(ids: readonly (string | undefined)[], node: NodeRecord | undefined): string[] {
  const claims = [...new Set([...ids, node?.providerId])].flatMap((id) => (id ? [idClaim(id)] : []));
  return node ? [nodeClaim(node), ...claims] : claims;
}

/** Every claim that is made, and those that are made more than once. */
export function tallyClaims(claimants: readonly { readonly claims: readonly string[] }[]): {
  all: Set<string>;
  doubled: Set<string>;
} {
  const all = new Set<string>();
  const doubled = new Set<string>();
  for (const { claims } of claimants) for (const claim of claims) (all.has(claim) ? doubled : all).add(claim);
  return { all, doubled };
}

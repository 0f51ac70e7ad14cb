import type { NodeRecord } from "../../cluster/types.js";
import type { NodeRef } from "../../state/group-record.js";

// A claim names something that only one member may have, in any group. Its text is shown when two do.

export const nodeClaim = ({ name }: NodeRef): string => `Node ${name}`;
export const machineClaim = (name: string): string => `host ${name}`;
export const idClaim = (id: string): string => `provider id ${id}`;
/** The lingering Node of a removed machine. */
export const retiredClaim = ({ uid }: Pick<NodeRef, "uid">): string => `retired ${uid}`;

// A pass matches every member, and making and hashing these strings afresh would be most of its time.
const knownClaims = new WeakMap<object, { id?: string; claims: readonly string[] }>();

/**
 * A Node and one id: the Node's own, or else `otherId`. Ids that a member had earlier are not claimed, so that one wrong
 * listing leaves nothing behind. `holder` is any object that lasts as long as the answer is likely to.
 */
export function claimsOf(holder: object, node: NodeRecord | undefined, otherId: string | undefined): readonly string[] {
  const id = node?.providerId || otherId;
  const known = knownClaims.get(node ?? holder);
  if (known && known.id === id) return known.claims;
  const claims = (node ? [nodeClaim(node)] : []).concat(id ? idClaim(id) : []);
  knownClaims.set(node ?? holder, { id, claims });
  return claims;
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

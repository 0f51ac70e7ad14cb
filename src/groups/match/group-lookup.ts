import { holdsClaims } from "../model/member.js";
import { KeyIndex } from "./key-index.js";
import { findMember, type MemberLookup } from "./member-lookup.js";
import type { NodeIdentity } from "../types.js";

const NOTHING: ReadonlySet<string> = new Set();

/** Finds the group of a node among all groups' lookups, at a cost that does not grow with them. */
export class GroupLookup {
  readonly #lookups = new Map<string, MemberLookup>();
  readonly #ids = new KeyIndex();
  readonly #nodeNames = new KeyIndex();
  readonly #goneIds = new KeyIndex();

  /** `keepsGone` is false where a Node outlasts its member, and then belongs to no group. */
  publish(groupId: string, lookup: MemberLookup, keepsGone: boolean): void {
    this.#lookups.set(groupId, lookup);
    this.#ids.publish(groupId, lookup.byId);
    this.#nodeNames.publish(groupId, lookup.byNodeName);
    this.#goneIds.publish(groupId, keepsGone ? lookup.goneIds : NOTHING);
  }

  remove(groupId: string): void {
    this.#lookups.delete(groupId);
    for (const index of [this.#ids, this.#nodeNames, this.#goneIds]) index.publish(groupId, NOTHING);
  }

  groupOf(node: NodeIdentity): string | undefined {
    const byId = this.#ids.holders(node.providerId);
    if (byId.length === 1) return byId[0];
    const isMemberOf = (groupId: string): boolean => {
      const lookup = this.#lookups.get(groupId);
      const found = lookup && findMember(lookup, node);
      return typeof found === "object" && (byId.length === 0 || holdsClaims(found.member));
    };
    const found = (byId.length > 0 ? byId : this.#nodeNames.holders(node.name)).find(isMemberOf);
    // The autoscaler's cache lists a removed instance for up to two minutes more.
    return found ?? byId[0] ?? this.#goneIds.holders(node.providerId)[0];
  }
}

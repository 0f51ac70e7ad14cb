import type { Member, Tombstone } from "../../state/group-record.js";
import { isForeign, isLeaving, placeholderId } from "../model/member.js";
import type { MatchedMember, MatchedGroup } from "./match-group.js";
import type { MatchRules } from "./rules.js";
import type { NodeIdentity } from "../types.js";
import type { Observations } from "../model/observations.js";

/** The ids and Node names by which the autoscaler may refer to a group's members, present and past. */
export interface MemberLookup {
  readonly byId: ReadonlyMap<string, MatchedMember>;
  readonly byNodeName: ReadonlyMap<string, MatchedMember>;
  readonly goneIds: ReadonlySet<string>;
  readonly goneNodeNames: ReadonlySet<string>;
}

// Making and hashing these strings afresh would be a sixth of a pass.
const placeholderIds = new WeakMap<Member, string>();
const goneKeys = new WeakMap<readonly Tombstone[], Pick<MemberLookup, "goneIds" | "goneNodeNames">>();

export function memberLookupOf({ record, members }: MatchedGroup, rules: MatchRules, seen: Observations): MemberLookup {
  const byId = new Map<string, MatchedMember>();
  const byNodeName = new Map<string, MatchedMember>();
  const enter = (entries: Map<string, MatchedMember>, key: string, matched: MatchedMember): void => {
    // Where a backend has reused an id, it now means the member that stays.
    if (!isLeaving(matched.member) || !entries.has(key)) entries.set(key, matched);
  };
  // An id that one member had earlier, and another has now, means the latter.
  for (const matched of members) {
    const { ids = [] } = matched.member;
    if (ids.length > 1) for (const id of ids) enter(byId, id, matched);
  }
  for (const matched of members) {
    const { member, machine } = matched;
    let placeholder = placeholderIds.get(member);
    if (placeholder === undefined) placeholderIds.set(member, (placeholder = placeholderId(seen, member.name)));
    enter(byId, placeholder, matched);
    const id = member.ids?.at(-1);
    if (id !== undefined) enter(byId, id, matched);
    if (isForeign(member) || !rules.answersForMachine(member, seen)) continue;
    const nodeName = member.node?.name ?? machine?.nodeName ?? member.machineName;
    if (nodeName !== undefined) enter(byNodeName, nodeName, matched);
  }
  const { tombstones } = record;
  const gone = goneKeys.get(tombstones) ?? {
    goneIds: new Set(tombstones.flatMap(({ name, ids = [] }) => [placeholderId(seen, name), ...ids])),
    goneNodeNames: new Set(tombstones.flatMap(({ node, machineName }) => node?.name ?? machineName ?? [])),
  };
  goneKeys.set(tombstones, gone);
  return { byId, byNodeName, ...gone };
}

/** The member that a node stands for: `gone` if it was one, `ambiguous` if its id and its name disagree. */
export function findMember(
  lookup: MemberLookup,
  { providerId, name }: NodeIdentity,
): MatchedMember | "gone" | "ambiguous" | undefined {
  const byId = lookup.byId.get(providerId);
  const byName = lookup.byNodeName.get(name);
  if (byId && byName) return byId === byName ? byId : isLeaving(byName.member) ? "gone" : "ambiguous";
  // The Node of a removed machine, whose id the backend has given to a new one.
  if (byId) return lookup.goneNodeNames.has(name) ? "gone" : byId;
  if (lookup.goneIds.has(providerId)) return "gone";
  // Once the member's Node is known, a node of that name with some other id is not it.
  if (byName) return providerId !== "" && byName.member.node && byName.member.ids ? undefined : byName;
  return lookup.goneNodeNames.has(name) ? "gone" : undefined;
}

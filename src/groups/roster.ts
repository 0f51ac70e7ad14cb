import { hasComeUp, isForeign, placeholderId } from "./member.js";
import type { Facts, Survey } from "./survey.js";
import type { NodeIdentity } from "./types.js";
import type { World } from "./world.js";

/** The ids and Node names by which the autoscaler may refer to a group's members, present and past. */
export interface Roster {
  readonly byId: ReadonlyMap<string, Facts>;
  readonly byNodeName: ReadonlyMap<string, Facts>;
  readonly goneIds: ReadonlySet<string>;
  readonly goneNodeNames: ReadonlySet<string>;
}

export function rosterOf({ record, rules, members }: Survey, world: World): Roster {
  const byId = new Map<string, Facts>();
  const byNodeName = new Map<string, Facts>();
  const enter = (entries: Map<string, Facts>, key: string, facts: Facts): void => {
    // Where a backend has reused an id, it now means the member that stays.
    if (!facts.member.deleting || !entries.has(key)) entries.set(key, facts);
  };
  for (const facts of members) {
    const { member, machine } = facts;
    enter(byId, placeholderId(world, member.name), facts);
    for (const id of member.ids ?? []) enter(byId, id, facts);
    // While a host boots, its Node belongs to no group.
    if (isForeign(member) || (rules.reusesMachines && !hasComeUp(member, world))) continue;
    const nodeName = member.node?.name ?? machine?.nodeName ?? member.machineName;
    if (nodeName !== undefined) enter(byNodeName, nodeName, facts);
  }
  return {
    byId,
    byNodeName,
    goneIds: new Set(record.tombstones.flatMap(({ name, ids = [] }) => [placeholderId(world, name), ...ids])),
    goneNodeNames: new Set(record.tombstones.flatMap(({ node, machineName }) => node?.name ?? machineName ?? [])),
  };
}

/** The member that a node stands for: `gone` if it was one, `ambiguous` if its id and its name disagree. */
export function place(roster: Roster, { providerId, name }: NodeIdentity): Facts | "gone" | "ambiguous" | undefined {
  const byId = roster.byId.get(providerId);
  const byName = roster.byNodeName.get(name);
  if (byId && byName) return byId === byName ? byId : byName.member.deleting ? "gone" : "ambiguous";
  // The Node of a removed machine, whose id the backend has given to a new one.
  if (byId) return roster.goneNodeNames.has(name) ? "gone" : byId;
  if (roster.goneIds.has(providerId)) return "gone";
  // Once the member's Node is known, a node of that name with some other id is not it.
  if (byName) return providerId !== "" && byName.member.node && byName.member.ids ? undefined : byName;
  return roster.goneNodeNames.has(name) ? "gone" : undefined;
}

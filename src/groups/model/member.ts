import { randomInt } from "node:crypto";
import type { NodeRecord } from "../../cluster/types.js";
import type { MachineError } from "../../drivers/contract.js";
import { namePrefixOf } from "../../drivers/runtime/driver-group.js";
import type { GroupRecord, Member, Removal, Tombstone } from "../../state/group-record.js";
import { hasDrainTaint } from "./node.js";
import type { Observations } from "./observations.js";
import { stampOf } from "./revision.js";
import { withChanges } from "./with-changes.js";

const LONGEST_DNS_LABEL = 63;
const RANDOM_PART_LENGTH = 8;
// No vowels, so that a name cannot spell a word.
const NAME_ALPHABET = "bcdfghjklmnpqrstvwxz0123456789";

export function countsTowardsTarget(member: Member): boolean {
  return !member.deleting;
}

/** Whether its Node and id are closed to others. One that is being deleted gives way to one that stays. */
export function holdsClaims(member: Member): boolean {
  return !member.deleting && !isForeign(member);
}

export function isLeaving(member: Member): boolean {
  return member.deleting === true;
}

/** Whether its name turned out to be someone else's. Nothing of that name is then used or deleted. */
export function isForeign(member: Member): boolean {
  return member.failure?.code === "conflict";
}

export function hasJoined(member: Member): boolean {
  return member.joinedAt !== undefined;
}

/** Whether its machine is known to have run. */
export function hasRun(member: Member): boolean {
  return member.ran === true || hasJoined(member);
}

/** Whether it has come as far as can be seen: joined or, with no cluster to ask, running. */
export function hasComeUp(member: Member, seen: Observations): boolean {
  return seen.nodes ? hasJoined(member) : hasRun(member);
}

/** Whether it was asked for, and may yet come up or fail. */
export function isComing(member: Member, seen: Observations): boolean {
  return !(isLeaving(member) || member.failure || member.adopted || hasComeUp(member, seen));
}

/** Whether the backend has yet to accept its create or power-on. */
export function awaitsStart(member: Member): boolean {
  return !(isLeaving(member) || member.failure || member.accepted || member.adopted || hasRun(member));
}

export function targetSizeOf(record: GroupRecord): number {
  return record.members.reduce((size, member) => (countsTowardsTarget(member) ? size + 1 : size), 0);
}

export function placeholderId({ owner, config }: Pick<Observations, "owner" | "config">, memberName: string): string {
  return `kubellows://${owner}/${config.id}/${memberName}`;
}

export function instanceIdOf(member: Member, seen: Observations): string {
  return member.ids?.at(-1) ?? placeholderId(seen, member.name);
}

/** The autoscaler makes a metric label of the code, so a driver's own code goes into the message. */
export function failureOf({ code, message }: MachineError): MachineError {
  return code === "out-of-capacity" ? { code, message } : { code: "machine-failed", message: `${code}: ${message}` };
}

/** Members with names that no member, tombstone or listed machine has. */
export function newMembers(count: number, record: GroupRecord, seen: Observations): Member[] {
  const prefix = namePrefixOf(seen.owner, seen.config.id);
  const length = Math.min(RANDOM_PART_LENGTH, LONGEST_DNS_LABEL - prefix.length);
  const taken = new Set([...record.members, ...record.tombstones].map(({ name }) => name));
  const stamp = stampOf(seen.config);
  const members: Member[] = [];
  while (members.length < count) {
    const name = prefix + randomPart(length);
    if (taken.has(name) || seen.listing?.byName.has(name)) continue;
    taken.add(name);
    members.push({ name, requestedAt: seen.now, revision: seen.config.legacyRevision, stamp });
  }
  return members;
}

function randomPart(length: number): string {
  let part = "";
  while (part.length < length) part += NAME_ALPHABET.charAt(randomInt(NAME_ALPHABET.length));
  return part;
}

/** The member as one that is to be deleted, with what the gate needs to tell whether that still holds. */
export function withRemoval(
  member: Member,
  node: NodeRecord | undefined,
  removal: Removal,
  seen: Observations,
): Member {
  const noted = {
    bootId: node?.bootId || undefined,
    tainted: (node && hasDrainTaint(node)) || undefined,
    unlisted: seen.absences.has(member.machineName ?? "") || undefined,
    ...removal,
  };
  return withChanges(member, { deleting: true, removal: noted });
}

export function tombstoneOf({ name, machineName, ids, node, holdsToken, address }: Member, now: number): Tombstone {
  return { name, machineName, ids, node, holdsToken, address, goneAt: now };
}

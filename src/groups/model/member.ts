import { randomInt } from "node:crypto";
import type { MachineError } from "../../drivers/contract.js";
import { namePrefixOf } from "../../drivers/runtime/driver-group.js";
import type { GroupRecord, Member, Tombstone } from "../../state/group-record.js";
import type { Observations } from "./observations.js";

const LONGEST_DNS_LABEL = 63;
const RANDOM_PART_LENGTH = 8;
// No vowels, so that a name cannot spell a word.
const NAME_ALPHABET = "bcdfghjklmnpqrstvwxz0123456789";

export function placeholderId({ owner, config }: Pick<Observations, "owner" | "config">, memberName: string): string {
  return `kubellows://${owner}/${config.id}/${memberName}`;
}

export function instanceIdOf(member: Member, seen: Observations): string {
  return member.ids?.at(-1) ?? placeholderId(seen, member.name);
}

export function targetSizeOf(record: GroupRecord): number {
  return record.members.reduce((size, member) => (member.deleting ? size : size + 1), 0);
}

/** Whether its name turned out to be someone else's. Nothing of that name is then used or deleted. */
export function isForeign(member: Member): boolean {
  return member.failure?.code === "conflict";
}

/** Whether it has come as far as can be seen: joined or, with no cluster to ask, running. */
export function hasComeUp(member: Member, seen: Observations): boolean {
  return seen.nodes ? member.joinedAt !== undefined : member.ran === true || member.joinedAt !== undefined;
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
  const members: Member[] = [];
  while (members.length < count) {
    const name = prefix + randomPart(length);
    if (taken.has(name) || seen.listing?.byName.has(name)) continue;
    taken.add(name);
    members.push({ name, requestedAt: seen.now, revision: seen.config.revision });
  }
  return members;
}

function randomPart(length: number): string {
  let part = "";
  while (part.length < length) part += NAME_ALPHABET.charAt(randomInt(NAME_ALPHABET.length));
  return part;
}

export function tombstoneOf({ name, machineName, ids, node, holdsToken }: Member, seen: Observations): Tombstone {
  return { name, machineName, ids, node, holdsToken, goneAt: seen.now };
}

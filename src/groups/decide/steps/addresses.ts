import type { AddressPool } from "../../../config/types.js";
import { namePrefixOf } from "../../../drivers/runtime/driver-group.js";
import type { GroupRecord, Member } from "../../../state/group-record.js";
import type { MatchedGroup } from "../../match/match-group.js";
import { awaitsStart } from "../../model/member.js";
import { isReady } from "../../model/node.js";
import { listingIsComplete, nodesMayReturn, type Observations } from "../../model/observations.js";
import { withChanges } from "../../model/with-changes.js";
import { mapMembers, oncePerPass, type Step } from "../step.js";

// Beyond this many, the longest free are forgotten, and so count as never used.
const FREED_ADDRESSES_KEPT = 4096;

/** Gives each new member a static address that nothing else has. */
export const addresses: Step = {
  learn(group, { config }) {
    const pool = config.addresses;
    if (!pool) return group.record;
    const others = new Set(group.strays.flatMap(({ machine }) => addressesIn(pool, machine)));
    return mapMembers(group, ({ member, machine, node }) => {
      // In a record from a backup, its address may have gone to another machine since.
      if (!machine && awaitsStart(member) && others.has(member.address ?? ""))
        return withChanges(member, { address: undefined });
      if (member.address !== undefined || !machine) return member;
      return withChanges(member, { address: addressesIn(pool, machine)[0] ?? (node && addressesIn(pool, node)[0]) });
    });
  },

  update(group, seen) {
    const pool = seen.config.addresses;
    const { record } = group;
    if (!pool || !record.members.some((member) => needsAddress(member, seen)) || obstacleToAddresses(group, seen))
      return record;
    const free = freeAddresses(pool, usedAddresses(group, seen), record.freedAddresses ?? []);
    const given = new Set<string | undefined>();
    const next = mapMembers(group, ({ member }) => {
      const address = needsAddress(member, seen) ? free.next().value : undefined;
      given.add(address);
      return address === undefined ? member : withChanges(member, { address });
    });
    return next === record
      ? record
      : { ...next, freedAddresses: record.freedAddresses?.filter((ip) => !given.has(ip)) };
  },

  expectsChange: (group, seen) =>
    !listingIsComplete(seen) && group.record.members.some((member) => needsAddress(member, seen)),
};

export function withFreedAddresses(record: GroupRecord, freed: readonly string[]): GroupRecord {
  if (freed.length === 0) return record;
  const latest = new Set(freed);
  const earlier = (record.freedAddresses ?? []).filter((ip) => !latest.has(ip));
  return { ...record, freedAddresses: [...earlier, ...latest].slice(-FREED_ADDRESSES_KEPT) };
}

/** How many more members could be given an address. It is negative if some that wait for one cannot. */
export function spareAddresses(group: MatchedGroup, seen: Observations): number {
  const pool = seen.config.addresses;
  if (!pool) return Infinity;
  return (
    pool.size -
    usedAddresses(group, seen).size -
    group.record.members.filter((member) => needsAddress(member, seen)).length
  );
}

/** Why it is not known which addresses are in use. */
export function obstacleToAddresses({ strays }: MatchedGroup, seen: Observations): string | undefined {
  if (!listingIsComplete(seen)) return "the group's machines have yet to be listed";
  if (nodesMayReturn(seen) && !seen.nodesWereListed) return "the cluster's Nodes have yet to be listed";
  const prefix = namePrefixOf(seen.owner, seen.config.id);
  const mute = strays.find(({ machine, node }) => machine.name.startsWith(prefix) && !machine.addresses && !node);
  return mute && `neither the driver nor a Node says which address the unmatched machine ${mute.machine.name} has`;
}

export function needsAddress(member: Member, { config, attempts }: Observations): boolean {
  if (!config.addresses || !awaitsStart(member)) return false;
  if (member.address === undefined) return !attempts.isBusy(member.name);
  return (
    attempts.isUntried(member.name) &&
    !attempts.isBusy(member.name) &&
    addressesIn(config.addresses, member).length === 0
  );
}

const usedAddresses = oncePerPass(({ record }, { config, listing, nodes }): ReadonlySet<string> => {
  const pool = config.addresses;
  if (!pool) return new Set();
  const holders = [...record.members, ...record.tombstones, ...(listing?.machines ?? [])];
  const used = new Set(holders.flatMap((holder) => addressesIn(pool, holder)));
  const freed = new Set(record.freedAddresses);
  for (const node of nodes?.all() ?? []) {
    // A Node that stays after its machine was deleted must not keep the address for ever.
    for (const ip of addressesIn(pool, node)) if (isReady(node) || !freed.has(ip)) used.add(ip);
  }
  return used;
});

/** First those that were never used, then those that were given back, in that order. */
function* freeAddresses(
  pool: AddressPool,
  used: ReadonlySet<string>,
  freed: readonly string[],
): Generator<string, undefined> {
  const later = new Set(freed);
  for (const ip of pool.all()) if (!used.has(ip) && !later.has(ip)) yield ip;
  for (const ip of later) if (!used.has(ip) && pool.find(ip) !== undefined) yield ip;
}

interface Holder {
  readonly address?: string;
  readonly addresses?: readonly string[];
}

// Parsing every address in every pass would be most of a pass.
const parsed = new WeakMap<Holder, { readonly pool: AddressPool; readonly found: readonly string[] }>();

function addressesIn(pool: AddressPool, holder: Holder): readonly string[] {
  const known = parsed.get(holder);
  if (known?.pool === pool) return known.found;
  const found = (holder.addresses ?? (holder.address === undefined ? [] : [holder.address])).flatMap(
    (ip) => pool.find(ip) ?? [],
  );
  parsed.set(holder, { pool, found });
  return found;
}

import type { Machine } from "../../drivers/contract.js";
import type { Listing } from "../../drivers/listing.js";

/** A listing, indexed, with what only a comparison with the one before can tell. */
export interface TimedListing extends Listing {
  /** When the backend was called. It tells nothing of what happened after this. */
  readonly startedAt: number;
  /** A clock that runs only between one listing's answer and the request for the next, so that no wait counts on it. */
  readonly watchedMs: number;
  readonly byName: ReadonlyMap<string, readonly Machine[]>;
  readonly providerIds: ReadonlySet<string | undefined>;
  readonly nodeNames: ReadonlySet<string>;
  /** How many machines have each system UUID, in lower case. */
  readonly uuidCounts: ReadonlyMap<string, number>;
  /** The machines whose provider id differs from the one in the listing before. One of the two is wrong. */
  readonly changedIds: ReadonlySet<string>;
  /** When each machine that has been seen starting was first seen so. */
  readonly startingAt: ReadonlyMap<string, number>;
  /** For each machine that an earlier listing lacked, when the last such listing began. */
  readonly absentAt: ReadonlyMap<string, number>;
  /** The `watchedMs` at which `desiredSize` took its present value. */
  readonly sizeSince: number;
}

export function timedListing(
  listing: Listing,
  startedAt: number,
  watchedMs = 0,
  previous?: TimedListing,
): TimedListing {
  const byName = new Map<string, Machine[]>();
  const changedIds = new Set<string>();
  const startingAt = new Map<string, number>();
  const absentAt = new Map<string, number>();
  const uuidCounts = new Map<string, number>();
  for (const machine of listing.machines) {
    const { name, providerId, state } = machine;
    const uuid = machine.systemUuid?.toLowerCase();
    if (uuid) uuidCounts.set(uuid, (uuidCounts.get(uuid) ?? 0) + 1);
    const copies = byName.get(name);
    if (copies) {
      copies.push(machine);
      continue;
    }
    byName.set(name, [machine]);
    const formerId = previous?.byName.get(name)?.[0]?.providerId;
    if (formerId !== undefined && formerId !== providerId) changedIds.add(name);
    const since = previous?.startingAt.get(name) ?? (state === "starting" ? startedAt : undefined);
    if (since !== undefined) startingAt.set(name, since);
    const lackedAt = previous?.byName.has(name) ? previous.absentAt.get(name) : previous?.startedAt;
    if (lackedAt !== undefined) absentAt.set(name, lackedAt);
  }
  return {
    ...listing,
    startedAt,
    watchedMs,
    byName,
    providerIds: new Set(listing.machines.map(({ providerId }) => providerId)),
    nodeNames: new Set(listing.machines.map(({ name, nodeName }) => nodeName ?? name)),
    uuidCounts,
    changedIds,
    startingAt,
    absentAt,
    sizeSince: previous && previous.desiredSize === listing.desiredSize ? previous.sizeSince : watchedMs,
  };
}

/** The forms of the machine's system UUID, unless another listed machine has it too. */
export function ownUuidsOf({ systemUuid }: Machine, { uuidCounts }: TimedListing): readonly string[] {
  const forms = systemUuid ? formsOfUuid(systemUuid) : [];
  return forms.reduce((count, form) => count + (uuidCounts.get(form) ?? 0), 0) === 1 ? forms : [];
}

const LEADING_FIELDS = /^(..)(..)(..)(..)-(..)(..)-(..)(..)(?=-)/;

/** Firmware and kernels disagree on the byte order of a UUID's first three fields, so either form may be reported. */
export function formsOfUuid(uuid: string): readonly string[] {
  const lower = uuid.toLowerCase();
  const swapped = lower.replace(LEADING_FIELDS, "$4$3$2$1-$6$5-$8$7");
  return swapped === lower ? [lower] : [lower, swapped].sort();
}

import type { NodeIndex } from "../../cluster/types.js";
import type { GroupConfig } from "../../config/types.js";
import type { Machine } from "../../drivers/contract.js";
import type { Listing } from "../../drivers/listing.js";
import type { AttemptLog } from "./attempts.js";

export interface TimedListing extends Listing {
  /** It tells nothing of what happened after this. */
  readonly startedAt: number;
  readonly byName: ReadonlyMap<string, readonly Machine[]>;
  readonly providerIds: ReadonlySet<string | undefined>;
}

/** An unbroken run of listings that lacked a member's machine. */
export interface Absence {
  readonly since: number;
  readonly listings: number;
}

/** All that a decision may depend on, besides the group's record. None of it is stored. */
export interface Observations {
  readonly now: number;
  readonly owner: string;
  readonly config: GroupConfig;
  readonly listLagMs: number;
  /** When this process took the group over. Any call from before then has an unknown outcome. */
  readonly loadedAt: number;
  /** The last listing that succeeded. */
  readonly listing?: TimedListing;
  /** Listings that have failed since. */
  readonly listingFailures: number;
  readonly listingError?: string;
  readonly absences: ReadonlyMap<string, Absence>;
  readonly attempts: AttemptLog;
  /** Absent when no cluster is configured. */
  readonly nodes?: NodeIndex;
  /** The group is not raised to its minimum before this. */
  readonly holdNotBefore: number;
  /** When the resize that is pending was first asked for. */
  readonly resizeAskedAt: number;
  /** Another group that holds this claim, if there is one. */
  otherClaimant(claim: string): string | undefined;
}

export function timedListing(listing: Listing, startedAt: number): TimedListing {
  const byName = new Map<string, Machine[]>();
  for (const machine of listing.machines) byName.set(machine.name, [...(byName.get(machine.name) ?? []), machine]);
  return { ...listing, startedAt, byName, providerIds: new Set(listing.machines.map(({ providerId }) => providerId)) };
}

/** The listing, unless the latest attempt to list failed. */
export function currentListing(seen: Observations): TimedListing | undefined {
  return seen.listingFailures === 0 ? seen.listing : undefined;
}

/** Whether the current listing would show the effect of a call that ended at that time. */
export function listedSince(seen: Observations, callEndedAt: number): boolean {
  const listing = currentListing(seen);
  return listing !== undefined && listing.startedAt > callEndedAt + seen.listLagMs;
}

/** Whether "it has no Node" can be believed. */
export function nodesAreFresh(seen: Observations): boolean {
  return seen.nodes?.health.state === "fresh";
}

/** Whether there is a cluster whose word cannot be had. Nothing is timed out or cleaned up meanwhile. */
export function nodesAreStale(seen: Observations): boolean {
  return seen.nodes !== undefined && !nodesAreFresh(seen);
}

import type { NodeIndex, NodeRecord, PodIndex } from "../../cluster/types.js";
import type { GroupConfig } from "../../config/types.js";
import type { DriverIdentity } from "../../drivers/runtime/driver-config.js";
import type { AttemptLog } from "./attempts.js";
import type { TimedListing } from "./timed-listing.js";

/** An unbroken run of listings that lacked a machine. */
export interface Absence {
  /** The `watchedMs` of the first. */
  readonly since: number;
  readonly listings: number;
}

/**
 * All that a decision may depend on, besides the group's record. None of it is stored. A decision is synchronous, so
 * the indexes in here stand still while it reads them. Every time but `wallTime` is on the monotonic clock.
 */
export interface Observations {
  readonly now: number;
  readonly wallTime: number;
  /** How far the wall clock has been stepped since the process began. Add it to a time to show or store that. */
  readonly wallOffset: number;
  readonly owner: string;
  readonly config: GroupConfig;
  readonly driver: {
    readonly identity: DriverIdentity;
    readonly listLagMs: number;
    readonly timeoutMs: number;
    readonly canRestart: boolean;
  };
  /** Of all the drivers in the configuration. */
  readonly driverNames: readonly string[];
  /** Whether a reload has changed the group or its driver since the last pass. */
  readonly wasReconfigured?: boolean;
  /** When this process took the group over. Any call from before then has an unknown outcome. */
  readonly loadedAt: number;
  /** The last listing that succeeded. */
  readonly listing?: TimedListing;
  /** Set if a later one has failed or is overdue. It `lasts` once that has gone on for a while. */
  readonly listingFault?: { readonly message: string; readonly lasts: boolean };
  /** By machine name. */
  readonly absences: ReadonlyMap<string, Absence>;
  readonly attempts: AttemptLog;
  /** Absent when no cluster is configured. */
  readonly nodes?: NodeIndex;
  /** Whether the Nodes have been listed at all, however long ago. */
  readonly nodesWereListed: boolean;
  /** Absent unless pods are watched. */
  readonly pods?: PodIndex;
  /** When the Node watch last became fresh, after a time in which it was not. */
  readonly nodesBackAt: number;
  readonly podsBackAt: number;
  /** The group is not raised to its minimum before this. */
  readonly refillNotBefore: number;
  /** When the resize that is pending was first asked for. */
  readonly resizeAskedAt: number;
  /** A call that is still needed, and has failed several times, hangs or is held up by the gate. */
  readonly stuckCall?: string;
  /** Why the last save failed. */
  readonly saveError?: string;
  /** How much of its room in the store the record takes. At 1 or more it is saved without what can be learnt again. */
  readonly fullness: number;
  /** Another group that holds this claim, if there is one. */
  otherClaimant(claim: string): string | undefined;
  /** When this process first saw the Node. */
  firstSeenAt(node: NodeRecord): number;
  /** The latest time at which the Node can have registered, if the API server's clock agrees with ours. */
  registeredAt(node: NodeRecord): number;
}

/** The listing, unless a later one has failed or is overdue. */
export function currentListing(seen: Observations): TimedListing | undefined {
  return seen.listingFault ? undefined : seen.listing;
}

/** Whether the current listing would show the effect of a call that ended at that time. */
export function listedSince(seen: Observations, callEndedAt: number): boolean {
  const listing = currentListing(seen);
  return listing !== undefined && listing.startedAt > callEndedAt + seen.driver.listLagMs;
}

/** Whether the current listing would show a machine that was created just before this process took over. */
export function listingIsComplete(seen: Observations): boolean {
  return seen.driver.listLagMs === 0 ? currentListing(seen) !== undefined : listedSince(seen, seen.loadedAt);
}

const LISTINGS_TO_VANISH = 3;

/** Whether enough listings, over `vanishGrace`, have lacked that machine. */
export function isLongAbsent(machineName: string, seen: Observations): boolean {
  const absence = seen.absences.get(machineName);
  const listing = currentListing(seen);
  if (!absence || !listing || absence.listings < LISTINGS_TO_VANISH) return false;
  return listing.watchedMs - absence.since >= seen.config.vanishGraceMs;
}

/** Whether "it has no Node" can be believed. */
export function nodesAreFresh(seen: Observations): boolean {
  return seen.nodes?.health.state === "fresh";
}

/** Whether there is a cluster whose word cannot be had. Nothing is timed out or cleaned up meanwhile. */
export function nodesAreStale(seen: Observations): boolean {
  return seen.nodes !== undefined && !nodesAreFresh(seen);
}

/** The same, but only if waiting can help: a right that is missing does not come by itself. */
export function nodesMayReturn(seen: Observations): boolean {
  return nodesAreStale(seen) && seen.nodes?.health.state !== "forbidden";
}

// When an API server is back, kubelets and controllers have to catch up. A controller manager has been seen to take 85 s.
const CATCH_UP_MS = 3 * 60_000;

/** When that much time is up. It is not in the first moments after a watch came back at `backAt`. */
export function timeIsUpAt(since: number, limitMs: number, backAt: number): number {
  return Math.max(since + limitMs, backAt + Math.min(limitMs, CATCH_UP_MS));
}

import type { NodeRecord } from "../../cluster/types.js";
import type { Machine } from "../../drivers/contract.js";
import type { GroupRecord, Member, Tombstone } from "../../state/group-record.js";
import { withChanges } from "../model/with-changes.js";
import { definiteFailureOf } from "../model/attempts.js";
import { machineClaim, nodeClaim } from "../match/claims.js";
import type { KindRules } from "./kinds/rules.js";
import { isForeign, tombstoneOf } from "../model/member.js";
import type { MatchedMember, MatchedGroup } from "../match/match-group.js";
import {
  currentListing,
  nodesAreStale,
  type Absence,
  type TimedListing,
  type Observations,
} from "../model/observations.js";

const LISTINGS_TO_VANISH = 3;

/** Carries each member's run of absences over a new listing. */
export function countAbsences(
  before: ReadonlyMap<string, Absence>,
  record: GroupRecord,
  rules: KindRules,
  listing: TimedListing,
): Map<string, Absence> {
  const absences = new Map<string, Absence>();
  for (const { name, machineName, machineState, ran, joinedAt, adopted } of record.members) {
    // A machine that has never been there is late, not missing. A host is listed before it is switched on.
    const wasThere = ran || adopted || joinedAt !== undefined || (machineState && !rules.reusesMachines);
    if (machineName === undefined || !wasThere || !rules.isAbsent(listing.byName.get(machineName)?.[0])) continue;
    const { since, listings } = before.get(name) ?? { since: listing.startedAt, listings: 0 };
    absences.set(name, { since, listings: listings + 1 });
  }
  return absences;
}

/** What to keep of the member if it is gone, or undefined while it stays. */
export function departureOf(
  member: Member,
  matched: MatchedMember,
  rules: KindRules,
  vanishGraceMs: number,
  seen: Observations,
): Tombstone | undefined {
  if (seen.attempts.isBusy(member.name)) return undefined;
  // It names no machine, id or Node, so nothing is done to any.
  const handsOff: Tombstone = { name: member.name, holdsToken: member.holdsToken, goneAt: seen.now };
  if (matched.machine?.disabled) return handsOff;
  if (!member.deleting)
    return hasVanished(member, matched, vanishGraceMs, seen) ? tombstoneOf(member, seen) : undefined;
  // A placeholder goes when the backend's desired size no longer counts it.
  if (member.machineName === undefined) return undefined;
  if (isForeign(member) || seen.attempts.isUntried(member.name)) return handsOff;

  if (definiteFailureOf(seen.attempts.last("stop", member.name))?.code === "conflict")
    return withChanges(handsOff, { ids: member.ids });
  if (!isRemoved(matched, rules, seen)) return undefined;
  // A Node that registered while the watch was stale can be found, and so cleaned up, only through its member.
  if (!member.node && seen.config.deleteNodes && nodesAreStale(seen)) return undefined;
  return withChanges(tombstoneOf(member, seen), { sweeps: rules.sweepsAfter(member) || undefined });
}

/** Whether its delete has succeeded, and a later listing bears that out. */
export function isRemoved({ member, machine }: MatchedMember, rules: KindRules, seen: Observations): boolean {
  const stop = seen.attempts.last("stop", member.name);
  if (stop?.result.status !== "ok" || (currentListing(seen)?.startedAt ?? 0) <= stop.endedAt) return false;
  // A broken host may never be listed as stopped. It is not picked again until it is.
  return rules.isAbsent(machine) || (rules.reusesMachines && machine?.state === "failed");
}

/** No delete follows: if the listings were wrong, that would destroy a machine that nobody named. */
function hasVanished(member: Member, { candidate }: MatchedMember, graceMs: number, seen: Observations): boolean {
  const absence = seen.absences.get(member.name);
  const listing = currentListing(seen);
  if (!absence || !listing || member.failure || nodesAreStale(seen) || candidate?.ready === "True") return false;
  return absence.listings >= LISTINGS_TO_VANISH && listing.startedAt - absence.since >= graceMs;
}

function machineOf({ machineName }: Tombstone, seen: Observations): Machine | undefined {
  return machineName === undefined ? undefined : seen.listing?.byName.get(machineName)?.[0];
}

/** The machine that turned up after its member was removed. */
export function lateMachineOf(tombstone: Tombstone, rules: KindRules, seen: Observations): Machine | undefined {
  const machine = tombstone.sweeps ? machineOf(tombstone, seen) : undefined;
  if (!machine || rules.isAbsent(machine) || machine.disabled || machine.state === "unknown") return undefined;
  return seen.otherClaimant(machineClaim(machine.name)) === undefined ? machine : undefined;
}

/** The Node that a machine which is gone has left behind. */
export function leftoverNodeOf(
  tombstone: Tombstone,
  { rules, claims }: MatchedGroup,
  seen: Observations,
): NodeRecord | undefined {
  const { nodes, config } = seen;
  const machine = machineOf(tombstone, seen);
  if (!nodes || !config.deleteNodes || !rules.isAbsent(machine) || machine?.disabled) return undefined;
  // A name that we made up is no one else's, so that also covers a Node that registered at the last moment.
  const hasOwnName = !tombstone.node && tombstone.sweeps === true && !rules.reusesMachines;
  const node = nodes.byName(tombstone.node?.name ?? tombstone.name);
  if (!node || !(node.uid === tombstone.node?.uid || (hasOwnName && node.name === tombstone.name))) return undefined;
  return claims.has(nodeClaim(node)) || seen.otherClaimant(nodeClaim(node)) !== undefined ? undefined : node;
}

/** The tombstone as it now stands, or undefined once it has expired with nothing left to do. */
export function observeTombstone(tombstone: Tombstone, group: MatchedGroup, seen: Observations): Tombstone | undefined {
  const isRevoked = seen.attempts.last("revokeToken", tombstone.name)?.result.status === "ok";
  const current = isRevoked || !seen.nodes ? withChanges(tombstone, { holdsToken: undefined }) : tombstone;
  const hasExpired = (currentListing(seen)?.startedAt ?? 0) >= tombstone.goneAt + seen.config.tombstoneTtlMs;
  if (!hasExpired || nodesAreStale(seen) || current.holdsToken || seen.attempts.isBusy(tombstone.name)) return current;
  return lateMachineOf(current, group.rules, seen) || leftoverNodeOf(current, group, seen) ? current : undefined;
}

import type { NodeRecord } from "../cluster/types.js";
import type { Machine } from "../drivers/contract.js";
import type { GroupRecord, Member, Tombstone } from "../state/group-record.js";
import { amend } from "./amend.js";
import { definiteFailureOf } from "./attempts.js";
import { machineClaim, nodeClaim } from "./claims.js";
import type { KindRules } from "./kinds/rules.js";
import { isForeign, tombstoneOf } from "./member.js";
import type { Facts, Survey } from "./survey.js";
import { currentListing, nodesAreStale, type Absence, type TimedListing, type World } from "./world.js";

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
  facts: Facts,
  rules: KindRules,
  vanishGraceMs: number,
  world: World,
): Tombstone | undefined {
  if (world.attempts.isBusy(member.name)) return undefined;
  // It names no machine, id or Node, so nothing is done to any.
  const handsOff: Tombstone = { name: member.name, holdsToken: member.holdsToken, goneAt: world.now };
  if (facts.machine?.disabled) return handsOff;
  if (!member.deleting)
    return hasVanished(member, facts, vanishGraceMs, world) ? tombstoneOf(member, world) : undefined;
  // A placeholder goes when the backend's desired size no longer counts it.
  if (member.machineName === undefined) return undefined;
  if (isForeign(member) || world.attempts.isUntried(member.name)) return handsOff;

  if (definiteFailureOf(world.attempts.last("stop", member.name))?.code === "conflict")
    return amend(handsOff, { ids: member.ids });
  if (!isRemoved(facts, rules, world)) return undefined;
  // A Node that registered while the watch was stale can be found, and so cleaned up, only through its member.
  if (!member.node && world.config.deleteNodes && nodesAreStale(world)) return undefined;
  return amend(tombstoneOf(member, world), { sweeps: rules.sweepsAfter(member) || undefined });
}

/** Whether its delete has succeeded, and a later listing bears that out. */
export function isRemoved({ member, machine }: Facts, rules: KindRules, world: World): boolean {
  const stop = world.attempts.last("stop", member.name);
  if (stop?.result.status !== "ok" || (currentListing(world)?.startedAt ?? 0) <= stop.endedAt) return false;
  // A broken host may never be listed as stopped. It is not picked again until it is.
  return rules.isAbsent(machine) || (rules.reusesMachines && machine?.state === "failed");
}

/** No delete follows: if the listings were wrong, that would destroy a machine that nobody named. */
function hasVanished(member: Member, { candidate }: Facts, graceMs: number, world: World): boolean {
  const absence = world.absences.get(member.name);
  const listing = currentListing(world);
  if (!absence || !listing || member.failure || nodesAreStale(world) || candidate?.ready === "True") return false;
  return absence.listings >= LISTINGS_TO_VANISH && listing.startedAt - absence.since >= graceMs;
}

function machineOf({ machineName }: Tombstone, world: World): Machine | undefined {
  return machineName === undefined ? undefined : world.listing?.byName.get(machineName)?.[0];
}

/** The machine that turned up after its member was removed. */
export function lateMachineOf(tombstone: Tombstone, rules: KindRules, world: World): Machine | undefined {
  const machine = tombstone.sweeps ? machineOf(tombstone, world) : undefined;
  if (!machine || rules.isAbsent(machine) || machine.disabled || machine.state === "unknown") return undefined;
  return world.otherClaimant(machineClaim(machine.name)) === undefined ? machine : undefined;
}

/** The Node that a machine which is gone has left behind. */
export function leftoverNodeOf(tombstone: Tombstone, { rules, claims }: Survey, world: World): NodeRecord | undefined {
  const { nodes, config } = world;
  const machine = machineOf(tombstone, world);
  if (!nodes || !config.deleteNodes || !rules.isAbsent(machine) || machine?.disabled) return undefined;
  // A name that we made up is no one else's, so that also covers a Node that registered at the last moment.
  const hasOwnName = !tombstone.node && tombstone.sweeps === true && !rules.reusesMachines;
  const node = nodes.byName(tombstone.node?.name ?? tombstone.name);
  if (!node || !(node.uid === tombstone.node?.uid || (hasOwnName && node.name === tombstone.name))) return undefined;
  return claims.has(nodeClaim(node)) || world.otherClaimant(nodeClaim(node)) !== undefined ? undefined : node;
}

/** The tombstone as it now stands, or undefined once it has expired with nothing left to do. */
export function observeTombstone(tombstone: Tombstone, survey: Survey, world: World): Tombstone | undefined {
  const isRevoked = world.attempts.last("revokeToken", tombstone.name)?.result.status === "ok";
  const current = isRevoked || !world.nodes ? amend(tombstone, { holdsToken: undefined }) : tombstone;
  const hasExpired = (currentListing(world)?.startedAt ?? 0) >= tombstone.goneAt + world.config.tombstoneTtlMs;
  if (!hasExpired || nodesAreStale(world) || current.holdsToken || world.attempts.isBusy(tombstone.name))
    return current;
  return lateMachineOf(current, survey.rules, world) || leftoverNodeOf(current, survey, world) ? current : undefined;
}

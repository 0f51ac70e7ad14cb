import type { MatchedGroup } from "../match/match-group.js";
import { targetSizeOf } from "../model/member.js";
import type { Observations } from "../model/observations.js";
import { extraMembersOf } from "../model/retirement.js";
import type { Obstacle } from "../types.js";
import { plural } from "../../support/text.js";
import { rulesOf } from "./kinds/index.js";
import { oncePerPass } from "./step.js";
import { spareAddresses } from "./steps/addresses.js";
import { unmatchedOf } from "./steps/adopt.js";

// Members learn ids and Nodes as they come up, so the record needs room to spare when they are added.
const FULLNESS_TO_REFUSE_AT = 0.9;

export interface Limits {
  readonly target: number;
  /** What counts against the configured limits: unmatched machines too, and as if no replacement were under way. */
  readonly size: number;
  /** The configured minimum, or the largest of the schedules in force. */
  readonly minimum: number;
  /** How many members there are hosts, addresses and room in the store for. */
  readonly room: number;
  /** What bounds `room`. */
  readonly shortage: Obstacle;
}

export const limitsOf = oncePerPass((group, seen): Limits => {
  const { config } = seen;
  const rules = rulesOf(group);
  const target = targetSizeOf(group.record);
  const unmatched = unmatchedOf(group, seen).filter(({ machine }) => rules.takesRoom(machine)).length;
  const scheduled = config.schedules
    .filter((schedule) => schedule.includes(seen.wallTime))
    .map(({ minSize }) => minSize);
  const hosts = rules.room(group, seen);
  const addresses = Math.max(spareAddresses(group, seen), 0);
  const bounds = [
    { room: hosts, reason: "NoHosts", message: `has ${plural(hosts, "usable host")} left` },
    {
      room: addresses,
      reason: "NoAddresses",
      message: `has ${addresses} free ${addresses === 1 ? "address" : "addresses"} left${heldBackNote(group)}`,
    },
    { room: roomInStore(group, seen), reason: "StateFull", message: "is near the size limit of its stored state" },
  ];
  const { room, ...shortage } = bounds.reduce((least, bound) => (bound.room < least.room ? bound : least));
  return {
    target,
    size: target + unmatched - extraMembersOf(group),
    minimum: Math.max(config.minSize, ...scheduled),
    room,
    shortage,
  };
});

function heldBackNote({ record }: MatchedGroup): string {
  const count = record.tombstones.filter(({ address }) => address !== undefined).length;
  return count === 0 ? "" : ` (${count} held back after a removal, for tombstoneTtl)`;
}

function roomInStore({ record }: MatchedGroup, { fullness }: Observations): number {
  // A small record is mostly overhead, and says little of what a member costs.
  if (fullness < 0.1) return Infinity;
  const entries = record.members.length + record.tombstones.length;
  return Math.max(Math.floor(entries * (FULLNESS_TO_REFUSE_AT / fullness - 1)), 0);
}

/** Why the group cannot grow by that many. */
export function obstacleToGrowth(delta: number, group: MatchedGroup, seen: Observations): Obstacle | undefined {
  const { id, maxSize, paused } = seen.config;
  const { target, size, room, shortage } = limitsOf(group, seen);
  const outcome = delta === 1 ? "cannot grow" : `cannot grow by ${delta}`;
  if (paused) return { reason: "Paused", message: `group ${id} is paused` };
  if (size + delta > maxSize) {
    const others = size > target ? ", counting machines that are unmatched or being replaced" : "";
    const message = `group ${id} has ${size} of maxSize ${maxSize}${others}, and ${outcome}`;
    return { reason: size > maxSize ? "AboveMaxSize" : "AtMaxSize", message };
  }
  if (seen.listingFault?.lasts) {
    return { reason: "DriverFailing", message: `the driver of group ${id} is failing: ${seen.listingFault.message}` };
  }
  return delta > room
    ? { reason: shortage.reason, message: `group ${id} ${shortage.message}, and ${outcome}` }
    : undefined;
}

import type { GroupRecord, Member } from "../../state/group-record.js";
import { newMembers } from "../model/member.js";
import type { Stray, MatchedGroup } from "../match/match-group.js";
import { currentListing, listedSince, type Observations } from "../model/observations.js";

/** The listed machines that belong to no member, though they are there and are not on their way out. */
export function unmatchedOf({ record, rules, strays }: MatchedGroup): Stray[] {
  if (strays.length === 0) return [];
  const swept = new Set(record.tombstones.filter(({ sweeps }) => sweeps).map(({ machineName }) => machineName));
  return strays.filter(({ machine }) => !rules.isAbsent(machine) && !machine.disabled && !swept.has(machine.name));
}

/** Why the machine is not adopted, or undefined if it can be. */
export function obstacleTo(
  { machine, copies, node, contested }: Stray,
  group: MatchedGroup,
  seen: Observations,
): string | undefined {
  const { record, rules } = group;
  if (copies > 1) return `${copies} machines have this name`;
  if (contested !== undefined) return `${contested} is claimed twice`;
  if (machine.state === "unknown") return `its state cannot be read: ${machine.error?.message ?? "no reason given"}`;
  if (machine.state === "stopping") return "it is stopping";
  if ((!seen.nodes || rules.reusesMachines) && machine.state !== "running") return "it is not running";
  if (seen.nodes && !node) return "no Node matches it";
  if (rules.reusesMachines && node && node.ready !== "True") return "its Node is not Ready";
  if (record.members.some(({ name }) => name === machine.name)) return "the driver said that it is someone else's";
  const earlier = record.tombstones.findLast(({ machineName }) => machineName === machine.name);
  return earlier && !listedSince(seen, earlier.goneAt) ? "it was removed a moment ago" : undefined;
}

/** Makes members of the machines that are seen to be at work, so that lost state costs nothing. */
export function adopt(group: MatchedGroup, seen: Observations): GroupRecord {
  const { record, rules } = group;
  if (!currentListing(seen)) return record;
  const busy = new Set(record.tombstones.filter(({ name }) => seen.attempts.isBusy(name)).map((t) => t.machineName));
  const found = unmatchedOf(group).filter(
    (stray) => !busy.has(stray.machine.name) && obstacleTo(stray, group, seen) === undefined,
  );
  if (found.length === 0) return record;

  const freshNames = rules.reusesMachines ? newMembers(found.length, record, seen) : [];
  const tombstones = new Map(record.tombstones.map((tombstone) => [tombstone.name, tombstone]));
  const adopted = found.map(({ machine }, index): Member => {
    const name = freshNames[index]?.name ?? machine.name;
    const { ids, holdsToken } = tombstones.get(name) ?? {};
    tombstones.delete(name);
    return { name, machineName: machine.name, requestedAt: seen.now, adopted: true, ids, holdsToken };
  });
  return { ...record, members: [...record.members, ...adopted], tombstones: [...tombstones.values()] };
}

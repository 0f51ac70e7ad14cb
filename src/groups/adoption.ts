import type { GroupRecord, Member } from "../state/group-record.js";
import { newMembers } from "./member.js";
import type { Stray, Survey } from "./survey.js";
import { currentListing, listedSince, type World } from "./world.js";

/** The listed machines that belong to no member, though they are there and are not on their way out. */
export function unmatchedOf({ record, rules, strays }: Survey): Stray[] {
  if (strays.length === 0) return [];
  const swept = new Set(record.tombstones.filter(({ sweeps }) => sweeps).map(({ machineName }) => machineName));
  return strays.filter(({ machine }) => !rules.isAbsent(machine) && !machine.disabled && !swept.has(machine.name));
}

/** Why the machine is not adopted, or undefined if it can be. */
export function obstacleTo(
  { machine, copies, node, contested }: Stray,
  survey: Survey,
  world: World,
): string | undefined {
  const { record, rules } = survey;
  if (copies > 1) return `${copies} machines have this name`;
  if (contested !== undefined) return `${contested} is claimed twice`;
  if (machine.state === "unknown") return `its state cannot be read: ${machine.error?.message ?? "no reason given"}`;
  if (machine.state === "stopping") return "it is stopping";
  if ((!world.nodes || rules.reusesMachines) && machine.state !== "running") return "it is not running";
  if (world.nodes && !node) return "no Node matches it";
  if (rules.reusesMachines && node && node.ready !== "True") return "its Node is not Ready";
  if (record.members.some(({ name }) => name === machine.name)) return "the driver said that it is someone else's";
  const earlier = record.tombstones.findLast(({ machineName }) => machineName === machine.name);
  return earlier && !listedSince(world, earlier.goneAt) ? "it was removed a moment ago" : undefined;
}

/** Makes members of the machines that are seen to be at work, so that lost state costs nothing. */
export function adopt(survey: Survey, world: World): GroupRecord {
  const { record, rules } = survey;
  if (!currentListing(world)) return record;
  const busy = new Set(record.tombstones.filter(({ name }) => world.attempts.isBusy(name)).map((t) => t.machineName));
  const found = unmatchedOf(survey).filter(
    (stray) => !busy.has(stray.machine.name) && obstacleTo(stray, survey, world) === undefined,
  );
  if (found.length === 0) return record;

  const freshNames = rules.reusesMachines ? newMembers(found.length, record, world) : [];
  const tombstones = new Map(record.tombstones.map((tombstone) => [tombstone.name, tombstone]));
  const adopted = found.map(({ machine }, index): Member => {
    const name = freshNames[index]?.name ?? machine.name;
    const { ids, holdsToken } = tombstones.get(name) ?? {};
    tombstones.delete(name);
    return { name, machineName: machine.name, requestedAt: world.now, adopted: true, ids, holdsToken };
  });
  return { ...record, members: [...record.members, ...adopted], tombstones: [...tombstones.values()] };
}

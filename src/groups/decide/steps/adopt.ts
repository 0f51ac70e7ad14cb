import type { GroupRecord, Member } from "../../../state/group-record.js";
import { REVISION_ANNOTATION } from "../../../support/node-marks.js";
import type { MatchedGroup, Stray } from "../../match/match-group.js";
import { currentListing, listedSince, type Observations } from "../../model/observations.js";
import { rulesOf } from "../kinds/index.js";
import { oncePerPass, type Step } from "../step.js";

/** Makes members of the machines that are seen to be at work, so that lost state costs nothing. */
export const adopt: Step = { update: adoptStrays, cause: "Adoption" };

/** The listed machines that belong to no member, though they are there and are not on their way out. */
export const unmatchedOf = oncePerPass((group, seen): readonly (Stray & { readonly obstacle?: string })[] => {
  const { record, strays } = group;
  const rules = rulesOf(group);
  const present = strays.filter(({ machine }) => !rules.isAbsent(machine) && !machine.disabled);
  if (present.length === 0) return present;
  const memberNames = new Set(record.members.map(({ name }) => name));
  const tombstones = new Map(record.tombstones.map((tombstone) => [tombstone.machineName, tombstone]));
  const obstacleTo = (stray: Stray): string | undefined => {
    const { machine, copies, node, contested } = stray;
    if (copies > 1) return `${copies} machines have this name`;
    if (contested !== undefined) return `${contested} is claimed twice`;
    if (machine.state === "unknown") return `its state cannot be read: ${machine.error?.message ?? "no reason given"}`;
    if (machine.state === "stopping") return "it is stopping";
    const obstacle = rules.obstacleToAdoption(stray, seen) ?? (seen.nodes && !node ? "no Node matches it" : undefined);
    if (obstacle !== undefined) return obstacle;
    if (memberNames.has(machine.name)) return "the driver said that it is someone else's";
    const earlier = tombstones.get(machine.name);
    const isRecent = earlier && (seen.attempts.isBusy(earlier.name) || !listedSince(seen, earlier.goneAt));
    return isRecent ? "it was removed a moment ago" : undefined;
  };
  return present
    .filter(({ machine }) => !tombstones.get(machine.name)?.sweeps)
    .map((stray) => ({ ...stray, obstacle: obstacleTo(stray) }));
});

function adoptStrays(group: MatchedGroup, seen: Observations): GroupRecord {
  const { record } = group;
  const found = currentListing(seen) ? unmatchedOf(group, seen).filter(({ obstacle }) => obstacle === undefined) : [];
  if (found.length === 0) return record;

  const names = rulesOf(group).namesForAdopted(found, record, seen);
  const tombstones = new Map(record.tombstones.map((tombstone) => [tombstone.name, tombstone]));
  const adopted = found.map(({ machine, node }, index): Member => {
    const name = names[index] ?? machine.name;
    const { ids, holdsToken, address } = tombstones.get(name) ?? {};
    tombstones.delete(name);
    const stamp = node?.annotations[REVISION_ANNOTATION];
    return { name, machineName: machine.name, requestedAt: seen.now, adopted: true, ids, holdsToken, address, stamp };
  });
  return { ...record, members: [...record.members, ...adopted], tombstones: [...tombstones.values()] };
}

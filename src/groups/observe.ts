import type { GroupRecord, Member, Tombstone } from "../state/group-record.js";
import { adopt, unmatchedOf } from "./adoption.js";
import { amend, sameOr } from "./amend.js";
import { departureOf, observeTombstone } from "./departures.js";
import { targetSizeOf } from "./member.js";
import { observeMember } from "./observe-member.js";
import { surveyOf, type Survey } from "./survey.js";
import { currentListing, listedSince, type World } from "./world.js";

type Step = (survey: Survey, world: World) => GroupRecord;

/** Brings the record into line with the world. The survey keeps the very same record if nothing changed. */
export function observe(before: Survey, world: World): Survey {
  const apply = (survey: Survey, step: Step): Survey => {
    const record = step(survey, world);
    return record === survey.record ? survey : surveyOf(record, survey.rules, world);
  };
  const aligned = apply(before, (survey) => survey.rules.align(survey, world));
  const observed = [adopt, observeMembers, observeTombstones].reduce(apply, aligned);
  const held = apply(observed, holdAtMinimum);
  // What a new member needs before its first call, such as the note of its token, is saved along with it.
  return held === observed ? held : apply(held, observeMembers);
}

const observeMembers: Step = (survey, world) => {
  const { record, rules } = survey;
  const graceMs = rules.vanishGraceMs(survey, world);
  const members: Member[] = [];
  const departed: Tombstone[] = [];
  for (const facts of survey.members) {
    const member = observeMember(facts, rules, world);
    const tombstone = departureOf(member, facts, rules, graceMs, world);
    if (tombstone) departed.push(tombstone);
    else members.push(member);
  }
  return amend(record, {
    members: sameOr(record.members, members),
    tombstones: departed.length > 0 ? [...record.tombstones, ...departed] : record.tombstones,
  });
};

const observeTombstones: Step = (survey, world) => {
  const { tombstones } = survey.record;
  const kept = tombstones.flatMap((tombstone) => observeTombstone(tombstone, survey, world) ?? []);
  return amend(survey.record, { tombstones: sameOr(tombstones, kept) });
};

/** How many members the group lacks, and has room for, to reach its minimum. */
export function shortfallOf(survey: Survey, world: World): number {
  const { record, rules } = survey;
  const { minSize, paused } = world.config;
  const lacking = minSize - targetSizeOf(record);
  if (paused || lacking <= 0) return 0;
  // A host that cannot be read is most likely off, whereas a machine that cannot be read does exist.
  const standIns = unmatchedOf(survey).filter(({ machine }) => !rules.reusesMachines || machine.state !== "unknown");
  return Math.max(Math.min(lacking - standIns.length, rules.room(record, world)), 0);
}

const holdAtMinimum: Step = (survey, world) => {
  const { record, rules } = survey;
  // If state was lost, the machines that were created just before are not listed until the lag has passed.
  const isComplete = world.listLagMs === 0 ? currentListing(world) !== undefined : listedSince(world, world.loadedAt);
  const shortfall = isComplete && world.now >= world.holdNotBefore ? shortfallOf(survey, world) : 0;
  return shortfall > 0 ? rules.add(shortfall, record, world) : record;
};

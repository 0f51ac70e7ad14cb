import type { GroupRecord, Member, Tombstone } from "../state/group-record.js";
import { adopt } from "./adoption.js";
import { amend, sameOr } from "./amend.js";
import { departureOf, observeTombstone } from "./departures.js";
import { holdAtMinimum } from "./minimum.js";
import { observeMember } from "./observe-member.js";
import { surveyOf, type Survey } from "./survey.js";
import type { World } from "./world.js";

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

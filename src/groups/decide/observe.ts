import type { GroupRecord, Member, Tombstone } from "../../state/group-record.js";
import { adopt } from "./adoption.js";
import { withChanges, sameOr } from "../model/with-changes.js";
import { departureOf, observeTombstone } from "./departures.js";
import { holdAtMinimum } from "./minimum.js";
import { observeMember } from "./observe-member.js";
import { matchGroup, type MatchedGroup } from "../match/match-group.js";
import type { Observations } from "../model/observations.js";

type Step = (group: MatchedGroup, seen: Observations) => GroupRecord;

/** Brings the record into line with the seen. The group keeps the very same record if nothing changed. */
export function observe(before: MatchedGroup, seen: Observations): MatchedGroup {
  const apply = (group: MatchedGroup, step: Step): MatchedGroup => {
    const record = step(group, seen);
    return record === group.record ? group : matchGroup(record, group.rules, seen);
  };
  const aligned = apply(before, (group) => group.rules.syncWithBackend(group, seen));
  const observed = [adopt, observeMembers, observeTombstones].reduce(apply, aligned);
  const held = apply(observed, holdAtMinimum);
  // What a new member needs before its first call, such as the note of its token, is saved along with it.
  return held === observed ? held : apply(held, observeMembers);
}

const observeMembers: Step = (group, seen) => {
  const { record, rules } = group;
  const graceMs = rules.vanishGraceMs(group, seen);
  const members: Member[] = [];
  const departed: Tombstone[] = [];
  for (const matched of group.members) {
    const member = observeMember(matched, rules, seen);
    const tombstone = departureOf(member, matched, rules, graceMs, seen);
    if (tombstone) departed.push(tombstone);
    else members.push(member);
  }
  return withChanges(record, {
    members: sameOr(record.members, members),
    tombstones: departed.length > 0 ? [...record.tombstones, ...departed] : record.tombstones,
  });
};

const observeTombstones: Step = (group, seen) => {
  const { tombstones } = group.record;
  const kept = tombstones.flatMap((tombstone) => observeTombstone(tombstone, group, seen) ?? []);
  return withChanges(group.record, { tombstones: sameOr(tombstones, kept) });
};

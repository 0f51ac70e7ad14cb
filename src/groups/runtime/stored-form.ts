import type { Episode, GroupRecord, Member } from "../../state/group-record.js";
import { isLeaving } from "../model/member.js";
import { withChanges } from "../model/with-changes.js";

// The record's times are on the monotonic clock in memory, and on the wall clock in the store.

// No stored wait but a cooldown is longer. One that seems so was stored under another clock.
const LONGEST_WAIT_MS = 10 * 60_000;

export function toStored(record: GroupRecord, wallOffset: number): GroupRecord {
  const shift = (time: number): number => time + wallOffset;
  return wallOffset === 0 ? record : mapTimes(record, shift, shift, wallOffset);
}

/** A past that lies in the future was stored under another clock. Sightings of unwell Nodes are made afresh. */
export function fromStored(stored: GroupRecord, wallOffset: number, now: number): GroupRecord {
  const members = stored.members.map((member) => {
    const { removal } = member;
    const isFuture = (removal?.askedAt ?? 0) - wallOffset > now;
    return withChanges(member, { unwell: undefined, removal: isFuture ? { ...removal, askedAt: undefined } : removal });
  });
  return mapTimes(
    { ...stored, members },
    (time) => Math.min(time - wallOffset, now),
    (time) => Math.min(time - wallOffset, now + LONGEST_WAIT_MS),
    -wallOffset,
  );
}

function mapTimes(
  record: GroupRecord,
  past: (time: number) => number,
  future: (time: number) => number,
  shiftMs: number,
): GroupRecord {
  const ifSet = (time: number | undefined, map = past): number | undefined => (time === undefined ? time : map(time));
  const episode = (each: Episode | undefined): Episode | undefined =>
    each && withChanges(each, { since: past(each.since), endedAt: ifSet(each.endedAt) });
  const member = (each: Member): Member =>
    withChanges(each, {
      requestedAt: past(each.requestedAt),
      joinedAt: ifSet(each.joinedAt),
      restartedAt: ifSet(each.restartedAt),
      removal: each.removal && withChanges(each.removal, { askedAt: ifSet(each.removal.askedAt) }),
      postponed: each.postponed && { ...each.postponed, until: future(each.postponed.until) },
    });
  const { rollout } = record;
  return withChanges(record, {
    members: record.members.map(member),
    tombstones: record.tombstones.map((each) => withChanges(each, { goneAt: past(each.goneAt) })),
    cooldowns: record.cooldowns?.map(({ host, until }) => ({ host, until: until + shiftMs })),
    retirements: record.retirements?.map(({ progress, suspects, ...each }) => ({
      ...each,
      since: past(each.since),
      unfitSince: ifSet(each.unfitSince),
      progress: progress && { ...progress, at: past(progress.at) },
      suspects: suspects && Object.fromEntries(Object.entries(suspects).map(([uid, since]) => [uid, past(since)])),
    })),
    rollout: rollout && {
      ...rollout,
      notBefore: ifSet(rollout.notBefore, future),
      fullUntil: ifSet(rollout.fullUntil, future),
    },
    outage: episode(record.outage),
    breaker: episode(record.breaker),
  });
}

/** The record without the ids and Nodes that a listing and the watch will tell again. */
export function withoutWhatCanBeLearnt(record: GroupRecord): GroupRecord {
  const slim = ({ ids, node, machineId, failure, ...member }: Member): Member => ({
    ...member,
    failure: failure && { code: failure.code, message: failure.message.slice(0, 60) },
    ...(isLeaving(member) && { node, machineId }),
  });
  return {
    ...record,
    members: record.members.map(slim),
    tombstones: record.tombstones.map(({ ids, ...tombstone }) => tombstone),
  };
}

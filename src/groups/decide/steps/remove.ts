import type { GroupRecord, Member, Tombstone } from "../../../state/group-record.js";
import type { MatchedGroup, MatchedMember } from "../../match/match-group.js";
import { definiteFailureOf, lapseOf } from "../../model/attempts.js";
import { hasRun, isForeign, isLeaving, tombstoneOf } from "../../model/member.js";
import { isReady, requestOn, saysDeleting } from "../../model/node.js";
import { currentListing, nodesMayReturn, type Observations } from "../../model/observations.js";
import { retirementOf } from "../../model/retirement.js";
import { withChanges } from "../../model/with-changes.js";
import { rulesOf } from "../kinds/index.js";
import { mapMembers, planEach, soonest, type Step } from "../step.js";
import { withFreedAddresses } from "./addresses.js";
import { deleteHasLanded } from "./retire/late-call-off.js";

// Kubernetes needs a few of its controllers' rounds to act on the out-of-service taint.
const FENCE_MS = 30_000;
// One write to a Node. If that fails, the delete does not wait for it any longer.
const NOTICE_MS = 2000;

/** Destroys the machines of members that are marked as deleting, and lets go of those that the driver has released. */
export const remove: Step = {
  cause: "Backend",
  learn: (group, seen) => withDepartures(group, (matched) => departureOf(matched, group, seen)),

  // A removal whose request has lapsed is taken back.
  update: (group, seen) =>
    mapMembers(group, ({ member }) =>
      isLeaving(member) && lapseOfRemoval(member, seen)
        ? withChanges(member, { deleting: undefined, removal: undefined })
        : member,
    ),

  plan: (group, seen) =>
    planEach(group.members, (matched) => {
      const { member, machine } = matched;
      const { name, machineName, machineId } = member;
      if (
        !isLeaving(member) ||
        machineName === undefined ||
        wasNeverOurs(member, seen) ||
        isRemoved(matched, group, seen)
      )
        return undefined;
      // A call that an earlier process began gets a look first: the machine may have been released since.
      if (!seen.listing && !seen.listingFault) return undefined;
      if (awaitsNotice(matched, group, seen)) return undefined;
      return { operation: "stop", subject: name, machine: { name: machineName, id: machine?.id ?? machineId } };
    }),

  wakeAt: ({ record }, seen) =>
    soonest(
      seen,
      (record.retirements ?? []).flatMap(({ member, step, since }) =>
        step === "deleting" ? [since + NOTICE_MS, (seen.attempts.last("stop", member)?.endedAt ?? 0) + FENCE_MS] : [],
      ),
    ),
  expectsChange: (group, seen) =>
    group.members.some((matched) => isLeaving(matched.member) && !isRemoved(matched, group, seen)),
};

/** A member has one call at a time, so an operator would read Soaking for as long as the delete runs. */
function awaitsNotice({ member, node }: MatchedMember, { record }: MatchedGroup, seen: Observations): boolean {
  const retirement = retirementOf(record, member.name);
  if (retirement?.step !== "deleting" || !requestOn(node) || seen.now >= retirement.since + NOTICE_MS) return false;
  return !saysDeleting(node);
}

/** Why the gate called off the removal that the member is marked for. */
export function lapseOfRemoval({ name, removal }: Member, seen: Observations): string | undefined {
  const stop = seen.attempts.last("stop", name);
  return stop && stop.endedAt > (removal?.askedAt ?? -Infinity) ? lapseOf(stop) : undefined;
}

/** Replaces members by tombstones. An address is free at once unless its tombstone keeps it. */
export function withDepartures(
  group: MatchedGroup,
  tombstoneFor: (matched: MatchedMember) => Tombstone | undefined,
): GroupRecord {
  const { record } = group;
  const members: Member[] = [];
  const departed: Tombstone[] = [];
  const freed: string[] = [];
  for (const matched of group.members) {
    const { member } = matched;
    const tombstone = tombstoneFor(matched);
    if (tombstone) departed.push(tombstone);
    else members.push(member);
    if (tombstone && member.address !== undefined && tombstone.address === undefined) freed.push(member.address);
  }
  if (departed.length === 0) return record;
  return withFreedAddresses({ ...record, members, tombstones: [...record.tombstones, ...departed] }, freed);
}

/** Whether its delete has succeeded, and a later listing bears that out. */
function isRemoved(matched: MatchedMember, group: MatchedGroup, seen: Observations): boolean {
  const { member, machine } = matched;
  const stop = seen.attempts.last("stop", member.name);
  if (stop?.result.status === "withheld") return deleteHasLanded(matched, group, seen);
  if (stop?.result.status !== "ok" || (currentListing(seen)?.startedAt ?? 0) <= stop.endedAt) return false;
  return rulesOf(group).isGone(machine) && !mayRunUnseen(matched);
}

/** A driver that looks in the wrong place neither lists a machine nor deletes it, and says that all went well. */
export function mayRunUnseen({ member, node }: MatchedMember): boolean {
  return member.removal?.unlisted === true && isReady(node);
}

/** Whether it is a dead machine that is seen to be off, whose Node still holds pods or volumes back. */
export function needsFencing(matched: MatchedMember, group: MatchedGroup, seen: Observations): boolean {
  const { member, machine, node } = matched;
  if (!node || isReady(node) || !isLeaving(member) || retirementOf(group.record, member.name)?.reason !== "Unhealthy")
    return false;
  const isOff = isRemoved(matched, group, seen) && machine?.state !== "failed";
  const isRecent = seen.now < (seen.attempts.last("stop", member.name)?.endedAt ?? 0) + FENCE_MS;
  return isOff && isRecent && (node.attachedVolumes > 0 || !seen.config.deleteNodes);
}

function wasNeverOurs(member: Member, { attempts }: Observations): boolean {
  return (
    isForeign(member) ||
    attempts.isUntried(member.name) ||
    definiteFailureOf(attempts.last("start", member.name))?.code === "conflict"
  );
}

/** What to keep of the member if it is gone, or undefined while it stays. */
function departureOf(matched: MatchedMember, group: MatchedGroup, seen: Observations): Tombstone | undefined {
  const { member, machine } = matched;
  if (!(machine?.disabled || isLeaving(member)) || seen.attempts.isBusy(member.name)) return undefined;
  // It names no machine, id or Node, so nothing is done to any.
  const handsOff: Tombstone = { name: member.name, holdsToken: member.holdsToken, goneAt: seen.now };
  if (machine?.disabled) return withChanges(handsOff, { address: member.address });
  // A placeholder goes when the backend's desired size no longer counts it.
  if (member.machineName === undefined) return undefined;
  if (wasNeverOurs(member, seen)) return handsOff;
  if (definiteFailureOf(seen.attempts.last("stop", member.name))?.code === "conflict") {
    return withChanges(handsOff, { ids: member.ids, address: member.address });
  }
  if (!isRemoved(matched, group, seen) || needsFencing(matched, group, seen)) return undefined;
  // A Node that registered while the watch was stale can be found, and so cleaned up, only through its member.
  const hasWaitedLong = seen.now > (member.removal?.askedAt ?? seen.loadedAt) + seen.config.tombstoneTtlMs;
  if (!member.node && seen.config.deleteNodes && nodesMayReturn(seen) && !hasWaitedLong) return undefined;
  return withChanges(tombstoneOf(member, seen.now), {
    sweeps: rulesOf(group).sweepsAfter(member) || undefined,
    address: mayStillBeCreated(member, seen) ? member.address : undefined,
  });
}

/** Whether a create of this process or an earlier one had an unknown outcome, and not long enough ago. */
function mayStillBeCreated(member: Member, seen: Observations): boolean {
  if (member.adopted || (hasRun(member) && seen.now > member.requestedAt + seen.config.tombstoneTtlMs)) return false;
  return member.requestedAt < seen.loadedAt || seen.attempts.last("start", member.name)?.everInDoubt !== false;
}

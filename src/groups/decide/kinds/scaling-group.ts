import type { Machine } from "../../../drivers/contract.js";
import type { GroupRecord, Member } from "../../../state/group-record.js";
import { WHOLE_GROUP, type Action } from "../../model/actions.js";
import { withChanges, sameOr } from "../../model/with-changes.js";
import { definiteFailureOf } from "../../model/attempts.js";
import {
  countsTowardsTarget,
  failureOf,
  isLeaving,
  newMembers,
  placeholderId,
  tombstoneOf,
} from "../../model/member.js";
import { GROUP_LABEL } from "../../../support/node-marks.js";
import type { Stray, MatchedGroup } from "../../match/match-group.js";
import {
  currentListing,
  isLongAbsent,
  listedSince,
  nodesAreFresh,
  type Observations,
} from "../../model/observations.js";
import type { TimedListing } from "../../model/timed-listing.js";
import { machinesRules } from "./machines.js";
import type { KindRules } from "./rules.js";

// A delete that failed may have lowered the size all the same, and a resize would undo that. Its retry will tell, but
// one that keeps failing must not hold up growth for ever.
const FAILED_DELETES_TO_WAIT_FOR = 4;

/**
 * The backend keeps a desired size. While a resize is pending the record says what that size is; the rest of the time
 * the backend does. A member with no machine is a placeholder for the gap.
 */
export const scalingGroupRules: KindRules = {
  ...machinesRules,
  step: {
    update: syncWithBackend,
    plan: planResize,
    expectsChange: ({ record }) => record.resizePending === true,
    cause: "Backend",
  },
  // A delete and an absolute resize that overlapped could lower the size twice, or not at all.
  holdBack(actions, { attempts, now }) {
    if (attempts.isBusy(WHOLE_GROUP)) return actions.filter(({ operation }) => operation !== "stop");
    const deletesFirst = actions.some(
      ({ operation, subject }) => operation === "stop" && now >= (attempts.last("stop", subject)?.retryAt ?? 0),
    );
    return deletesFirst ? actions.filter(({ operation }) => operation !== "resize") : actions;
  },

  mayMatchByUuid(node, machine, member, record, seen) {
    // After lost state, a placeholder may be given a machine that has long been at work.
    if (node.labels[GROUP_LABEL] === seen.config.id) return true;
    // A machine that has appeared since the first listing is one that the backend has just made.
    const absentAt = member ? undefined : seen.listing?.absentAt.get(machine.name);
    const isTooOld = absentAt !== undefined && seen.registeredAt(node) < absentAt - seen.driver.listLagMs;
    return !isTooOld && machinesRules.mayMatchByUuid(node, machine, member, record, seen);
  },

  add: (count, { record }, seen) => ({
    ...record,
    members: [...record.members, ...newMembers(count, record, seen)],
    resizePending: true,
  }),
  // Also for a member with a machine: if that is gone already, deleting it does not lower the desired size.
  afterRemoval: (record) => ({ ...record, resizePending: true }),
  sweepsAfter: () => false,
  // An empty answer is what a backend in trouble gives too.
  confirmsAbsence: (_matched, { listing }) =>
    listing !== undefined && listing.machines.length > 0 && listing.desiredSize === listing.machines.length,
  obstacleToResize(size, record, seen) {
    const listing = currentListing(seen);
    if (!listing) return "its machines cannot be listed";
    return size < wantedSize(record, listing, seen) ? "more machines are wanted or live than that" : undefined;
  },
};

function syncWithBackend(group: MatchedGroup, seen: Observations): GroupRecord {
  if (!seen.listing) return group.record;
  const record = failRefused(bindArrivals(group, seen), seen);
  const listing = settledListing(record, seen);
  if (!listing) return record;
  const agreed = record.resizePending ? confirmResize(record, listing, seen) : acceptSize(record, listing, seen);
  const { error } = listing;
  if (!error) return agreed;
  return mapPlaceholders(agreed, (member) =>
    member.accepted && !member.failure ? withChanges(member, { failure: failureOf(error) }) : member,
  );
}

function planResize(group: MatchedGroup, seen: Observations): Action[] {
  const { record } = group;
  const listing = record.resizePending ? settledListing(record, seen) : undefined;
  // A machine that has yet to be given to its placeholder would be counted twice.
  return listing && bindArrivals(group, seen).members === record.members
    ? [{ operation: "resize", subject: WHOLE_GROUP, size: wantedSize(record, listing, seen) }]
    : [];
}

function isPlaceholder(member: Member): boolean {
  return member.machineName === undefined && countsTowardsTarget(member);
}

/** Whether the desired size covers it, or is to. One that the backend refused is only listed until it is deleted. */
function fillsGap(member: Member): boolean {
  return isPlaceholder(member) && (member.accepted === true || !member.failure);
}

/** One that has timed out before its resize was confirmed may have its machine all the same. */
function mayBeFilled(member: Member): boolean {
  return fillsGap(member) || (isPlaceholder(member) && member.failure?.code === "provision-timeout");
}

function isLive(machine: Machine): boolean {
  return machine.state !== "stopping";
}

function mapPlaceholders(record: GroupRecord, change: (member: Member) => Member): GroupRecord {
  const members = record.members.map((member) => (isPlaceholder(member) ? change(member) : member));
  return withChanges(record, { members: sameOr(record.members, members) });
}

/** The listing, if it shows the effect of every call so far and is newer than the request that is pending. */
function settledListing(record: GroupRecord, seen: Observations): TimedListing | undefined {
  const { attempts, listing } = seen;
  if (attempts.runningDriverCalls > 0 || !listedSince(seen, attempts.lastDriverCallAt)) return undefined;
  const isInDoubt = (member: Member): boolean => {
    const failures = isLeaving(member) ? (attempts.last("stop", member.name)?.failures ?? 0) : 0;
    return failures > 0 && failures <= FAILED_DELETES_TO_WAIT_FOR;
  };
  if (record.members.some(isInDoubt)) return undefined;
  return listing && (!record.resizePending || listing.startedAt >= seen.resizeAskedAt) ? listing : undefined;
}

/** Never less than the live machines, because the backend would pick the victims. */
function wantedSize(record: GroupRecord, listing: TimedListing, seen: Observations): number {
  const byMachine = new Map(record.members.map((member) => [member.machineName, member]));
  const isDeleted = (member: Member | undefined): boolean =>
    member !== undefined && isLeaving(member) && seen.attempts.last("stop", member.name)?.result.status === "ok";
  const live = listing.machines.filter((machine) => isLive(machine) && !isDeleted(byMachine.get(machine.name)));
  const missing = [
    ...record.members.filter(countsTowardsTarget).map(({ machineName }) => machineName),
    ...(record.strangers ?? []),
  ].filter((name) => name !== undefined && !listing.byName.get(name)?.some(isLive));
  // A machine that no member has is the backend's replacement for a missing one, as far as the numbers go.
  const replacements = live.filter(({ name }) => !byMachine.has(name));
  return live.length + Math.max(missing.length - replacements.length, 0) + record.members.filter(fillsGap).length;
}

/** Gives each new machine to a placeholder. One that is left over is a stranger until it is adopted. */
function bindArrivals({ record, strays }: MatchedGroup, seen: Observations): GroupRecord {
  // Backends reuse names, so a removed machine's name is held only while the listing may still be showing that one.
  const lingering = record.tombstones.filter(({ goneAt }) => !listedSince(seen, goneAt));
  const known = new Set([...(record.strangers ?? []), ...lingering.map(({ machineName }) => machineName)]);
  const arrivals = strays.filter(({ machine }) => isLive(machine) && !machine.disabled && !known.has(machine.name));
  const asked = record.members.filter(({ name, machineName }) => !machineName && !seen.attempts.isUntried(name));
  const waiting = asked.filter(mayBeFilled).sort((a, b) => Number(Boolean(a.failure)) - Number(Boolean(b.failure)));
  const cancelled = asked.filter(isLeaving);
  const isIdle = ({ machine, node }: Stray): boolean =>
    !node && (nodesAreFresh(seen) || machine.state === "starting" || machine.state === "failed");

  const bound = new Map<Member, string>();
  const strayNames = new Set(strays.map(({ machine }) => machine.name));
  // One listing that lacks a stranger is no reason to leave it out of a resize.
  const isMissed = (name: string): boolean => seen.absences.has(name) && !isLongAbsent(name, seen);
  const strangers = (record.strangers ?? []).filter((name) => strayNames.has(name) || isMissed(name));
  // After a restore, a Node may carry the id of the placeholder that its machine had before.
  const byId = new Map(waiting.map((member) => [placeholderId(seen, member.name), member]));
  const others = arrivals.filter(({ machine, node }) => {
    const member = byId.get(node?.providerId ?? "");
    if (member) bound.set(member, machine.name);
    return !member;
  });
  const unbound = waiting.filter((member) => !bound.has(member));
  // Machines that may be at work get the first pick, since a cancelled placeholder takes its machine with it.
  for (const arrival of others.sort((a, b) => Number(isIdle(a)) - Number(isIdle(b)))) {
    const member = unbound.shift() ?? (isIdle(arrival) ? cancelled.shift() : undefined);
    if (member) bound.set(member, arrival.machine.name);
    else strangers.push(arrival.machine.name);
  }
  const members = record.members.map((member) =>
    bound.has(member)
      ? withChanges(member, { machineName: bound.get(member), accepted: true, failure: undefined })
      : member,
  );
  return withChanges(record, {
    members: sameOr(record.members, members),
    strangers: strangers.length > 0 ? sameOr(record.strangers ?? [], strangers) : undefined,
  });
}

function failRefused(record: GroupRecord, seen: Observations): GroupRecord {
  const attempt = seen.attempts.last("resize", WHOLE_GROUP);
  const refusal = definiteFailureOf(attempt);
  if (!attempt || !refusal) return record;
  // A refusal to shrink says nothing about the machines that were asked for.
  if (attempt.action.operation !== "resize" || attempt.action.size <= (seen.listing?.desiredSize ?? 0)) return record;
  const failure = { ...refusal, code: refusal.code === "conflict" ? "rejected" : refusal.code };
  return mapPlaceholders(record, (member) =>
    member.accepted || member.failure || member.requestedAt > attempt.startedAt
      ? member
      : withChanges(member, { failure }),
  );
}

function confirmResize(record: GroupRecord, listing: TimedListing, seen: Observations): GroupRecord {
  if (listing.desiredSize !== wantedSize(record, listing, seen)) return record;
  const accepted = mapPlaceholders(record, (member) =>
    fillsGap(member) ? withChanges(member, { accepted: true }) : member,
  );
  const cancelled = accepted.members.filter((member) => member.machineName === undefined && isLeaving(member));
  return { ...toTombstones(cancelled, accepted, seen), resizePending: undefined };
}

/** Follows a desired size that was changed from outside. */
function acceptSize(record: GroupRecord, listing: TimedListing, seen: Observations): GroupRecord {
  // Until a deleted machine has left the listing, the desired size may or may not count it.
  if (record.members.some(isLeaving)) return record;
  const gap = (listing.desiredSize ?? 0) - wantedSize(record, listing, seen);
  // A lower size is believed no sooner than a missing machine is.
  if (gap === 0 || (gap < 0 && listing.watchedMs - listing.sizeSince < seen.config.vanishGraceMs)) return record;
  if (gap < 0) return toTombstones(record.members.filter(fillsGap).slice(gap), record, seen);
  const added = newMembers(gap, record, seen).map((member) => withChanges(member, { accepted: true }));
  return { ...record, members: [...record.members, ...added] };
}

function toTombstones(placeholders: readonly Member[], record: GroupRecord, seen: Observations): GroupRecord {
  if (placeholders.length === 0) return record;
  const buried = new Set(placeholders);
  return {
    ...record,
    members: record.members.filter((member) => !buried.has(member)),
    tombstones: [...record.tombstones, ...placeholders.map((member) => tombstoneOf(member, seen.now))],
  };
}

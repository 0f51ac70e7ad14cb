import type { GroupRecord, Member } from "../../state/group-record.js";
import { plainText, plural } from "../../support/text.js";
import { withChanges } from "../model/with-changes.js";
import { targetSizeOf } from "../model/member.js";
import { Refusal } from "../refusal.js";
import { findMember, memberLookupOf } from "../match/member-lookup.js";
import { mayBeAtWork, type MatchedMember, type MatchedGroup } from "../match/match-group.js";
import type { NodeToDelete } from "../types.js";
import { nodesAreFresh, type Observations } from "../model/observations.js";

const FAILED_LISTINGS_TO_REFUSE = 3;

/** The record to save. A request that is refused whole throws instead. */
export interface Decision {
  readonly record: GroupRecord;
  /** The part of the request that was refused, to be reported once the rest is saved. */
  readonly refusal?: Refusal;
}

export function increaseSize(delta: number, { record, rules }: MatchedGroup, seen: Observations): Decision {
  const { id, maxSize } = seen.config;
  if (delta <= 0) throw new Refusal("invalid", `the delta of an increase must be positive, not ${delta}`);
  const size = targetSizeOf(record);
  if (size + delta > maxSize) {
    throw new Refusal("precondition", `group ${id} has ${size} of maxSize ${maxSize}, and cannot grow by ${delta}`);
  }
  if (seen.listingFailures >= FAILED_LISTINGS_TO_REFUSE) {
    throw new Refusal("unavailable", `the driver of group ${id} is failing: ${seen.listingError}`);
  }
  const room = rules.room(record, seen);
  if (delta > room) {
    throw new Refusal(
      "precondition",
      `group ${id} has ${plural(room, "usable host")} left, and cannot grow by ${delta}`,
    );
  }
  return { record: rules.add(delta, record, seen) };
}

/** Cancels what it can: the autoscaler's delta is often too large, and a refusal abandons its loop. */
export function decreaseTargetSize(delta: number, group: MatchedGroup, seen: Observations): Decision {
  if (delta >= 0) throw new Refusal("invalid", `the delta of a decrease must be negative, not ${delta}`);
  const isCancellable = (matched: MatchedMember): boolean => {
    const { member, machine } = matched;
    if (member.deleting || member.adopted || member.joinedAt !== undefined || mayBeAtWork(matched, seen)) return false;
    const state = machine?.state ?? member.machineState;
    return state !== "running" && state !== "unknown" && (!member.ran || nodesAreFresh(seen));
  };
  const progress = ({ member, machine }: MatchedMember): number => {
    if (!group.rules.isAbsent(machine)) return 2;
    return member.accepted && !member.failure ? 1 : 0;
  };
  // Of equals, the newest goes: it is the furthest from being of use.
  const cancelled = group.members
    .filter(isCancellable)
    .reverse()
    .sort((a, b) => progress(a) - progress(b))
    .slice(0, -delta);
  if (cancelled.length === 0) {
    throw new Refusal(
      "precondition",
      `group ${seen.config.id} has nothing to cancel: every member has joined or may have a running machine`,
    );
  }
  return { record: markDeleting(new Map(cancelled.map(({ member }) => [member, member.ids])), group) };
}

export function deleteNodes(
  nodes: readonly NodeToDelete[],
  groupOf: (node: NodeToDelete) => string | undefined,
  group: MatchedGroup,
  seen: Observations,
): Decision {
  const { id, minSize } = seen.config;
  const lookup = memberLookupOf(group, seen);
  const doomed = new Map<Member, Member["ids"]>();
  const spared: string[] = [];
  let takesWorking = false;
  for (const node of nodes) {
    const label = plainText(node.name || node.providerId, 200) || "with no name";
    const matched = findMember(lookup, node);
    const home = typeof matched === "object" ? id : groupOf(node);
    if (home !== undefined && home !== id) {
      throw new Refusal("invalid", `node ${label} belongs to group ${home}, not to ${id}`);
    }
    if (matched === undefined) throw new Refusal("not-found", `node ${label} is not a member of group ${id}`);
    if (matched === "ambiguous") {
      throw new Refusal("precondition", `the name and the provider id of node ${label} are those of different members`);
    }
    if (matched === "gone" || matched.member.deleting) continue;
    const { member, contested } = matched;
    if (contested !== undefined) {
      throw new Refusal("precondition", `node ${label} cannot be placed: ${contested} is claimed by two members`);
    }
    if (node.fake && mayBeAtWork(matched, seen)) {
      const why = matched.node
        ? `it has the Node ${matched.node.name}`
        : "it may be running, and no Node watch can say";
      spared.push(`${label} (${why})`);
      continue;
    }
    takesWorking ||= !node.fake && !member.failure;
    // The id that it was named by is kept, so that a repeat of the request is recognised.
    const isNewId = node.providerId !== "" && !lookup.byId.has(node.providerId);
    doomed.set(member, isNewId ? [node.providerId, ...(member.ids ?? [])] : member.ids);
  }

  const remaining = targetSizeOf(group.record) - doomed.size;
  if (remaining < minSize && takesWorking) {
    throw new Refusal("precondition", `that would leave group ${id} with ${remaining}, below its minSize ${minSize}`);
  }
  const more = spared.length > 5 ? ` and ${spared.length - 5} more` : "";
  const message = `not deleted without a drain: ${spared.slice(0, 5).join(", ")}${more}`;
  return {
    record: markDeleting(doomed, group),
    refusal: spared.length > 0 ? new Refusal("precondition", message) : undefined,
  };
}

function markDeleting(doomed: ReadonlyMap<Member, Member["ids"]>, { record, rules }: MatchedGroup): GroupRecord {
  if (doomed.size === 0) return record;
  const members = record.members.map((member) =>
    doomed.has(member) ? withChanges(member, { ids: doomed.get(member), deleting: true }) : member,
  );
  return rules.afterRemoval({ ...record, members });
}

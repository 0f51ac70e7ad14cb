import type { GroupRecord, Member } from "../state/group-record.js";
import { plainText, plural } from "../support/text.js";
import { amend } from "./amend.js";
import { targetSizeOf } from "./member.js";
import { Refusal } from "./refusal.js";
import { place, rosterOf } from "./roster.js";
import { mayBeAtWork, type Facts, type Survey } from "./survey.js";
import type { NodeToDelete } from "./types.js";
import { nodesAreFresh, type World } from "./world.js";

const FAILED_LISTINGS_TO_REFUSE = 3;

/** The record to save. A request that is refused whole throws instead. */
export interface Decision {
  readonly record: GroupRecord;
  /** The part of the request that was refused, to be reported once the rest is saved. */
  readonly refusal?: Refusal;
}

export function increaseSize(delta: number, { record, rules }: Survey, world: World): Decision {
  const { id, maxSize } = world.config;
  if (delta <= 0) throw new Refusal("invalid", `the delta of an increase must be positive, not ${delta}`);
  const size = targetSizeOf(record);
  if (size + delta > maxSize) {
    throw new Refusal("precondition", `group ${id} has ${size} of maxSize ${maxSize}, and cannot grow by ${delta}`);
  }
  if (world.listingFailures >= FAILED_LISTINGS_TO_REFUSE) {
    throw new Refusal("unavailable", `the driver of group ${id} is failing: ${world.listingError}`);
  }
  const room = rules.room(record, world);
  if (delta > room) {
    throw new Refusal(
      "precondition",
      `group ${id} has ${plural(room, "usable host")} left, and cannot grow by ${delta}`,
    );
  }
  return { record: rules.add(delta, record, world) };
}

/** Cancels what it can: the autoscaler's delta is often too large, and a refusal abandons its loop. */
export function decreaseTargetSize(delta: number, survey: Survey, world: World): Decision {
  if (delta >= 0) throw new Refusal("invalid", `the delta of a decrease must be negative, not ${delta}`);
  const isCancellable = (facts: Facts): boolean => {
    const { member, machine } = facts;
    if (member.deleting || member.adopted || member.joinedAt !== undefined || mayBeAtWork(facts, world)) return false;
    const state = machine?.state ?? member.machineState;
    return state !== "running" && state !== "unknown" && (!member.ran || nodesAreFresh(world));
  };
  const progress = ({ member, machine }: Facts): number => {
    if (!survey.rules.isAbsent(machine)) return 2;
    return member.accepted && !member.failure ? 1 : 0;
  };
  // Of equals, the newest goes: it is the furthest from being of use.
  const cancelled = survey.members
    .filter(isCancellable)
    .reverse()
    .sort((a, b) => progress(a) - progress(b))
    .slice(0, -delta);
  if (cancelled.length === 0) {
    throw new Refusal(
      "precondition",
      `group ${world.config.id} has nothing to cancel: every member has joined or may have a running machine`,
    );
  }
  return { record: markDeleting(new Map(cancelled.map(({ member }) => [member, member.ids])), survey) };
}

export function deleteNodes(
  nodes: readonly NodeToDelete[],
  groupOf: (node: NodeToDelete) => string | undefined,
  survey: Survey,
  world: World,
): Decision {
  const { id, minSize } = world.config;
  const roster = rosterOf(survey, world);
  const doomed = new Map<Member, Member["ids"]>();
  const spared: string[] = [];
  let takesWorking = false;
  for (const node of nodes) {
    const label = plainText(node.name || node.providerId, 200) || "with no name";
    const facts = place(roster, node);
    const home = typeof facts === "object" ? id : groupOf(node);
    if (home !== undefined && home !== id) {
      throw new Refusal("invalid", `node ${label} belongs to group ${home}, not to ${id}`);
    }
    if (facts === undefined) throw new Refusal("not-found", `node ${label} is not a member of group ${id}`);
    if (facts === "ambiguous") {
      throw new Refusal("precondition", `the name and the provider id of node ${label} are those of different members`);
    }
    if (facts === "gone" || facts.member.deleting) continue;
    const { member, contested } = facts;
    if (contested !== undefined) {
      throw new Refusal("precondition", `node ${label} cannot be placed: ${contested} is claimed by two members`);
    }
    if (node.fake && mayBeAtWork(facts, world)) {
      const why = facts.node ? `it has the Node ${facts.node.name}` : "it may be running, and no Node watch can say";
      spared.push(`${label} (${why})`);
      continue;
    }
    takesWorking ||= !node.fake && !member.failure;
    // The id that it was named by is kept, so that a repeat of the request is recognised.
    const isNewId = node.providerId !== "" && !roster.byId.has(node.providerId);
    doomed.set(member, isNewId ? [node.providerId, ...(member.ids ?? [])] : member.ids);
  }

  const remaining = targetSizeOf(survey.record) - doomed.size;
  if (remaining < minSize && takesWorking) {
    throw new Refusal("precondition", `that would leave group ${id} with ${remaining}, below its minSize ${minSize}`);
  }
  const more = spared.length > 5 ? ` and ${spared.length - 5} more` : "";
  const message = `not deleted without a drain: ${spared.slice(0, 5).join(", ")}${more}`;
  return {
    record: markDeleting(doomed, survey),
    refusal: spared.length > 0 ? new Refusal("precondition", message) : undefined,
  };
}

function markDeleting(doomed: ReadonlyMap<Member, Member["ids"]>, { record, rules }: Survey): GroupRecord {
  if (doomed.size === 0) return record;
  const members = record.members.map((member) =>
    doomed.has(member) ? amend(member, { ids: doomed.get(member), deleting: true }) : member,
  );
  return rules.afterRemoval({ ...record, members });
}

import type { GroupRecord, Member } from "../../state/group-record.js";
import { plainText, someOf } from "../../support/text.js";
import { mayBeAtWork, type MatchedGroup, type MatchedMember } from "../match/match-group.js";
import { findMember, memberLookupOf } from "../match/member-lookup.js";
import { hasJoined, isLeaving, targetSizeOf, withRemoval } from "../model/member.js";
import { isHeld, isReady } from "../model/node.js";
import { nodesAreFresh, type Observations } from "../model/observations.js";
import { retirementOf, successorsOf } from "../model/retirement.js";
import { withChanges } from "../model/with-changes.js";
import { Refusal } from "../refusal.js";
import type { NodeToDelete } from "../types.js";
import { rulesOf } from "./kinds/index.js";
import { obstacleToGrowth } from "./limits.js";

// Twice the nodes that Kubernetes supports. Each member costs memory before anything can refuse it.
const LARGEST_INCREASE = 10_000;

/** The record to save. A request that is refused whole throws instead. */
export interface Decision {
  readonly record: GroupRecord;
  /** The part of the request that was refused, to be reported once the rest is saved. */
  readonly refusal?: Refusal;
}

export function increaseSize(delta: number, group: MatchedGroup, seen: Observations): Decision {
  if (delta <= 0) throw new Refusal("invalid", `the delta of an increase must be positive, not ${delta}`);
  checkGrowth(delta, group, seen);
  if (delta > LARGEST_INCREASE)
    throw new Refusal("invalid", `one increase adds at most ${LARGEST_INCREASE} members, not ${delta}`);
  return { record: rulesOf(group).add(delta, group, seen) };
}

export function wakeHost(hostName: string, group: MatchedGroup, seen: Observations): Decision {
  const record = rulesOf(group).addNamed(hostName, group, seen);
  if (typeof record === "string") {
    throw new Refusal(
      "precondition",
      `group ${seen.config.id} cannot switch on ${plainText(hostName, 200)}: ${record}`,
    );
  }
  checkGrowth(1, group, seen);
  return { record };
}

function checkGrowth(delta: number, group: MatchedGroup, seen: Observations): void {
  const obstacle = obstacleToGrowth(delta, group, seen);
  if (obstacle)
    throw new Refusal(obstacle.reason === "DriverFailing" ? "unavailable" : "precondition", obstacle.message);
}

/** Cancels what it can: the autoscaler's delta is often too large, and a refusal abandons its loop. */
export function decreaseTargetSize(delta: number, group: MatchedGroup, seen: Observations): Decision {
  if (delta >= 0) throw new Refusal("invalid", `the delta of a decrease must be negative, not ${delta}`);
  const successors = successorsOf(group.record);
  const isCancellable = (matched: MatchedMember): boolean => {
    const { member, machine } = matched;
    if (isLeaving(member) || member.adopted || hasJoined(member) || mayBeAtWork(matched, seen)) return false;
    if (successors.has(member.name) || retirementOf(group.record, member.name)) return false;
    const state = machine?.state ?? member.machineState;
    return state !== "running" && state !== "unknown" && (!member.ran || nodesAreFresh(seen));
  };
  const progress = ({ member, machine }: MatchedMember): number => {
    if (!rulesOf(group).isAbsent(machine)) return 2;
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
      `group ${seen.config.id} has nothing to cancel: every member has joined, replaces another or may have a running machine`,
    );
  }
  const removal = { askedAt: seen.now, undrained: true };
  return {
    record: withRemovals(
      new Map(cancelled.map(({ member }) => [member, withRemoval(member, undefined, removal, seen)])),
      group,
    ),
  };
}

export function deleteNodes(
  nodes: readonly NodeToDelete[],
  groupOf: (node: NodeToDelete) => string | undefined,
  group: MatchedGroup,
  seen: Observations,
): Decision {
  const { id, minSize } = seen.config;
  const lookup = memberLookupOf(group, rulesOf(group), seen);
  const doomed = new Map<Member, Member>();
  const spared: string[] = [];
  let takesWorking = false;
  for (const node of nodes) {
    const label = (): string => plainText(node.name || node.providerId, 200) || "with no name";
    const matched = findMember(lookup, node);
    const home = typeof matched === "object" ? id : groupOf(node);
    if (home !== undefined && home !== id) {
      throw new Refusal("invalid", `node ${label()} belongs to group ${home}, not to ${id}`);
    }
    if (matched === undefined) throw new Refusal("not-found", `node ${label()} is not a member of group ${id}`);
    if (matched === "ambiguous") {
      throw new Refusal(
        "precondition",
        `the name and the provider id of node ${label()} are those of different members`,
      );
    }
    if (matched === "gone" || isLeaving(matched.member)) continue;
    const { member, contested } = matched;
    if (contested !== undefined) {
      throw new Refusal("precondition", `node ${label()} cannot be placed: ${contested} is claimed by two members`);
    }
    if (isHeld(matched.node)) throw new Refusal("precondition", `node ${label()} is held by kubellows.dev/hold`);
    if (node.fake && mayBeAtWork(matched, seen)) {
      const why = matched.node
        ? `it has the Node ${matched.node.name}`
        : "it may be running, and no Node watch can say";
      spared.push(`${label()} (${why})`);
      continue;
    }
    const isDead = nodesAreFresh(seen) && matched.node !== undefined && !isReady(matched.node);
    takesWorking ||= !node.fake && !member.failure && !isDead;
    // The id that it was named by is kept, so that a repeat of the request is recognised.
    const isNewId = node.providerId !== "" && !lookup.byId.has(node.providerId);
    const named = isNewId ? withChanges(member, { ids: [node.providerId, ...(member.ids ?? [])] }) : member;
    doomed.set(
      member,
      withRemoval(named, matched.node, { askedAt: seen.now, undrained: node.fake || undefined }, seen),
    );
  }

  const remaining = targetSizeOf(group.record) - doomed.size;
  if (remaining < minSize && takesWorking) {
    throw new Refusal("precondition", `that would leave group ${id} with ${remaining}, below its minSize ${minSize}`);
  }
  const message = `not deleted without a drain: ${someOf(spared, 5)}`;
  return {
    record: withRemovals(doomed, group),
    refusal: spared.length > 0 ? new Refusal("precondition", message) : undefined,
  };
}

function withRemovals(doomed: ReadonlyMap<Member, Member>, group: MatchedGroup): GroupRecord {
  const { record } = group;
  if (doomed.size === 0) return record;
  return rulesOf(group).afterRemoval({
    ...record,
    members: record.members.map((member) => doomed.get(member) ?? member),
  });
}

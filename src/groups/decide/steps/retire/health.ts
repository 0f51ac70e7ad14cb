import type { NodeRecord } from "../../../../cluster/types.js";
import type { RepairConfig } from "../../../../config/types.js";
import type { Episode, Member } from "../../../../state/group-record.js";
import type { MatchedGroup, MatchedMember } from "../../../match/match-group.js";
import { forgottenAt, isOngoing, nextEpisode } from "../../../model/episode.js";
import { countsTowardsTarget, hasJoined } from "../../../model/member.js";
import { isReady } from "../../../model/node.js";
import { nodesAreFresh, type Observations } from "../../../model/observations.js";
import { countOf } from "../../../model/retirement.js";
import { equalOr, withChanges } from "../../../model/with-changes.js";
import { mapMembers, soonest, type Step } from "../../step.js";

// A Node that is well for less than this between two bad spells is flapping, and its time goes on counting.
const LONGEST_FLAP_MS = 60_000;

/** Notes since when each Node has been unwell, and whether too many are for a repair to be the answer. */
export const health: Step = {
  learn(group, seen) {
    const { repair } = seen.config;
    if (repair && !nodesAreFresh(seen)) return group.record;
    const record = mapMembers(group, (matched) => withUnwell(matched, seen));
    const { unwell, limit } = unwellCountOf(group, seen);
    // Nodes that went together do not come back together, so the last of them get their time afresh.
    const breaker = repair && nextEpisode(record.breaker, unwell > limit, seen.now, repair.afterMs);
    return withChanges(record, { breaker });
  },
  wakeAt(group, seen) {
    const { repair } = seen.config;
    if (!repair) return undefined;
    const times = group.members.filter(({ member }) => member.unwell).map((matched) => repairDueAt(matched, seen));
    return soonest(seen, [...times, forgottenAt(group.record.breaker, repair.afterMs)]);
  },
};

interface Ailment {
  readonly type: string;
  readonly afterMs: number;
}

function ailmentsOf(node: NodeRecord, repair: RepairConfig): Ailment[] {
  const listed = repair.conditions.filter(({ type, status }) => node.conditions[type]?.status === status);
  return isReady(node) ? listed : [{ type: "Ready", afterMs: repair.afterMs }, ...listed];
}

function isEstablished(member: Member): boolean {
  return countsTowardsTarget(member) && (hasJoined(member) || member.adopted === true);
}

export function isUnwell({ member, node }: MatchedMember, { config }: Observations): boolean {
  if (!config.repair || !node || !isEstablished(member)) return false;
  return ailmentsOf(node, config.repair).length > 0;
}

function unwellCountOf({ members }: MatchedGroup, seen: Observations): { unwell: number; limit: number } {
  const { repair } = seen.config;
  if (!repair) return { unwell: 0, limit: 1 };
  // Members that have yet to join cannot be unwell, and would make an outage look small.
  const size = members.filter(({ member }) => isEstablished(member)).length;
  const unwell = members.filter((matched) => isUnwell(matched, seen)).length;
  return { unwell, limit: Math.max(countOf(repair.maxUnhealthy, size, Math.floor), 1) };
}

/** When its Node will have been unwell for long enough. Undefined while it is well. */
export function repairDueAt(matched: MatchedMember, seen: Observations): number | undefined {
  const { member, node } = matched;
  const { repair } = seen.config;
  if (!repair || !node || !isUnwell(matched, seen)) return undefined;
  const dueTimes = ailmentsOf(node, repair).map(({ type, afterMs }) => {
    const reported = node.conditions[type]?.since;
    // The reported time is in whole seconds. Of our two clocks, the one that makes it more recent is believed.
    const reportedAt = reported === undefined ? seen.now : reported + 1000 + Math.max(seen.now - seen.wallTime, 0);
    return Math.min(member.unwell?.[type]?.since ?? seen.now, reportedAt) + afterMs;
  });
  return Math.min(...dueTimes);
}

/** Why nothing is repaired now. */
export function obstacleToRepair(group: MatchedGroup, seen: Observations): string | undefined {
  const { breaker } = group.record;
  if (!nodesAreFresh(seen)) return "the Node watch is not fresh";
  if (!breaker) return undefined;
  if (!isOngoing(breaker)) return "many Nodes were unwell until a moment ago";
  const { unwell, limit } = unwellCountOf(group, seen);
  return `${unwell} Nodes are unwell, and repair.maxUnhealthy allows ${limit}`;
}

function withUnwell(matched: MatchedMember, seen: Observations): Member {
  const { member, node } = matched;
  const { repair } = seen.config;
  const ailments = repair && node && isUnwell(matched, seen) ? ailmentsOf(node, repair).map(({ type }) => type) : [];
  if (!member.unwell && ailments.length === 0) return member;
  const memoryMs = Math.min((repair?.afterMs ?? 0) / 2, LONGEST_FLAP_MS);
  const episodes = [...new Set([...Object.keys(member.unwell ?? {}), ...ailments])].flatMap(
    (type): [string, Episode][] => {
      const episode = nextEpisode(member.unwell?.[type], ailments.includes(type), seen.now, memoryMs);
      return episode ? [[type, episode]] : [];
    },
  );
  return withChanges(member, {
    unwell: episodes.length > 0 ? equalOr(member.unwell, Object.fromEntries(episodes)) : undefined,
  });
}

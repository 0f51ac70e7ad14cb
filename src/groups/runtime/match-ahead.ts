import type { GroupRecord } from "../../state/group-record.js";
import { RULES } from "../decide/kinds/index.js";
import type { GroupHost } from "../group-host.js";
import { matchGroup, type MatchedGroup } from "../match/match-group.js";
import type { Observations } from "../model/observations.js";
import { giveWay, isLarge } from "./give-way.js";

export type Matcher = (record: GroupRecord, seen: Observations) => MatchedGroup;

export const matchNow: Matcher = (record, seen) => matchGroup(record, RULES[record.kind], seen);

/**
 * Matches a large group, and then gives way to RPCs. The matcher that it resolves to uses that match if only Nodes have
 * changed meanwhile, which is the same as a watch that is a moment behind. Otherwise it matches afresh: a Node that was
 * missing from a stale watch, for one, must not be taken for missing from a fresh one.
 */
export async function matchAhead(
  record: GroupRecord | undefined,
  observe: () => Observations,
  host: Pick<GroupHost, "clock" | "claimsVersion">,
): Promise<Matcher> {
  if (!record || !isLarge(record)) return matchNow;
  const groundsOf = (current: GroupRecord, seen: Observations): unknown[] => [
    current,
    seen.config,
    seen.listing,
    seen.listingFault,
    seen.nodes?.health.state,
    seen.wallOffset,
    host.claimsVersion(),
  ];
  const earlier = observe();
  const grounds = groundsOf(record, earlier);
  const group = matchNow(record, earlier);
  await giveWay(host.clock);
  return (current, seen) =>
    groundsOf(current, seen).every((ground, index) => ground === grounds[index]) ? group : matchNow(current, seen);
}

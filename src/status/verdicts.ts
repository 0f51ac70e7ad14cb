// This runs in the page too.
import type { GroupVerdict, UnscheduledStatus } from "./types.js";

/** The verdicts on a pod that suits the group, the most pressing first. Any other says that it was never meant for it. */
const SUITED = ["Failing", "Paused", "AtMaxSize", "Fits"];

export function isSuited({ reason }: GroupVerdict): boolean {
  return SUITED.includes(reason);
}

/** That group's verdict or, with none named, the most promising. */
export function verdictOn({ groups }: UnscheduledStatus, groupId?: string): GroupVerdict | undefined {
  return groupId ? groups.find(({ id }) => id === groupId) : groups[0];
}

/** First the workloads that wait for a group that cannot grow, and last those that suit none. */
export function mostPressingFirst(entries: readonly UnscheduledStatus[], groupId?: string): UnscheduledStatus[] {
  const rankOf = (entry: UnscheduledStatus): number => {
    const rank = entry.class === "Gated" ? -1 : SUITED.indexOf(verdictOn(entry, groupId)?.reason ?? "");
    return rank < 0 ? SUITED.length : rank;
  };
  return [...entries].sort((a, b) => rankOf(a) - rankOf(b));
}

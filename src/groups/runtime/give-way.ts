import type { GroupRecord } from "../../state/group-record.js";
import { sleep, type Clock } from "../../support/clock.js";

// Below this, a whole pass takes about 10 ms.
const LARGE_GROUP = 1000;
// An RPC takes a few turns of the event loop. Other work may use up one gap, so there are several.
const GAPS = 3;
const GAP_MS = 1;

export function isLarge({ members }: GroupRecord): boolean {
  return members.length >= LARGE_GROUP;
}

/** Lets a waiting RPC finish before the next long piece of work. */
export async function giveWay(clock: Clock): Promise<void> {
  for (let gap = 0; gap < GAPS; gap++) await sleep(clock, GAP_MS);
}

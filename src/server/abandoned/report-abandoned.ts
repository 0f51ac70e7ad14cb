import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import type { Abandoned } from "../../status/types.js";
import type { Clock } from "../../support/clock.js";
import type { Logger } from "../../support/log.js";
import { messageOf } from "../../support/text.js";
import type { AbandonedSearch, Surroundings } from "./abandoned-search.js";

const LONGEST_PAUSE_ON_TRAIL_MS = 30_000;
// Short of a reload, only a restored backup brings a group into the store.
const IDLE_PAUSE_MS = 10 * 60_000;

interface AbandonedReportOptions {
  readonly search: AbandonedSearch;
  readonly surroundings: () => Omit<Surroundings, "signal">;
  /** Called after every search, with the same object while nothing has changed. */
  readonly found: (abandoned: Abandoned) => void;
  readonly clock: Clock;
  readonly log: Logger;
}

interface AbandonedReport {
  /** Gives up a search that is under way, and begins another. */
  searchNow(): void;
  stop(): void;
}

/** Searches again and again from the first `searchNow`: as often as drivers are polled while there is something to find. */
export function reportAbandoned({ search, surroundings, found, clock, log }: AbandonedReportOptions): AbandonedReport {
  let last: Abandoned = { groups: [] };
  let current: AbortController | undefined;
  let cancelPause: (() => void) | undefined;

  function stop(): void {
    current?.abort(new Error("the search was given up"));
    cancelPause?.();
  }

  function searchNow(): void {
    stop();
    const { signal } = (current = new AbortController());
    setMaxListeners(0, signal);
    const given = surroundings();
    void search
      .search({ ...given, signal })
      .catch((error: unknown): Abandoned => ({ ...last, error: messageOf(error) }))
      .then((abandoned) => {
        if (signal.aborted) return;
        const pollsMs = given.drivers.map(({ config }) => config.pollIntervalMs);
        const retryMs = abandoned.error === undefined ? IDLE_PAUSE_MS : LONGEST_PAUSE_ON_TRAIL_MS;
        cancelPause = clock.after(
          search.isOnTrail ? Math.min(LONGEST_PAUSE_ON_TRAIL_MS, ...pollsMs) : retryMs,
          searchNow,
        );
        if (!isDeepStrictEqual(abandoned, last)) {
          logChanges(log, last, abandoned);
          last = abandoned;
        }
        found(last);
      });
  }

  return { searchNow, stop };
}

function logChanges(log: Logger, before: Abandoned, { groups, error }: Abandoned): void {
  if (error !== undefined && error !== before.error) log.warn({ error }, "cannot check for groups that were removed");
  for (const { id, machineCount } of groups) {
    if (before.groups.some((group) => group.id === id)) continue;
    log.warn({ group: id, machines: machineCount }, "a group that is no longer configured still has machines");
  }
  for (const { id } of before.groups) {
    if (!groups.some((group) => group.id === id))
      log.info({ group: id }, "the group has no abandoned machines any more");
  }
}

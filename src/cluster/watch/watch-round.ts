import { setImmediate } from "node:timers/promises";
import { instantOf, sleep, type Clock, type Instant } from "../../support/clock.js";
import { startDeadline } from "../../support/deadline.js";
import type { KubeClient, Query } from "../api/client.js";

// A quiet stream looks like a dead one, and bookmarks come a minute apart. So each round of watching is short: opening
// the next one shows that the link works, and replays whatever a dead connection swallowed.
const ROUND_SECONDS = 5;
export const SILENCE_MS = 7000;
// Only for a server that ignores `timeoutSeconds` and never falls silent.
const LONGEST_ROUND_MS = 60 * 60_000;
// The server accepts a watch first, and only then sends the backlog or says that the version is too old.
const SETTLE_MS = 1000;
// A batch of this size is part of a backlog, and the next follows at once.
const BATCH_BYTES = 1024 * 1024;
// A thread that is short of CPU may run a timer before it reads what is waiting, but not one after another.
const SILENT_CHECKS_TO_DRAIN = 3;

export interface WatchTarget {
  readonly client: KubeClient;
  readonly clock: Clock;
  /** Of the collection, such as `/api/v1/pods`. */
  readonly path: string;
  readonly query?: Query;
  /** How long events are left to gather after a batch. One by one, they take half as much CPU time again. */
  readonly gatherMs?: number;
}

export interface RoundListener {
  /** One event's JSON. Throwing ends the round. */
  line(line: string): void;
  /** The round has brought more than a connection holds, so a backlog may be waiting, and its lines may be of any age. */
  busy(): void;
  /** The stream has held long enough to prove that nothing from before `openedAt` is missing. */
  settled(openedAt: Instant): void;
  /** It has been silent for long enough to prove that, even after it was busy. */
  drained(openedAt: Instant): void;
}

/** Reads the events after `version`, until the server ends the stream or falls silent. */
export async function watchOneRound(
  { client, clock, path, query, gatherMs }: WatchTarget,
  version: string | undefined,
  stopped: AbortSignal,
  listener: RoundListener,
): Promise<void> {
  stopped.throwIfAborted();
  const round = startDeadline(clock, SILENCE_MS, { signal: stopped });
  let cancelSettle: (() => void) | undefined;
  let partialLine = "";
  let bytes = 0;
  let silentChecks = 0;

  const onOpen = (): void => {
    const openedAt = instantOf(clock);
    const check = (): void => {
      cancelSettle = clock.after(SETTLE_MS, check);
      if (++silentChecks === SILENT_CHECKS_TO_DRAIN) listener.drained(openedAt);
    };
    cancelSettle = clock.after(SETTLE_MS, () => {
      check();
      listener.settled(openedAt);
    });
  };
  const onText = async (text: string): Promise<void> => {
    bytes += text.length;
    silentChecks = 0;
    // A busy round gets no more time, since only the start of the next can show how far behind it is.
    if (bytes < BATCH_BYTES) round.restart();
    else listener.busy();
    const lines = (partialLine + text).split("\n");
    partialLine = lines.pop() ?? "";
    for (const line of lines) if (line.trim() !== "") listener.line(line);
    if (gatherMs && text.length < BATCH_BYTES) await sleep(clock, gatherMs, round.signal);
    // Lets waiting RPCs run.
    await setImmediate();
    stopped.throwIfAborted();
  };

  const watch = { watch: true, allowWatchBookmarks: true, timeoutSeconds: ROUND_SECONDS };
  try {
    await client.stream(
      {
        method: "GET",
        path,
        query: { ...query, ...watch, resourceVersion: version },
        signal: round.signal,
        timeoutMs: LONGEST_ROUND_MS,
        readAheadBytes: gatherMs && BATCH_BYTES,
      },
      onOpen,
      onText,
    );
  } catch (error) {
    if (!round.signal.aborted) throw error;
  } finally {
    round.end();
    cancelSettle?.();
  }
}

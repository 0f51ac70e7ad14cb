import { hasStatus } from "../../cluster/api/kube-error.js";
import { backoffMs, type Clock } from "../../support/clock.js";
import type { Logger } from "../../support/log.js";
import { messageOf } from "../../support/text.js";

const BURST_MS = 250;
// Together, at most 48 writes a second: status must never crowd out the cluster's real work.
const WRITES_PER_ROUND = 12;
const WRITES_AT_ONCE = 4;
// Most jobs find nothing to write. This keeps thousands of them from holding up RPCs.
const JOBS_PER_ROUND = 500;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 30_000;

/** Looks at the newest state, and starts a write if one is needed. */
type Job = () => Promise<void> | undefined;

interface Entry {
  readonly job: Job;
  readonly urgent: boolean;
}

interface WriteQueueOptions {
  readonly clock: Clock;
  readonly log: Logger;
  readonly signal: AbortSignal;
  /** Called before each round, and may add jobs. Nothing runs unless it returns true. */
  prepare(): boolean;
}

/** Runs jobs in paced rounds, first come first served. One key has one place in line, so a burst makes one write. */
export class WriteQueue {
  readonly #options: WriteQueueOptions;
  readonly #urgent = new Map<string, Entry>();
  readonly #ordinary = new Map<string, Entry>();
  readonly #failed = new Map<string, Entry>();
  #retries = 0;
  #warned = false;
  #running = false;
  #woken = false;
  #cancelRound: (() => void) | undefined;
  #cancelRetry: (() => void) | undefined;

  constructor(options: WriteQueueOptions) {
    this.#options = options;
    options.signal.addEventListener("abort", () => {
      this.#cancelRound?.();
      this.#cancelRetry?.();
    });
  }

  add(key: string, job: Job, { urgent = false } = {}): void {
    (urgent ? this.#urgent : this.#ordinary).set(key, { job, urgent });
    this.wake();
  }

  /** Asks for a round. */
  wake(): void {
    this.#woken = true;
    if (this.#running || this.#options.signal.aborted) return;
    this.#cancelRound ??= this.#options.clock.after(BURST_MS, () => void this.#round());
  }

  async #round(): Promise<void> {
    this.#cancelRound = undefined;
    this.#running = true;
    const ready = this.#options.prepare();
    this.#woken = false;
    const budget = { writes: WRITES_PER_ROUND, jobs: JOBS_PER_ROUND };
    if (ready) await Promise.all(Array.from({ length: WRITES_AT_ONCE }, () => this.#work(budget)));
    this.#running = false;
    if (this.#woken || (ready && this.#urgent.size + this.#ordinary.size > 0)) this.wake();
    else if (ready && this.#failed.size === 0) [this.#retries, this.#warned] = [0, false];
  }

  async #work(budget: { writes: number; jobs: number }): Promise<void> {
    while (budget.writes > 0 && budget.jobs-- > 0 && !this.#options.signal.aborted) {
      // The second half of a round is for ordinary jobs, if there are any, so that they cannot starve.
      const urgentFirst = budget.writes > WRITES_PER_ROUND / 2 ? this.#urgent.size > 0 : this.#ordinary.size === 0;
      const line = urgentFirst ? this.#urgent : this.#ordinary;
      const [next] = line;
      if (!next) return;
      const [key, entry] = next;
      line.delete(key);
      try {
        const write = entry.job();
        if (!write) continue;
        budget.writes--;
        await write;
      } catch (error) {
        budget.writes = 0;
        this.#retryLater(key, entry, error);
      }
    }
  }

  #retryLater(key: string, entry: Entry, error: unknown): void {
    const { clock, log, signal } = this.#options;
    if (signal.aborted) return;
    // A conflict only means that the watch is a moment behind.
    if (!this.#warned && !hasStatus(error, 409)) {
      this.#warned = true;
      log.warn({ error: messageOf(error) }, "cannot write status to the cluster; retrying");
    }
    this.#failed.set(key, entry);
    this.#cancelRetry ??= clock.after(backoffMs(++this.#retries, FIRST_RETRY_MS, LONGEST_RETRY_MS), () => {
      this.#cancelRetry = undefined;
      for (const [failedKey, { job, urgent }] of this.#failed) this.add(failedKey, job, { urgent });
      this.#failed.clear();
    });
  }
}

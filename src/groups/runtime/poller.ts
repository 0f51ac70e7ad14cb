import type { Listing } from "../../drivers/listing.js";
import type { CallResult } from "../../drivers/runtime/guarded-driver.js";
import { backoffMs, type Clock } from "../../support/clock.js";
import type { Observations } from "../model/observations.js";
import { timedListing, type TimedListing } from "../model/timed-listing.js";

const SOON_MS = 200;
// A listing costs in proportion to its length, or a large group that keeps changing would do little else.
const SOON_MS_PER_MACHINE = 0.4;
const SHORTEST_BUSY_INTERVAL_MS = 1000;
const FIRST_RETRY_MS = 1000;
const FAILURES_THAT_LAST = 3;
// A listing is overdue after a poll interval, but not sooner than this, or than a few times what the last one took.
const SHORTEST_PATIENCE_MS = 3000;
const OVERDUE_LASTS_MS = 60_000;

export interface PollerOptions {
  readonly clock: Clock;
  readonly intervalMs: () => number;
  /** Must call `began` just before the backend is called. */
  readonly list: (began: () => void) => Promise<CallResult<Listing>>;
  /** Called after every attempt and when one becomes overdue, with the listing if there is a new one. */
  readonly polled: (listing: TimedListing | undefined, errorBefore: string | undefined) => void;
}

/** Lists one group's machines, one call at a time: slowly when quiet, faster while machines come or go. */
export class Poller {
  listing?: TimedListing;
  fault: Observations["listingFault"];
  #failures = 0;
  #isStarted = false;
  #isListing = false;
  #lastEndedAt?: number;
  #lastTookMs?: number;
  #watchedMs = 0;
  #busy = false;
  #nudged = false;
  #cancelTimer?: () => void;

  constructor(private readonly options: PollerOptions) {}

  start(): void {
    this.#isStarted = true;
    this.#schedule();
  }

  stop(): void {
    this.#isStarted = false;
    this.#cancelTimer?.();
  }

  /** Drops what another backend has said. */
  forget(): void {
    this.listing = undefined;
    this.#lastTookMs = undefined;
  }

  setBusy(busy: boolean): void {
    if (busy === this.#busy) return;
    this.#busy = busy;
    this.#schedule();
  }

  /** Asks for one listing soon, because something has just changed in the backend. */
  nudge(): void {
    this.#nudged = true;
    this.#schedule();
  }

  #schedule(): void {
    if (!this.#isStarted || this.#isListing) return;
    const { clock } = this.options;
    this.#cancelTimer?.();
    // At least a millisecond on, since only a listing that starts after a call has ended can vouch for that call.
    const delayMs = Math.max((this.#lastEndedAt ?? -Infinity) + this.#gapMs() - clock.now(), 1);
    this.#cancelTimer = clock.after(delayMs, () => void this.#poll());
  }

  #gapMs(): number {
    const quietMs = this.options.intervalMs();
    if (this.#failures > 0) return backoffMs(this.#failures, Math.min(FIRST_RETRY_MS, quietMs), quietMs);
    const soonMs = Math.max(SOON_MS, (this.listing?.machines.length ?? 0) * SOON_MS_PER_MACHINE);
    if (this.#nudged) return Math.min(quietMs, soonMs);
    return this.#busy ? Math.min(quietMs, Math.max(quietMs / 10, SHORTEST_BUSY_INTERVAL_MS, soonMs)) : quietMs;
  }

  async #poll(): Promise<void> {
    const { clock, list, polled, intervalMs } = this.options;
    this.#isListing = true;
    this.#nudged = false;
    let startedAt = clock.now();
    // A process that was suspended has watched nothing meanwhile.
    this.#watchedMs += Math.min(startedAt - (this.#lastEndedAt ?? startedAt), intervalMs());
    const patienceMs = Math.max(intervalMs(), SHORTEST_PATIENCE_MS);
    const tookMs = this.#lastTookMs;
    this.#watchForOverdue(
      patienceMs,
      "its turn has not come, because the driver is opening, is busy or has asked for a pause",
    );
    const result = await list(() => {
      startedAt = clock.now();
      this.#cancelTimer?.();
      // Nothing says how long the first may take, and nothing rests on an earlier one.
      if (tookMs !== undefined) this.#watchForOverdue(Math.max(patienceMs, 3 * tookMs), "the driver has not answered");
    });
    this.#cancelTimer?.();
    this.#isListing = false;
    if (!this.#isStarted) return;
    this.#lastEndedAt = clock.now();
    const errorBefore = this.fault?.message;
    if (result.status === "ok") {
      this.listing = timedListing(result.value, startedAt, this.#watchedMs, this.listing);
      this.#lastTookMs = this.#lastEndedAt - startedAt;
      this.#failures = 0;
      this.fault = undefined;
    } else if (result.status === "failed") {
      this.#failures += 1;
      this.fault = {
        message: result.message,
        lasts: this.#failures >= FAILURES_THAT_LAST || this.fault?.lasts === true,
      };
    } else {
      this.#nudged = true;
    }
    this.#schedule();
    polled(result.status === "ok" ? this.listing : undefined, errorBefore);
  }

  #watchForOverdue(limitMs: number, why: string, lasts = false): void {
    const { clock, polled } = this.options;
    this.#cancelTimer = clock.after(limitMs, () => {
      const before = this.fault;
      // The reason for a pause is in the failure that came before it.
      this.fault = {
        message: before?.message ?? `the listing is overdue: ${why}`,
        lasts: lasts || before?.lasts === true,
      };
      if (!lasts) this.#watchForOverdue(OVERDUE_LASTS_MS, why, true);
      polled(undefined, before?.message);
    });
  }
}

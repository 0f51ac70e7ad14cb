import type { CallResult } from "../../drivers/runtime/guarded-driver.js";
import type { Listing } from "../../drivers/listing.js";
import { backoffMs, type Clock } from "../../support/clock.js";
import { timedListing, type TimedListing } from "../model/observations.js";

const SOON_MS = 200;
const SHORTEST_BUSY_INTERVAL_MS = 1000;
const FIRST_RETRY_MS = 1000;

export interface PollerOptions {
  readonly clock: Clock;
  readonly intervalMs: () => number;
  readonly list: () => Promise<CallResult<Listing>>;
  /** Called after every attempt, with the listing if there is a new one. */
  readonly polled: (listing: TimedListing | undefined, errorBefore: string | undefined) => void;
}

/** Lists one group's machines, one call at a time: slowly when quiet, faster while machines come or go. */
export class Poller {
  listing?: TimedListing;
  failures = 0;
  error?: string;
  #state: "stopped" | "waiting" | "listing" = "stopped";
  #lastEndedAt = -Infinity;
  #busy = false;
  #nudged = false;
  #cancelTimer?: () => void;

  constructor(private readonly options: PollerOptions) {}

  start(): void {
    if (this.#state !== "stopped") return;
    this.#state = "waiting";
    this.#schedule();
  }

  stop(): void {
    this.#state = "stopped";
    this.#cancelTimer?.();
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
    if (this.#state !== "waiting") return;
    const { clock } = this.options;
    this.#cancelTimer?.();
    // At least a millisecond on, since only a listing that starts after a call has ended can vouch for that call.
    const delayMs = Math.max(this.#lastEndedAt + this.#gapMs() - clock.now(), 1);
    this.#cancelTimer = clock.after(delayMs, () => void this.#poll());
  }

  #gapMs(): number {
    const quietMs = this.options.intervalMs();
    if (this.failures > 0) return backoffMs(this.failures, Math.min(FIRST_RETRY_MS, quietMs), quietMs);
    if (this.#nudged) return Math.min(quietMs, SOON_MS);
    return this.#busy ? Math.min(quietMs, Math.max(quietMs / 10, SHORTEST_BUSY_INTERVAL_MS)) : quietMs;
  }

  async #poll(): Promise<void> {
    const { clock, list, polled } = this.options;
    this.#state = "listing";
    this.#nudged = false;
    const startedAt = clock.now();
    const result = await list();
    if (this.#state !== "listing") return;
    this.#state = "waiting";
    this.#lastEndedAt = clock.now();
    const errorBefore = this.error;
    if (result.status === "ok") {
      this.listing = timedListing(result.value, startedAt);
      this.failures = 0;
      this.error = undefined;
    } else if (result.status === "failed") {
      this.failures += 1;
      this.error = result.message;
    } else {
      this.#nudged = true;
    }
    this.#schedule();
    polled(result.status === "ok" ? this.listing : undefined, errorBefore);
  }
}

import { instantOf, timeSince, type Clock, type Instant } from "../../support/clock.js";
import { formatDuration } from "../../support/duration.js";
import type { WatchHealth } from "../types.js";

/** How long proof that a watch is current stays good. */
const FRESH_FOR_MS = 10_000;

const FRESH: WatchHealth = { state: "fresh" };
const WORST_FIRST: readonly WatchHealth["state"][] = ["forbidden", "off", "unsynced", "stale", "fresh"];

export function worseHealth(a: WatchHealth, b: WatchHealth): WatchHealth {
  return WORST_FIRST.indexOf(b.state) < WORST_FIRST.indexOf(a.state) ? b : a;
}

/** A watch's health. Freshness has to be earned again and again, so a link that says nothing loses it. */
export class WatchFreshness {
  readonly #clock: Clock;
  readonly #onChange: (health: WatchHealth) => void;
  readonly #silent: WatchHealth;
  readonly #behind: WatchHealth;
  /** What it is once the proof has run out. */
  #lapsed: WatchHealth;
  #health: WatchHealth;
  #synced = false;
  #reported = false;
  #provenAt: Instant = { monotonic: -Infinity, wall: -Infinity };
  #cancelTimer: (() => void) | undefined;

  constructor(clock: Clock, path: string, onChange: (health: WatchHealth) => void) {
    this.#clock = clock;
    this.#onChange = onChange;
    this.#health = { state: "unsynced", message: `${path} has not been listed yet` };
    this.#silent = { state: "stale", message: `no word on ${path} for ${formatDuration(FRESH_FOR_MS)}` };
    this.#behind = {
      state: "stale",
      message: `the events of ${path} come faster than they can be read; kubellows may need more CPU`,
    };
    this.#lapsed = this.#silent;
  }

  /** It looks at the clock, so that a process that was paused knows before any of its timers has run. */
  get health(): WatchHealth {
    return this.#health === FRESH && !this.#isRecent(this.#provenAt) ? this.#lapsed : this.#health;
  }

  /** Whether a list has ever been completed. */
  get synced(): boolean {
    return this.#synced;
  }

  /** The records were complete at that time. */
  prove(asOf: Instant): void {
    this.#synced = true;
    if (!this.#isRecent(asOf)) return;
    if (!this.#isRecent(this.#provenAt) || asOf.monotonic > this.#provenAt.monotonic) this.#provenAt = asOf;
    this.#lapsed = this.#silent;
    this.#armTimer();
    this.#set(FRESH);
  }

  /** An event keeps a watch fresh, but cannot make it so: it may be the first of a long backlog. */
  extend(): void {
    if (this.health === FRESH) this.#provenAt = instantOf(this.#clock);
  }

  noteBacklog(): void {
    this.#lapsed = this.#behind;
  }

  fail(message: string, forbidden: boolean): void {
    this.#set({ state: forbidden ? "forbidden" : this.#synced ? "stale" : "unsynced", message });
  }

  stop(): void {
    this.#cancelTimer?.();
    this.#health = { state: "off", message: "the watch was stopped" };
  }

  #isRecent(proof: Instant): boolean {
    return timeSince(this.#clock, proof) < FRESH_FOR_MS;
  }

  #armTimer(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = this.#clock.after(FRESH_FOR_MS - timeSince(this.#clock, this.#provenAt), () => {
      if (this.health === FRESH) this.#armTimer();
      else this.#set(this.health);
    });
  }

  #set(health: WatchHealth): void {
    const before = this.#health.state;
    if (before === "off") return;
    // The first failure of all is news too, though the state stays `unsynced`.
    const isNews = health.state !== before || !this.#reported;
    this.#health = health;
    this.#reported = true;
    if (isNews) this.#onChange(health);
  }
}

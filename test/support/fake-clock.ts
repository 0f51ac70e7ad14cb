import { setImmediate } from "node:timers/promises";
import type { Clock } from "../../src/support/clock.js";

/** A clock that moves only when told to. */
export class FakeClock implements Clock {
  /** How far the wall clock has been stepped. */
  wallStepMs = 0;
  #now: number;
  #timers = new Set<{ at: number; callback: () => void }>();

  constructor(start = Date.UTC(2030, 0, 1)) {
    this.#now = start;
  }

  now() {
    return this.#now;
  }

  wallTime() {
    return this.#now + this.wallStepMs;
  }

  after(delayMs: number, callback: () => void) {
    const timer = { at: this.#now + Math.max(delayMs, 0), callback };
    this.#timers.add(timer);
    return () => void this.#timers.delete(timer);
  }

  /** Fires the timers that fall due, in order, and lets the promises that each one starts run before the next. */
  async advance(durationMs: number) {
    const end = this.#now + durationMs;
    for (;;) {
      await setImmediate();
      let next;
      for (const timer of this.#timers) if (timer.at <= end && (!next || timer.at < next.at)) next = timer;
      if (!next) break;
      this.#timers.delete(next);
      this.#now = Math.max(this.#now, next.at);
      next.callback();
    }
    this.#now = end;
  }
}

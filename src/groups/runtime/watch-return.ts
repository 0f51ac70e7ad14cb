import type { WatchHealth } from "../../cluster/types.js";

/** Notes when a watch is fresh again, after it was seen not to be. */
export class WatchReturn {
  #wasFresh = true;
  #at = -Infinity;

  /** When that last happened, given how the watch is now. */
  lastAt(health: WatchHealth | undefined, now: number): number {
    const isFresh = health?.state === "fresh";
    if (isFresh && !this.#wasFresh) this.#at = now;
    this.#wasFresh = isFresh;
    return this.#at;
  }
}

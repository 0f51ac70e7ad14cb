import type { Clock } from "../support/clock.js";

/** When the autoscaler was last heard from. It begins each of its loops with a Refresh. */
export class AutoscalerContact {
  #hasRefreshed = false;
  #since: number;

  constructor(private readonly clock: Clock) {
    this.#since = clock.now();
  }

  noteRefresh(): void {
    this.#hasRefreshed = true;
    this.#since = this.clock.now();
  }

  get hasRefreshed(): boolean {
    return this.#hasRefreshed;
  }

  /** Since the last Refresh or, with none yet, since this replica took charge. */
  get silentSeconds(): number {
    return (this.clock.now() - this.#since) / 1000;
  }
}

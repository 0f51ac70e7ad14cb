import type { Clock } from "../../support/clock.js";

export interface CallLimits {
  readonly concurrency: number;
  readonly requestsPerSecond?: number;
}

/** Hands out turns to call one backend. */
export class CallLimiter {
  readonly #urgent: (() => void)[] = [];
  readonly #ordinary: (() => void)[] = [];
  #lastWasUrgent = false;
  #running = 0;
  #notBefore = 0;
  #cancelTimer?: () => void;

  constructor(
    private readonly limits: CallLimits,
    private readonly clock: Clock,
  ) {}

  /** Resolves when the call may start. Every turn must be given back with `release`. */
  acquire(urgent: boolean): Promise<void> {
    return new Promise((resolve) => {
      (urgent ? this.#urgent : this.#ordinary).push(resolve);
      this.#dispatch();
    });
  }

  release(): void {
    this.#running -= 1;
    this.#dispatch();
  }

  holdFor(durationMs: number): void {
    this.#notBefore = Math.max(this.#notBefore, this.clock.now() + durationMs);
  }

  /** Lets everyone who waits through at once, so that they can see that the driver is closing. */
  flush(): void {
    this.#cancelTimer?.();
    const waiting = [...this.#urgent.splice(0), ...this.#ordinary.splice(0)];
    this.#running += waiting.length;
    for (const start of waiting) start();
  }

  #dispatch(): void {
    this.#cancelTimer?.();
    const { concurrency, requestsPerSecond } = this.limits;
    while (this.#running < concurrency && this.#urgent.length + this.#ordinary.length > 0) {
      const waitMs = this.#notBefore - this.clock.now();
      if (waitMs > 0) {
        this.#cancelTimer = this.clock.after(waitMs, () => this.#dispatch());
        return;
      }
      if (requestsPerSecond !== undefined) this.holdFor(Math.ceil(1000 / requestsPerSecond));
      // The queues take turns: under a tight rate limit, many groups' listings would otherwise starve every create.
      this.#lastWasUrgent = this.#urgent.length > 0 && !(this.#lastWasUrgent && this.#ordinary.length > 0);
      this.#running += 1;
      (this.#lastWasUrgent ? this.#urgent : this.#ordinary).shift()?.();
    }
  }
}

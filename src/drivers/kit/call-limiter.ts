import type { Clock } from "../../support/clock.js";

// A call is overdue after twice as long as its operation has lately taken, and never sooner than this.
const SOONEST_OVERDUE_MS = 5000;
// So that one slow call is soon forgotten.
const FADING = 0.8;

export interface CallLimits {
  readonly concurrency: number;
  readonly requestsPerSecond?: number;
}

/** The calls of one operation for one group. */
interface Lane {
  readonly operation: string;
  readonly group: string;
  /** Does not queue behind the others. */
  readonly isUrgent?: boolean;
}

/** Gives a turn back. A call that succeeded shows how long its operation takes. */
type Release = (succeeded?: boolean) => void;

interface Waiter {
  readonly operation: string;
  readonly laneKey: string;
  readonly start: (release: Release) => void;
}

interface Turn {
  readonly laneKey: string;
  readonly overdueAt: number;
  readonly isSpare: boolean;
}

/**
 * Hands out turns to call one backend, `concurrency` at once. When every one of those is overdue, a lane with no call
 * under way gets a spare turn, so that calls which hang hold up only their own lane.
 */
export class CallLimiter {
  readonly #urgent: Waiter[] = [];
  readonly #ordinary: Waiter[] = [];
  readonly #turns = new Set<Turn>();
  readonly #usualMs = new Map<string, number>();
  #regularTurns = 0;
  #lastWasUrgent = false;
  #notBefore = 0;
  #cancelTimer?: () => void;

  constructor(
    private readonly limits: CallLimits,
    private readonly clock: Clock,
  ) {}

  /** Resolves when the call may start. Every turn must be given back. */
  acquire({ operation, group, isUrgent }: Lane = { operation: "", group: "" }): Promise<Release> {
    return new Promise((start) => {
      (isUrgent ? this.#urgent : this.#ordinary).push({ operation, laneKey: `${operation}/${group}`, start });
      this.#dispatch();
    });
  }

  holdFor(durationMs: number): void {
    this.#notBefore = Math.max(this.#notBefore, this.clock.now() + durationMs);
  }

  /** Lets everyone who waits through at once, so that they can see that the driver is closing. */
  flush(): void {
    this.#cancelTimer?.();
    for (const { start } of [...this.#urgent.splice(0), ...this.#ordinary.splice(0)]) start(() => undefined);
  }

  #dispatch(): void {
    this.#cancelTimer?.();
    const { concurrency, requestsPerSecond } = this.limits;
    while (this.#urgent.length + this.#ordinary.length > 0) {
      const isSpare = this.#regularTurns >= concurrency;
      const waitMs = Math.max(this.#notBefore, isSpare ? this.#spareTurnAt() : 0) - this.clock.now();
      if (waitMs > 0) {
        this.#cancelTimer = this.clock.after(waitMs, () => this.#dispatch());
        return;
      }
      const waiter = this.#takeNext(new Set(isSpare ? [...this.#turns].map(({ laneKey }) => laneKey) : []));
      if (!waiter) return;
      if (requestsPerSecond !== undefined) this.holdFor(Math.ceil(1000 / requestsPerSecond));
      this.#begin(waiter, isSpare);
    }
  }

  /** When every regular turn is overdue, and fewer than `concurrency` spare ones are not. */
  #spareTurnAt(): number {
    let regular = 0;
    const spare: number[] = [];
    for (const { isSpare, overdueAt } of this.#turns) {
      if (isSpare) spare.push(overdueAt);
      else regular = Math.max(regular, overdueAt);
    }
    return Math.max(regular, spare.sort((a, b) => b - a)[this.limits.concurrency - 1] ?? 0);
  }

  // The queues take turns: under a tight rate limit, many groups' listings would otherwise starve every create.
  #takeNext(busyLanes: ReadonlySet<string>): Waiter | undefined {
    for (const queue of this.#lastWasUrgent ? [this.#ordinary, this.#urgent] : [this.#urgent, this.#ordinary]) {
      const index = queue.findIndex(({ laneKey }) => !busyLanes.has(laneKey));
      if (index < 0) continue;
      this.#lastWasUrgent = queue === this.#urgent;
      return queue.splice(index, 1)[0];
    }
    return undefined;
  }

  #begin({ operation, laneKey, start }: Waiter, isSpare: boolean): void {
    const startedAt = this.clock.now();
    const usualMs = (): number => this.#usualMs.get(operation) ?? 0;
    const turn = { laneKey, isSpare, overdueAt: startedAt + Math.max(2 * usualMs(), SOONEST_OVERDUE_MS) };
    this.#turns.add(turn);
    if (!isSpare) this.#regularTurns += 1;
    start((succeeded) => {
      this.#turns.delete(turn);
      if (!isSpare) this.#regularTurns -= 1;
      if (succeeded) this.#usualMs.set(operation, Math.max(this.clock.now() - startedAt, FADING * usualMs()));
      this.#dispatch();
    });
  }
}

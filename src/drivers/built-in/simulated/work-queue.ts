import { setMaxListeners } from "node:events";
import { backoffMs, type Clock } from "../../../support/clock.js";

const CONCURRENCY = 8;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;

/** Brings one key up to date. Resolves to the time at which to look at it again, if there is one. */
type Reconcile = (key: string, signal: AbortSignal) => Promise<number | undefined>;

/** Works on a few keys at a time, never twice at once on the same one, and retries failures with backoff. */
export class WorkQueue {
  readonly #clock: Clock;
  readonly #reconcile: Reconcile;
  readonly #onError: (error: unknown) => void;
  readonly #waiting = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #timers = new Map<string, () => void>();
  readonly #failures = new Map<string, number>();
  readonly #stopped = new AbortController();

  constructor(clock: Clock, reconcile: Reconcile, onError: (error: unknown) => void) {
    this.#clock = clock;
    this.#reconcile = reconcile;
    this.#onError = onError;
    setMaxListeners(2 * CONCURRENCY, this.#stopped.signal);
  }

  add(key: string): void {
    this.#waiting.add(key);
    this.#startWaiting();
  }

  async stop(): Promise<void> {
    this.#stopped.abort();
    await Promise.all(this.#running.values());
    for (const cancel of this.#timers.values()) cancel();
  }

  #startWaiting(): void {
    for (const key of this.#waiting) {
      if (this.#running.size >= CONCURRENCY || this.#stopped.signal.aborted) return;
      if (this.#running.has(key)) continue;
      this.#waiting.delete(key);
      // Not at once: whoever added the key may be in the middle of a change.
      const work = Promise.resolve().then(() => this.#work(key));
      this.#running.set(key, work);
    }
  }

  async #work(key: string): Promise<void> {
    this.#timers.get(key)?.();
    this.#timers.delete(key);
    try {
      const againAt = await this.#reconcile(key, this.#stopped.signal);
      this.#failures.delete(key);
      if (againAt !== undefined) this.#addAfter(key, againAt - this.#clock.now());
    } catch (error) {
      const failures = (this.#failures.get(key) ?? 0) + 1;
      this.#failures.set(key, failures);
      this.#addAfter(key, backoffMs(failures, FIRST_RETRY_MS, LONGEST_RETRY_MS));
      if (!this.#stopped.signal.aborted) this.#onError(error);
    }
    this.#running.delete(key);
    this.#startWaiting();
  }

  #addAfter(key: string, delayMs: number): void {
    this.#timers.set(
      key,
      this.#clock.after(delayMs, () => this.add(key)),
    );
  }
}

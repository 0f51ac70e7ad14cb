import { isDeepStrictEqual } from "node:util";
import { sleep, type Clock } from "../../support/clock.js";

// At most 20 look-ups a second, however many pods wait.
const PAUSE_MS = 50;

interface LookupOptions<Value> {
  readonly clock: Clock;
  readonly signal: AbortSignal;
  /** It never rejects: a failure is a value too. */
  read(key: string): Promise<Value>;
  lifetimeMs(value: Value): number;
  changed(): void;
}

/** Answers from memory, and reads what is missing or old in the background, one key at a time. */
export class Lookups<Value> {
  readonly #known = new Map<string, { readonly value: Value; readonly oldAt: number }>();
  readonly #queue = new Set<string>();
  #wanted = new Set<string>();

  constructor(private readonly options: LookupOptions<Value>) {}

  /** Undefined until it has been read. The same object until it changes. */
  get(key: string): Value | undefined {
    this.#wanted.add(key);
    const known = this.#known.get(key);
    if (!known || known.oldAt <= this.options.clock.now()) {
      const isIdle = this.#queue.size === 0;
      this.#queue.add(key);
      if (isIdle) void this.#work();
    }
    return known?.value;
  }

  /** Reads it now, ahead of the queue. */
  async fetch(key: string): Promise<Value> {
    const { clock } = this.options;
    const read = await this.options.read(key);
    const before = this.#known.get(key)?.value;
    const value = before !== undefined && isDeepStrictEqual(before, read) ? before : read;
    this.#known.set(key, { value, oldAt: clock.now() + this.options.lifetimeMs(value) });
    if (value !== before) this.options.changed();
    return value;
  }

  /** Forgets what nobody has asked for since the last sweep. */
  sweep(): void {
    for (const key of this.#known.keys()) if (!this.#wanted.has(key)) this.#known.delete(key);
    const [inHand] = this.#queue;
    for (const key of this.#queue) if (key !== inHand && !this.#wanted.has(key)) this.#queue.delete(key);
    this.#wanted = new Set();
  }

  async #work(): Promise<void> {
    const { clock, signal } = this.options;
    // A set's iterator also comes to what is added meanwhile.
    for (const key of this.#queue) {
      if (signal.aborted) return;
      await this.fetch(key);
      await sleep(clock, PAUSE_MS, signal).catch(() => undefined);
      this.#queue.delete(key);
    }
  }
}

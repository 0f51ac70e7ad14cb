import type { Logger } from "./log.js";
import { messageOf } from "./text.js";

/** Subscribers to one kind of news. One that throws is logged, and affects neither the others nor the sender. */
export class Listeners<Args extends unknown[] = []> {
  readonly #listeners = new Set<(...args: Args) => void>();

  constructor(private readonly log: Pick<Logger, "error">) {}

  /** Returns a function that ends the subscription. */
  add(listener: (...args: Args) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  clear(): void {
    this.#listeners.clear();
  }

  notify(...args: Args): void {
    for (const listener of this.#listeners) {
      try {
        listener(...args);
      } catch (error) {
        this.log.error({ error: messageOf(error) }, "a listener failed");
      }
    }
  }
}

import { untilAborted } from "../../support/deadline.js";

/** Runs the jobs of one key one after another, in the order of arrival. */
export class Turns {
  readonly #last = new Map<string, Promise<unknown>>();

  /** A job that is aborted while it waits rejects at once and never runs. */
  async take<T>(key: string, signal: AbortSignal, job: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const previous = this.#last.get(key) ?? Promise.resolve();
    const result = untilAborted(previous, signal).then(job);
    const last = Promise.allSettled([previous, result]).then(() => {
      if (this.#last.get(key) === last) this.#last.delete(key);
    });
    this.#last.set(key, last);
    return result;
  }
}

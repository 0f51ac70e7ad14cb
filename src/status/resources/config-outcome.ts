import { Listeners } from "../../support/listeners.js";
import type { Logger } from "../../support/log.js";
import type { Verdict } from "../conditions.js";

/** Which configuration is in force, and whether a newer one was refused. */
export class ConfigOutcome {
  readonly #listeners: Listeners;
  #version: string | undefined;
  #refusal: string | undefined;

  constructor(log: Logger) {
    this.#listeners = new Listeners(log);
  }

  /**
   * The `configVersion` in force. A deployment waits for this and not for the condition alone, which is still True from
   * the last configuration until the new file has reached the pod.
   */
  get version(): string | undefined {
    return this.#version;
  }

  get verdict(): Verdict {
    const type = "ConfigApplied";
    return this.#refusal === undefined
      ? { type, status: "True", reason: "Applied", message: "" }
      : { type, status: "False", reason: "Refused", message: this.#refusal };
  }

  taken(version: string | undefined): void {
    this.#version = version;
    this.#refusal = undefined;
    this.#listeners.notify();
  }

  /** The reason is published, so it must hold no secret. */
  refused(reason: string): void {
    this.#refusal = reason;
    this.#listeners.notify();
  }

  /** Returns a function that ends the subscription. */
  subscribe(listener: () => void): () => void {
    return this.#listeners.add(listener);
  }
}

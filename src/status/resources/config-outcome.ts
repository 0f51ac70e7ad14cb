import type { Clock } from "../../support/clock.js";
import { Listeners } from "../../support/listeners.js";
import type { Logger } from "../../support/log.js";
import { stampConditions, type Verdict } from "../conditions.js";
import type { Condition } from "../types.js";

/** Which configuration is in force, and whether a newer one was refused. */
export class ConfigOutcome {
  readonly #listeners: Listeners;
  #version: string | undefined;
  #conditions: readonly Condition[] = [];

  constructor(
    private readonly clock: Clock,
    log: Logger,
  ) {
    this.#listeners = new Listeners(log);
  }

  /**
   * The `configVersion` in force. A deployment waits for this and not for the condition alone, which is still True from
   * the last configuration until the new file has reached the pod.
   */
  get version(): string | undefined {
    return this.#version;
  }

  /** ConfigApplied, once a configuration has been taken. */
  get conditions(): readonly Condition[] {
    return this.#conditions;
  }

  taken(version: string | undefined): void {
    this.#version = version;
    this.#show({ status: "True", reason: "Applied", message: "" });
  }

  /** The reason is published, so it must hold no secret. */
  refused(reason: string): void {
    this.#show({ status: "False", reason: "Refused", message: reason });
  }

  /** Returns a function that ends the subscription. */
  subscribe(listener: () => void): () => void {
    return this.#listeners.add(listener);
  }

  #show(answer: Omit<Verdict, "type">): void {
    this.#conditions = stampConditions([{ type: "ConfigApplied", ...answer }], this.#conditions, this.clock.wallTime());
    this.#listeners.notify();
  }
}

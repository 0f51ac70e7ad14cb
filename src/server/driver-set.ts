import type { Config, GroupConfig } from "../config/types.js";
import type { DriverConfig } from "../drivers/runtime/driver-config.js";
import { GuardedDriver, type GuardedDriverOptions } from "../drivers/runtime/guarded-driver.js";
import type { OpenContext } from "../drivers/contract.js";
import { waitAtMost } from "../support/deadline.js";

// Its calls may be creates, which are better finished than left with an unknown outcome.
const REPLACED_DRIVER_GRACE_MS = 10_000;

export interface DriverSetOptions extends Omit<GuardedDriverOptions, "config" | "prepare"> {
  readonly prepare: (driver: DriverConfig) => Promise<OpenContext>;
}

/** The drivers that the configuration's groups use, across reloads. */
export class DriverSet {
  #current = new Map<string, GuardedDriver>();
  readonly #retiring = new Map<string, Promise<unknown>>();

  constructor(private readonly options: DriverSetOptions) {}

  /**
   * Pairs each group with its driver. A driver whose configuration did not change stays open, and so does
   * one of `former` unless its name has gone to another.
   */
  configure(
    { drivers, groups }: Config,
    former: readonly DriverConfig[] = [],
  ): { config: GroupConfig; driver: GuardedDriver }[] {
    const before = this.#current;
    this.#current = new Map(
      [...former, ...drivers].map((config) => {
        const open = before.get(config.name);
        return [config.name, open?.config.fingerprint === config.fingerprint ? open : this.#guard(config)];
      }),
    );
    for (const [name, driver] of before) {
      if (this.#current.get(name) === driver) continue;
      const retired = Promise.all([this.#retiring.get(name), driver.close(REPLACED_DRIVER_GRACE_MS)]).then(() => {
        if (this.#retiring.get(name) === retired) this.#retiring.delete(name);
      });
      this.#retiring.set(name, retired);
    }
    return groups.flatMap((config) => {
      const driver = this.#current.get(config.driver);
      return driver ? [{ config, driver }] : [];
    });
  }

  all(): GuardedDriver[] {
    return [...this.#current.values()];
  }

  async close(graceMs: number): Promise<void> {
    // One that a reload has just replaced may have calls in flight too.
    const retired = waitAtMost(this.options.clock, graceMs, Promise.all(this.#retiring.values()));
    await Promise.all([retired, ...this.all().map((driver) => driver.close(graceMs))]);
  }

  #guard(config: DriverConfig): GuardedDriver {
    const prepare = async (): Promise<OpenContext> => {
      // Its predecessor had the same directory.
      await this.#retiring.get(config.name);
      return this.options.prepare(config);
    };
    return new GuardedDriver({ ...this.options, config, prepare });
  }
}

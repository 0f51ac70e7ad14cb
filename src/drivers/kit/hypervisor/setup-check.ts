import type { DriverGroup } from "../../contract.js";
import { driverCodeOf } from "../../driver-error.js";

/**
 * Reports what would make every create fail, such as a missing image, from a group's first listing. Later listings
 * skip the check, because the machines that exist must stay visible and deletable.
 */
export class SetupCheck {
  readonly #done = new Set<string>();

  async once({ id, machine }: DriverGroup, check: () => Promise<unknown>): Promise<void> {
    const key = JSON.stringify([id, machine]);
    if (this.#done.has(key)) return;
    try {
      await check();
      this.#done.add(key);
    } catch (error) {
      // Any other failure says nothing about the setup, so the next listing checks again.
      if (driverCodeOf(error) === "rejected") this.#done.add(key);
      throw error;
    }
  }
}

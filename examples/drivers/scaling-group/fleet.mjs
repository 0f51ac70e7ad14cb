import { randomBytes } from "node:crypto";

const STOCK = 4;
const TRANSITION_MS = 300;

/** Stands in for a cloud's scaling group, in memory. Like a real one, it terminates whatever is over its capacity. */
export class Fleet {
  #capacity = 0;
  #instances = [];

  async describe() {
    const age = (instance) => Date.now() - instance.since;
    this.#instances = this.#instances.filter((instance) => !instance.terminating || age(instance) < TRANSITION_MS);
    const instances = this.#instances.map((instance) => ({
      id: instance.id,
      lifecycle: instance.terminating ? "Terminating" : age(instance) < TRANSITION_MS ? "Pending" : "InService",
    }));
    return { capacity: this.#capacity, soldOut: this.#capacity > STOCK, instances };
  }

  async setCapacity(capacity) {
    this.#capacity = capacity;
    const live = this.#instances.filter((instance) => !instance.terminating);
    for (const instance of live.slice(capacity)) Object.assign(instance, { terminating: true, since: Date.now() });
    for (let count = live.length; count < Math.min(capacity, STOCK); count++) {
      this.#instances.push({ id: `i-${randomBytes(6).toString("hex")}`, since: Date.now() });
    }
  }

  /** Lowers the capacity each time it is called. */
  async terminateAndDecrement(id) {
    const instance = this.#instances.find((candidate) => candidate.id === id);
    Object.assign(instance, { terminating: true, since: Date.now() });
    await this.setCapacity(this.#capacity - 1);
  }
}

import type { PodRecord } from "../pods/slim-pod.js";

/** The few pods of one place, by `namespace/name`. Once pods come and go, a Map takes three times the memory. */
export class PodList {
  readonly #keys: string[] = [];
  readonly #records: PodRecord[] = [];

  get records(): readonly PodRecord[] {
    return this.#records;
  }

  forEach(visit: (pod: PodRecord, key: string) => void): void {
    this.#records.forEach((pod, index) => visit(pod, this.#keys[index] ?? ""));
  }

  /** The key must not be in the list. */
  add(key: string, pod: PodRecord): void {
    this.#keys.push(key);
    this.#records.push(pod);
  }

  /** Keeps the old copy of the key, which the watch holds too. */
  replace(key: string, pod: PodRecord): void {
    this.#records[this.#keys.indexOf(key)] = pod;
  }

  /** Gives the old copy of the key, for the pod's next place. */
  delete(key: string): string {
    const index = this.#keys.indexOf(key);
    const kept = this.#keys[index] ?? key;
    removeAt(this.#keys, index);
    removeAt(this.#records, index);
    return kept;
  }
}

/** Fills the gap with the last item, so that nothing else moves. */
export function removeAt(items: unknown[], index: number): void {
  if (index < 0) return;
  items[index] = items.at(-1);
  items.pop();
}

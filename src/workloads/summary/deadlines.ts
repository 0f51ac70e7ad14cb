import type { Clock } from "../../support/clock.js";

interface Entry<Item> {
  readonly item: Item;
  at: number;
  index: number;
}

/** A deadline for each of many items, on one timer. A binary heap keeps the earliest in front. */
export class Deadlines<Item> {
  readonly #clock: Clock;
  readonly #onDue: (item: Item) => void;
  readonly #heap: Entry<Item>[] = [];
  readonly #entries = new Map<Item, Entry<Item>>();
  #timer: { readonly at: number; readonly cancel: () => void } | undefined;

  constructor(clock: Clock, onDue: (item: Item) => void) {
    this.#clock = clock;
    this.#onDue = onDue;
  }

  /** Replaces the item's deadline. Infinity removes it. */
  set(item: Item, at: number): void {
    const known = this.#entries.get(item);
    if ((known?.at ?? Infinity) === at) return;
    if (known) this.#remove(known);
    if (at !== Infinity) {
      const entry = { item, at, index: this.#heap.length };
      this.#entries.set(item, entry);
      this.#heap.push(entry);
      this.#settle(entry);
    }
    this.#arm();
  }

  clear(): void {
    this.#heap.length = 0;
    this.#entries.clear();
    this.#arm();
  }

  #arm(): void {
    const at = this.#heap[0]?.at;
    if (at === this.#timer?.at) return;
    this.#timer?.cancel();
    this.#timer =
      at === undefined ? undefined : { at, cancel: this.#clock.after(at - this.#clock.wallTime(), () => this.#fire()) };
  }

  #fire(): void {
    this.#timer = undefined;
    const now = this.#clock.wallTime();
    for (let first = this.#heap[0]; first && first.at <= now; first = this.#heap[0]) {
      this.#remove(first);
      this.#onDue(first.item);
    }
    this.#arm();
  }

  #remove(entry: Entry<Item>): void {
    this.#entries.delete(entry.item);
    const last = this.#heap.pop();
    if (!last || last === entry) return;
    last.index = entry.index;
    this.#heap[last.index] = last;
    this.#settle(last);
  }

  #settle(entry: Entry<Item>): void {
    for (;;) {
      const parent = entry.index > 0 ? this.#heap[(entry.index - 1) >> 1] : undefined;
      const left = this.#heap[2 * entry.index + 1];
      const right = this.#heap[2 * entry.index + 2];
      const child = left && right && right.at < left.at ? right : left;
      const other = parent && parent.at > entry.at ? parent : child && child.at < entry.at ? child : undefined;
      if (!other) return;
      [entry.index, other.index] = [other.index, entry.index];
      this.#heap[entry.index] = entry;
      this.#heap[other.index] = other;
    }
  }
}

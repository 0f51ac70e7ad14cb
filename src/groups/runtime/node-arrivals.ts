import type { NodeIndex, NodeRecord } from "../../cluster/types.js";
import { wallOffsetOf, type Clock } from "../../support/clock.js";

/** Knows when each Node registered: by our own clock if the watch saw it come, since the API server's may be off. */
export class NodeArrivals {
  wereListed: boolean;
  readonly #seenAt = new Map<string, number>();

  constructor(
    private readonly nodes: NodeIndex | undefined,
    private readonly clock: Clock,
  ) {
    this.wereListed = nodes?.health.state === "fresh";
  }

  registeredAt(node: NodeRecord): number {
    return this.#seenAt.get(node.uid) ?? this.#createdAt(node);
  }

  healthChanged(): void {
    this.wereListed ||= this.nodes?.health.state === "fresh";
  }

  changed(before: NodeRecord | undefined, after: NodeRecord | undefined): void {
    if (before && !after) this.#seenAt.delete(before.uid);
    if (before || !after) return;
    const now = this.clock.now();
    this.#seenAt.set(after.uid, this.nodes?.health.state === "fresh" ? now : Math.min(this.#createdAt(after), now));
  }

  /** The API server rounds down to a second. */
  #createdAt({ createdAt }: NodeRecord): number {
    return createdAt + 1000 - wallOffsetOf(this.clock);
  }
}

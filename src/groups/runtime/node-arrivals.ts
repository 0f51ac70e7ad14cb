import type { NodeIndex, NodeRecord } from "../../cluster/types.js";
import type { Clock } from "../../support/clock.js";

/** Knows when each Node registered: by our own clock if the watch saw it come, since the API server's may be off. */
export class NodeArrivals {
  wereListed: boolean;
  readonly #startedAt: number;
  /** By UID. One that came with a list may have been there for long. */
  readonly #arrivals = new Map<string, { readonly at: number; readonly wasListed: boolean }>();

  constructor(
    private readonly nodes: NodeIndex | undefined,
    private readonly clock: Clock,
  ) {
    this.wereListed = nodes?.health.state === "fresh";
    this.#startedAt = clock.now();
  }

  firstSeenAt({ uid }: NodeRecord): number {
    return this.#arrivals.get(uid)?.at ?? this.#startedAt;
  }

  registeredAt(node: NodeRecord, wallOffset: number): number {
    const { at: seenAt = this.#startedAt, wasListed = true } = this.#arrivals.get(node.uid) ?? {};
    if (!wasListed) return seenAt;
    // The API server rounds down to a second.
    return Math.min(node.createdAt + 1000 - wallOffset, seenAt);
  }

  healthChanged(): void {
    this.wereListed ||= this.nodes?.health.state === "fresh";
  }

  changed(before: NodeRecord | undefined, after: NodeRecord | undefined): void {
    if (before && !after) this.#arrivals.delete(before.uid);
    if (after && !before)
      this.#arrivals.set(after.uid, { at: this.clock.now(), wasListed: this.nodes?.health.state !== "fresh" });
  }
}

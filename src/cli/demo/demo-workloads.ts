import { hash } from "node:crypto";
import type { Clock } from "../../support/clock.js";
import { WorkloadAggregator } from "../../workloads/summary/aggregator.js";
import { slimBudget } from "../../workloads/pods/budget.js";
import { DEMO_BUDGET, demoPod, type DemoCondition, type DemoPod, WAITING_POD } from "./demo-pods.js";
import { slimPod, type PodRecord } from "../../workloads/pods/slim-pod.js";
import type { Workloads } from "../../workloads/types.js";

const FLIP_MS = 30_000;

/** Simulated pods for a demo with no cluster. They take the same path through the aggregator as real ones. */
export function demoWorkloads({ clock }: { clock: Clock }): Workloads & { stop(): void } {
  return new DemoWorkloads(clock);
}

/** The first group to get a node has all the trouble, so every other group shows what healthy looks like. */
class DemoWorkloads extends WorkloadAggregator {
  readonly #clock: Clock;
  /** For each group, when each of its nodes came, oldest first. */
  readonly #arrivals = new Map<string, Map<string, number>>();
  readonly #startedAt: number;
  #pods = new Map<string, PodRecord>();
  #troubledGroupId: string | undefined;
  #checkoutCrashes = false;
  #cancelFlip: () => void;

  constructor(clock: Clock) {
    super({ clock });
    this.#clock = clock;
    this.#startedAt = clock.wallTime();
    this.#cancelFlip = clock.after(FLIP_MS, () => this.#flip());
    this.budgetChanged(undefined, slimBudget(DEMO_BUDGET));
    this.#placePods();
  }

  override assignNodes(groupId: string, nodeNames: readonly string[]): void {
    super.assignNodes(groupId, nodeNames);
    const known = this.#arrivals.get(groupId);
    if (nodeNames.length === (known?.size ?? 0) && nodeNames.every((name) => known?.has(name))) return;
    const arrivals = nodeNames.map((name) => [name, known?.get(name) ?? this.#clock.wallTime()] as const);
    this.#arrivals.set(groupId, new Map(arrivals.sort(([, a], [, b]) => a - b)));
    this.#troubledGroupId ??= groupId;
    this.#placePods();
  }

  override stop(): void {
    this.#cancelFlip();
    super.stop();
  }

  #flip(): void {
    this.#checkoutCrashes = !this.#checkoutCrashes;
    this.#cancelFlip = this.#clock.after(FLIP_MS, () => this.#flip());
    this.#placePods();
  }

  #placePods(): void {
    const before = this.#pods;
    this.#pods = new Map();
    for (const wanted of this.#wantedPods()) {
      const pod = demoPod(wanted);
      this.#pods.set(`${pod.metadata.namespace}/${pod.metadata.name}`, slimPod(pod, this.#clock.wallTime()));
    }
    for (const key of new Set([...before.keys(), ...this.#pods.keys()]))
      this.podChanged(key, before.get(key), this.#pods.get(key));
  }

  *#wantedPods(): Iterable<DemoPod> {
    yield { ...WAITING_POD, createdAt: this.#startedAt };
    for (const [groupId, arrivals] of this.#arrivals) {
      for (const [position, [nodeName, createdAt]] of [...arrivals].entries()) {
        const deployments: Record<string, DemoCondition> = { web: "healthy", queue: "healthy", search: "healthy" };
        if (groupId === this.#troubledGroupId) {
          if (position < 3) deployments.api = "out-of-memory";
          if (position === 0) deployments.ledger = "healthy";
          if (position === 0) deployments.checkout = this.#checkoutCrashes ? "crashing" : "healthy";
          if (position === Math.min(1, arrivals.size - 1)) deployments.reports = "missing-image";
        }
        for (const [deployment, condition] of Object.entries(deployments)) {
          yield {
            deployment,
            suffix: hash("sha256", deployment + nodeName).slice(0, 8),
            nodeName,
            condition,
            createdAt,
          };
        }
      }
    }
  }
}

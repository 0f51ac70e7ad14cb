import type { WatchHealth } from "../cluster/types.js";

export type Severity = "info" | "warning" | "error";

/** A pod's top owner: a Deployment, not its ReplicaSet. A pod with no owner is its own workload. */
export interface Workload {
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
}

/** One cause in one container of one workload, however many pods it affects. */
export interface Problem {
  readonly class: string;
  readonly severity: Severity;
  readonly workload: Workload;
  /** Empty when the cause is the pod's as a whole. */
  readonly container: string;
  readonly count: number;
  /** Short and plain, such as "limit 256Mi". It holds no ages or counters, so it changes only with the cause. */
  readonly message: string;
  readonly examplePods: readonly string[];
}

/** Pods of one workload that would block a scale-down under the autoscaler's default settings. */
export interface Blocker {
  /** The autoscaler's own name for it, such as NotEnoughPdb, or MultiplePdbs, which it does not foresee. */
  readonly reason: string;
  readonly workload: Workload;
  readonly count: number;
  readonly message: string;
  readonly examplePods: readonly string[];
}

/** Cores, bytes and devices. */
export interface Usage {
  readonly cpu: number;
  readonly memory: number;
  readonly gpu: number;
}

/** Replaced, never changed. Problems are sorted worst first, and equal input gives an equal summary. */
export interface WorkloadSummary {
  readonly pods: { readonly total: number; readonly ready: number };
  readonly requested: Usage;
  readonly problems: readonly Problem[];
  readonly blockers: readonly Blocker[];
}

/** What changed since listeners were last told. */
export interface WorkloadChange {
  readonly groupIds: ReadonlySet<string>;
  readonly unscheduled: boolean;
  /** `waitingPods`. */
  readonly waiting?: boolean;
  /** `health` or `budgetsHealth`. */
  readonly health: boolean;
}

/** The aggregator as status sees it. */
export interface Workloads {
  /** The worst of the watches that it depends on. A forbidden watch of budgets shows only in `budgetsHealth`. */
  readonly health: WatchHealth;
  /** The watch of PodDisruptionBudgets. Blockers are complete only while both this and `health` are fresh. */
  readonly budgetsHealth: WatchHealth;
  /** Says which Nodes a group has now. An empty list forgets the group. Summaries may follow a moment later. */
  assignNodes(groupId: string, nodeNames: readonly string[]): void;
  /** True from when a group gets its first Nodes until their summary is there. Absent where that takes no time. */
  isAwaited?(groupId: string): boolean;
  /** The same object until something in it changes, like the next two. */
  ofGroup(groupId: string): WorkloadSummary;
  ofNode(nodeName: string): WorkloadSummary;
  unscheduled(): readonly Problem[];
  /** Walks every pod of the group, so ask seldom. Absent where no pods are watched. */
  requestsByNamespace?(groupId: string): ReadonlyMap<string, Usage> | Promise<ReadonlyMap<string, Usage>>;
  /** The `PodShape` of each pod that waits for a node, as JSON, by `namespace/name`. The map changes in place. */
  waitingPods(): ReadonlyMap<string, string>;
  /** A burst of events arrives as one call. Returns a function that ends the subscription. */
  subscribe(listener: (change: WorkloadChange) => void): () => void;
}

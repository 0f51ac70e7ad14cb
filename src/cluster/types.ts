import type { Taint } from "../support/taint.js";
import type { Resources } from "../support/quantity.js";

/** Only what is `fresh` may be taken as proof that something is absent. */
export type WatchHealth =
  | { readonly state: "fresh" }
  | { readonly state: "off" | "unsynced" | "forbidden" | "stale"; readonly message: string };

export interface NodeTaint extends Taint {
  readonly timeAdded?: string;
}

/** The parts of a Node that kubellows reads. */
export interface NodeRecord {
  readonly name: string;
  readonly uid: string;
  /** Empty until someone sets it. */
  readonly providerId: string;
  /** In lower case; empty if the Node reports none. */
  readonly systemUuid: string;
  readonly ready: "True" | "False" | "Unknown";
  /** The boot id and the Ready condition's heartbeat. It changes whenever the kubelet reports, and never while it is off. */
  readonly reportStamp: string;
  /** Empty if the Node reports none. */
  readonly bootId: string;
  /** By the API server's clock, in whole seconds. */
  readonly createdAt: number;
  /** The status of each condition, and when it last changed by the clock of whoever reported it. */
  readonly conditions: Readonly<Record<string, { readonly status: string; readonly since?: number }>>;
  /** Its internal and external IP addresses. */
  readonly addresses: readonly string[];
  /** How many volumes are attached to it. */
  readonly attachedVolumes: number;
  /** Only those under `kubellows.dev/`. */
  readonly annotations: Readonly<Record<string, string>>;
  readonly unschedulable: boolean;
  readonly scaleDownDisabled: boolean;
  readonly labels: Readonly<Record<string, string>>;
  readonly taints: readonly NodeTaint[];
  readonly capacity: Resources;
  readonly allocatable: Resources;
}

export interface NodeChange {
  readonly providerId?: string;
  /** Added to the Node's own. */
  readonly labels?: Readonly<Record<string, string>>;
  /** Each replaces a taint of the same key and effect. */
  readonly addTaints?: readonly Taint[];
  readonly removeTaintKeys?: readonly string[];
  /** Null takes one away. */
  readonly annotations?: Readonly<Record<string, string | null>>;
  readonly unschedulable?: boolean;
  /** The change is dropped unless the Node still has these, for one that takes account of who set a mark. */
  readonly onlyIf?: Pick<NodeRecord, "unschedulable" | "scaleDownDisabled">;
}

export interface NodeListener {
  /** A Node was added (no `before`), changed, or deleted (no `after`). The index is up to date already. */
  changed(before: NodeRecord | undefined, after: NodeRecord | undefined): void;
  healthChanged(): void;
}

/** The cluster's Nodes as last seen, from memory. */
export interface NodeIndex {
  readonly health: WatchHealth;
  all(): Iterable<NodeRecord>;
  byName(name: string): NodeRecord | undefined;
  byProviderId(providerId: string): readonly NodeRecord[];
  bySystemUuid(systemUuid: string): readonly NodeRecord[];
  /** Returns a function that ends the subscription. */
  subscribe(listener: NodeListener): () => void;
}

/** Both writes are guarded by UID: they succeed, and do nothing, if that very Node is gone. */
export interface NodeWriter {
  /** Loses no change that someone else makes at the same time. */
  update(node: Pick<NodeRecord, "name" | "uid">, change: NodeChange): Promise<void>;
  delete(node: Pick<NodeRecord, "name" | "uid">): Promise<void>;
}

export interface JoinTokenConfig {
  /** The extra groups that the token authenticates as. Each starts with `system:bootstrappers:`. */
  readonly groups: readonly string[];
  readonly ttlMs: number;
}

/** One Kubernetes bootstrap token for each member. */
export interface JoinTokens {
  /** The member's token, valid for `ttlMs` from now. It is the same on every call, across restarts too. */
  ensure(groupId: string, memberName: string, config: JoinTokenConfig): Promise<string>;
  /** Succeeds if there is none. */
  revoke(groupId: string, memberName: string): Promise<void>;
}

export interface PodRef {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
}

/** A pod that is bound to a Node and has not finished, or that its kubelet has yet to remove. */
export interface BoundPod extends PodRef {
  /** Its top owner, as `Kind namespace/name`. */
  readonly workload: string;
  /** The latest moment at which it can have been bound, on `Clock.now()`. The API server's own clock gives its age. */
  readonly boundAt: number;
  /** A DaemonSet's or a static pod, which a drain leaves alone. */
  readonly staysOnNode: boolean;
  readonly terminating: boolean;
  readonly ready: boolean;
}

/** Why a Node should not be drained now. */
export interface DrainObstacle {
  readonly reason: "Budget" | "NotSafeToEvict" | "NoController" | "LocalVolume" | "SelectsNode";
  readonly pod: PodRef;
  /** Names the pod and what holds it. */
  readonly message: string;
}

/** A pod that is neither terminating nor finished, and is not ready or has an error. */
export interface UnwellPod extends PodRef {
  readonly workload: string;
  /** Absent while it waits to be scheduled. */
  readonly nodeName?: string;
  readonly ready: boolean;
  /** Its problem, if that has the severity `error`, such as "CrashLoop: exit code 1". */
  readonly error?: string;
}

/** Pods as the API server has them now. Nothing here is answered from a watch. */
export interface PodClient {
  /** One request. Undefined if kubellows has no right to list pods. */
  onNode(nodeName: string): Promise<readonly BoundPod[] | undefined>;
  /** The same pods, with what stands in the way of evicting them. It rejects if a right is missing. */
  examine(
    nodeName: string,
  ): Promise<{ readonly pods: readonly BoundPod[]; readonly obstacles: readonly DrainObstacle[] }>;
  /** Guarded by UID, and done if the pod is gone. Gives the server's reason if a budget forbids it. */
  evict(pod: PodRef): Promise<{ readonly refused: string } | undefined>;
  /** The same with no regard for budgets. The pod keeps its grace period. */
  delete(pod: PodRef): Promise<void>;
}

/** What the pod watch knows, from memory. */
export interface PodIndex {
  readonly health: WatchHealth;
  /** How many pods a drain of a member's Node would move. */
  countOn(nodeName: string): number;
  /** Anywhere in the cluster. It rejects unless the watch is fresh. */
  unwellPodsOf(workloads: readonly string[]): Promise<readonly UnwellPod[]>;
}

/** All that the engine needs from Kubernetes. */
export interface ClusterLink {
  readonly nodes: NodeIndex;
  readonly nodeWriter: NodeWriter;
  readonly joinTokens: JoinTokens;
  /** Both are absent unless pods are watched. */
  readonly pods?: PodClient;
  readonly podIndex?: PodIndex;
}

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
  readonly uncordon?: boolean;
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

/** All that the engine needs from Kubernetes. */
export interface ClusterLink {
  readonly nodes: NodeIndex;
  readonly nodeWriter: NodeWriter;
  readonly joinTokens: JoinTokens;
}

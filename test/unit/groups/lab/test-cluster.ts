import { randomUUID } from "node:crypto";
import type { ClusterLink, NodeListener, NodeRecord, WatchHealth } from "../../../../src/cluster/types.js";

/** Nodes and tokens in memory. While it is stale, the engine sees the Nodes as they were, and its writes fail. */
export class TestCluster {
  readonly nodes = new Map<string, NodeRecord>();
  readonly tokens = new Map<string, string>();
  writes = 0;
  #isSynced = true;
  #frozen?: Map<string, NodeRecord>;
  readonly #listeners = new Set<NodeListener>();

  register(name: string, fields: Partial<NodeRecord> = {}) {
    const blank = { providerId: "", systemUuid: "", unschedulable: false, scaleDownDisabled: false };
    const empty = {
      labels: {},
      taints: [],
      annotations: {},
      conditions: {},
      addresses: [],
      capacity: {},
      allocatable: {},
    };
    this.#set(name, { name, uid: randomUUID(), ready: "True", reportStamp: "1", ...blank, ...empty, ...fields });
  }

  change(name: string, fields: Partial<NodeRecord>) {
    this.#set(name, { ...this.nodes.get(name)!, ...fields });
  }

  get isStale() {
    return this.#frozen !== undefined;
  }

  setStale(stale: boolean) {
    this.#frozen = stale ? (this.#frozen ?? new Map(this.nodes)) : undefined;
    for (const listener of this.#listeners) listener.healthChanged();
  }

  /** Until it is synced, the first list is under way, and the Nodes that are registered are its pages. */
  setSynced(synced: boolean) {
    this.#isSynced = synced;
    for (const listener of this.#listeners) listener.healthChanged();
  }

  link(): ClusterLink {
    const seen = () => this.#frozen ?? this.nodes;
    const health = (): WatchHealth => {
      if (!this.#isSynced) return { state: "unsynced", message: "not listed yet" };
      return this.#frozen ? { state: "stale", message: "no answer" } : { state: "fresh" };
    };
    const write = async <Result>(change: () => Result) => {
      if (this.#frozen) throw new Error("the API server is away");
      this.writes += 1;
      return change();
    };
    const current = ({ name, uid }: { name: string; uid: string }) =>
      this.nodes.get(name)?.uid === uid ? this.nodes.get(name) : undefined;
    return {
      nodes: {
        get health() {
          return health();
        },
        all: () => seen().values(),
        byName: (name) => seen().get(name),
        byProviderId: (id) => [...seen().values()].filter(({ providerId }) => providerId === id),
        bySystemUuid: (uuid) => [...seen().values()].filter(({ systemUuid }) => systemUuid === uuid),
        subscribe: (listener) => (this.#listeners.add(listener), () => void this.#listeners.delete(listener)),
      },
      nodeWriter: {
        delete: (ref) => write(() => current(ref) && this.#set(ref.name, undefined)),
        update: (ref, { providerId, labels, addTaints = [], removeTaintKeys = [], unschedulable }) =>
          write(() => {
            const node = current(ref);
            if (!node) return;
            this.change(node.name, {
              providerId: node.providerId || (providerId ?? ""),
              labels: { ...node.labels, ...labels },
              taints: [...node.taints.filter(({ key }) => !removeTaintKeys.includes(key)), ...addTaints],
              unschedulable: unschedulable ?? node.unschedulable,
            });
          }),
      },
      joinTokens: {
        ensure: (_group, member) =>
          write(() => this.tokens.set(member, this.tokens.get(member) ?? randomUUID()).get(member)!),
        revoke: (_group, member) => write(() => void this.tokens.delete(member)),
      },
    };
  }

  #set(name: string, node: NodeRecord | undefined) {
    const before = this.nodes.get(name);
    if (node) this.nodes.set(name, node);
    else this.nodes.delete(name);
    if (!this.#frozen) for (const listener of this.#listeners) listener.changed(before, node);
  }
}

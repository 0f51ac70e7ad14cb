import { randomUUID } from "node:crypto";
import type { ClusterLink, NodeChange, NodeListener, NodeRecord, WatchHealth } from "../../../../src/cluster/types.js";
import { SCALE_DOWN_DISABLED_ANNOTATION } from "../../../../src/support/node-marks.js";
import { FakeClock } from "../../../support/fake-clock.js";
import { TestPods } from "./test-pods.js";

/** Nodes, pods and tokens in memory. While it is stale, the engine sees the Nodes as they were, and its calls fail. */
export class TestCluster {
  readonly nodes = new Map<string, NodeRecord>();
  readonly tokens = new Map<string, string>();
  readonly pods: TestPods;
  writes = 0;
  reads = 0;
  isForbidden = false;
  /** Told of each Node just before the engine changes or deletes it. */
  onWrite: (node: NodeRecord, change: NodeChange | "delete") => void = () => {};
  #isSynced = true;
  #frozen?: Map<string, NodeRecord>;
  readonly #listeners = new Set<NodeListener>();

  constructor(private readonly clock = new FakeClock()) {
    this.pods = new TestPods(clock, this.nodes);
  }

  register(name: string, fields: Partial<NodeRecord> = {}) {
    const blank = { providerId: "", systemUuid: "", bootId: "", unschedulable: false, scaleDownDisabled: false };
    const empty = {
      labels: {},
      annotations: {},
      conditions: {},
      taints: [],
      addresses: [],
      capacity: {},
      allocatable: {},
    };
    // The API server's clock is right, whatever happens to ours.
    const createdAt = Math.floor(this.clock.now() / 1000) * 1000;
    if (this.nodes.has(name)) this.remove(name);
    this.#set(name, {
      name,
      uid: randomUUID(),
      ready: "True",
      reportStamp: "1",
      createdAt,
      attachedVolumes: 0,
      ...blank,
      ...empty,
      ...fields,
    });
  }

  change(name: string, fields: Partial<NodeRecord>) {
    this.#set(name, { ...this.nodes.get(name)!, ...fields });
  }

  /** Null takes one away. */
  annotate(name: string, changes: Record<string, string | null>) {
    this.change(name, { annotations: annotated(this.nodes.get(name)!, changes) });
  }

  remove(name: string) {
    this.#set(name, undefined);
  }

  get isStale() {
    return this.#frozen !== undefined;
  }

  setStale(stale: boolean) {
    const before = this.#frozen;
    const names = new Set(before && !stale ? [...before.keys(), ...this.nodes.keys()] : []);
    // As after a relist, the changes come before the news that the watch is fresh.
    for (const name of names) {
      const [earlier, now] = [before!.get(name), this.nodes.get(name)];
      if (now) before!.set(name, now);
      else before!.delete(name);
      const isReplaced = earlier && now && earlier.uid !== now.uid;
      for (const listener of this.#listeners) {
        if (isReplaced) listener.changed(earlier, undefined);
        if (earlier !== now) listener.changed(isReplaced ? undefined : earlier, now);
      }
    }
    this.#frozen = stale ? (before ?? new Map(this.nodes)) : undefined;
    for (const listener of this.#listeners) listener.healthChanged();
  }

  /** Until it is synced, the first list is under way, and the Nodes that are registered are its pages. */
  setSynced(synced: boolean) {
    this.#isSynced = synced;
    for (const listener of this.#listeners) listener.healthChanged();
  }

  /** `guard` wraps every call. */
  link(watchesPods = true, guard = async (call: () => unknown) => call()): ClusterLink {
    const seen = () => (this.isForbidden ? new Map<string, NodeRecord>() : (this.#frozen ?? this.nodes));
    const health = (): WatchHealth => {
      if (this.isForbidden) return { state: "forbidden", message: "no right to list nodes" };
      if (!this.#isSynced) return { state: "unsynced", message: "not listed yet" };
      return this.#frozen ? { state: "stale", message: "no answer" } : { state: "fresh" };
    };
    const call = <Result>(kind: "reads" | "writes", work: () => Result) =>
      guard(() => {
        if (this.#frozen) throw new Error("the API server is away");
        this[kind] += 1;
        return work();
      }) as Promise<Result>;
    const current = ({ name, uid }: { name: string; uid: string }) =>
      this.nodes.get(name)?.uid === uid ? this.nodes.get(name) : undefined;
    const { pods } = this;
    const withPods: Pick<ClusterLink, "pods" | "podIndex"> = {
      pods: {
        onNode: (name) => call("reads", () => pods.bound(name)),
        examine: (name) => call("reads", () => ({ pods: pods.bound(name), obstacles: pods.obstacles(name) })),
        evict: (pod) => call("writes", () => pods.evict(pod)),
        delete: (pod) => call("writes", () => pods.delete(pod)),
      },
      podIndex: {
        get health() {
          return health();
        },
        countOn: (name) => pods.on(name).length,
        unwellPodsOf: async (workloads) => (this.#frozen ? Promise.reject(new Error("stale")) : pods.unwell(workloads)),
      },
    };
    return {
      ...(watchesPods && withPods),
      nodes: {
        get health() {
          return health();
        },
        all: () => seen().values(),
        byName: (name) => seen().get(name),
        byProviderId: (id) => this.#indexOf(seen(), "providerId").get(id) ?? [],
        bySystemUuid: (uuid) => this.#indexOf(seen(), "systemUuid").get(uuid) ?? [],
        subscribe: (listener) => (this.#listeners.add(listener), () => void this.#listeners.delete(listener)),
      },
      nodeWriter: {
        delete: (ref) =>
          call("writes", () => current(ref) && (this.onWrite(current(ref)!, "delete"), this.remove(ref.name))),
        update: (ref, change) => call("writes", () => current(ref) && this.#update(current(ref)!, change)),
      },
      joinTokens: {
        ensure: (_group, member) =>
          call("writes", () => this.tokens.set(member, this.tokens.get(member) ?? randomUUID()).get(member)!),
        revoke: (_group, member) => call("writes", () => void this.tokens.delete(member)),
      },
    };
  }

  #indexes: Partial<Record<"providerId" | "systemUuid", Map<string, NodeRecord[]>>> = {};
  #indexed?: { nodes: unknown; size: number };

  #indexOf(nodes: Map<string, NodeRecord>, field: "providerId" | "systemUuid") {
    if (this.#indexed?.nodes !== nodes || this.#indexed.size !== nodes.size) this.#indexes = {};
    this.#indexed = { nodes, size: nodes.size };
    if (this.#indexes[field]) return this.#indexes[field];
    const index = new Map<string, NodeRecord[]>();
    for (const node of nodes.values())
      if (node[field]) index.set(node[field], [...(index.get(node[field]) ?? []), node]);
    return (this.#indexes[field] = index);
  }

  #update(node: NodeRecord, change: NodeChange) {
    const {
      providerId,
      labels,
      addTaints = [],
      removeTaintKeys = [],
      unschedulable,
      annotations = {},
      onlyIf,
    } = change;
    if (onlyIf && (onlyIf.unschedulable !== node.unschedulable || onlyIf.scaleDownDisabled !== node.scaleDownDisabled))
      return;
    this.onWrite(node, change);
    const { [SCALE_DOWN_DISABLED_ANNOTATION]: disabled, ...own } = annotations;
    const replaced = [...removeTaintKeys, ...addTaints.map(({ key }) => key)];
    this.change(node.name, {
      providerId: node.providerId || (providerId ?? ""),
      labels: { ...node.labels, ...labels },
      annotations: annotated(node, own),
      taints: [...node.taints.filter(({ key }) => !replaced.includes(key)), ...addTaints],
      unschedulable: unschedulable ?? node.unschedulable,
      scaleDownDisabled: disabled === undefined ? node.scaleDownDisabled : disabled === "true",
    });
  }

  #set(name: string, node: NodeRecord | undefined) {
    const before = this.nodes.get(name);
    if (node) this.nodes.set(name, node);
    else this.nodes.delete(name);
    this.#indexed = undefined;
    if (!this.#frozen) for (const listener of this.#listeners) listener.changed(before, node);
  }
}

function annotated({ annotations }: NodeRecord, changes: Readonly<Record<string, string | null>>) {
  return Object.fromEntries(
    Object.entries({ ...annotations, ...changes }).filter(([, value]) => value !== null),
  ) as Record<string, string>;
}

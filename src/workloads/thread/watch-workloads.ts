import { Listeners } from "../../support/listeners.js";
import { WorkloadMirror } from "./mirror.js";
import type { WorkloadChange, Workloads } from "../types.js";
import { NOT_LISTED } from "./messages.js";
import { NO_ANSWER, runPodThread, type PodThread, type PodThreadOptions } from "./run-pod-thread.js";
import type { NodeIndex, NodeRecord, PodIndex, WatchHealth } from "../../cluster/types.js";
import { worseHealth } from "../../cluster/watch/watch-freshness.js";

const STALLED: WatchHealth = { state: "stale", message: NO_ANSWER };

export interface WatchWorkloadsOptions extends PodThreadOptions {
  readonly nodes: NodeIndex;
}

export type PodWatch = Workloads & PodIndex & Pick<PodThread, "ask" | "stop">;

/**
 * Has a thread watch and summarise the pods, and answers from a copy of its summaries. Needs list and watch on pods and
 * poddisruptionbudgets in all namespaces.
 */
export function watchWorkloads(options: WatchWorkloadsOptions): PodWatch {
  const { nodes, log } = options;
  const listeners = new Listeners<[WorkloadChange]>(log);
  const assigned = new Map<string, readonly string[]>();
  let unsent = new Map<string, readonly string[]>();
  /** The Nodes of all groups, as last sent. */
  let followed: ReadonlySet<string> = new Set();
  let sending: NodeJS.Immediate | undefined;
  let mirror = new WorkloadMirror(NOT_LISTED);
  let isStalled = false;
  const awaited = new Set<string>();

  const thread = runPodThread(options, {
    reported(report) {
      for (const groupId of report.groups.keys()) awaited.delete(groupId);
      listeners.notify(mirror.apply(report));
    },
    stalled(stalled) {
      isStalled = stalled;
      tellOfHealth();
    },
    failed(cause) {
      mirror = new WorkloadMirror({ state: "unsynced", message: `the thread that watches pods failed: ${cause}` });
      listeners.notify({ groupIds: new Set(assigned.keys()), unscheduled: true, waiting: true, health: true });
    },
    restarted() {
      unsent = new Map(assigned);
      for (const groupId of assigned.keys()) awaited.add(groupId);
      sendNodesSoon();
    },
  });

  function tellOfHealth(): void {
    listeners.notify({ groupIds: new Set(), unscheduled: false, health: true });
  }

  // A Node that says NotReady still reports its pods. A missing one is gone only if the index is fresh.
  const isLost = (node: NodeRecord | undefined): boolean =>
    node ? node.ready === "Unknown" : nodes.health.state === "fresh";

  function sendNodesSoon(): void {
    sending ??= setImmediate(() => {
      if (unsent.size > 0) followed = new Set([...assigned.values()].flat());
      const lost = [...followed].filter((name) => isLost(nodes.byName(name)));
      thread.send({ type: "nodes", assigned: unsent, lost: new Set(lost) });
      unsent = new Map();
      sending = undefined;
    });
  }

  const unsubscribe = nodes.subscribe({
    changed(before, after) {
      // A Node that comes or goes is seldom a member's just then, and each send walks all that are.
      if (isLost(before) !== isLost(after) && followed.has((after ?? before)?.name ?? "")) sendNodesSoon();
    },
    healthChanged() {
      sendNodesSoon();
      tellOfHealth();
    },
  });

  function currentHealth(): WatchHealth {
    const health = worseHealth(mirror.health.pods, nodes.health);
    return isStalled ? worseHealth(health, STALLED) : health;
  }

  return {
    get health() {
      return currentHealth();
    },
    get budgetsHealth() {
      return mirror.health.budgets;
    },
    assignNodes(groupId, nodeNames) {
      if (nodeNames.length === 0) awaited.delete(groupId);
      else if (!assigned.has(groupId)) awaited.add(groupId);
      if (nodeNames.length > 0) assigned.set(groupId, nodeNames);
      else assigned.delete(groupId);
      unsent.set(groupId, nodeNames);
      sendNodesSoon();
    },
    isAwaited: (groupId) => awaited.has(groupId),
    ofGroup: (groupId) => mirror.ofGroup(groupId),
    ofNode: (nodeName) => mirror.ofNode(nodeName),
    unscheduled: () => mirror.unscheduled,
    waitingPods: () => mirror.waitingPods,
    requestsByNamespace: (groupId) => thread.ask("requestsByNamespace", groupId),
    countOn: (nodeName) => mirror.movableOn(nodeName),
    async unwellPodsOf(workloads) {
      const pods = await thread.ask("unwellPodsOf", workloads);
      // Afterwards, since the watch may have gone stale meanwhile.
      const health = currentHealth();
      if (health.state !== "fresh") throw new Error(`the state of pods is not known: ${health.message}`);
      return pods;
    },
    ask: (name, ...args) => thread.ask(name, ...args),
    subscribe: (listener) => listeners.add(listener),
    stop() {
      unsubscribe();
      thread.stop();
    },
  };
}

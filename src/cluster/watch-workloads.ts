import type { Clock } from "../support/clock.js";
import type { Logger } from "../support/log.js";
import { messageOf } from "../support/text.js";
import { WorkloadAggregator } from "../workloads/aggregator.js";
import { slimBudget, type Budget, type RawBudget } from "../workloads/budget.js";
import type { RawPod } from "../workloads/raw-pod.js";
import { samePod, slimPod, type PodRecord } from "../workloads/slim-pod.js";
import type { Workloads } from "../workloads/types.js";
import type { KubeClient } from "./client.js";
import type { NodeIndex, NodeRecord, WatchHealth } from "./types.js";
import { watchResource } from "./watch.js";

const WORST_FIRST: readonly WatchHealth["state"][] = ["forbidden", "off", "unsynced", "stale", "fresh"];

export interface WatchWorkloadsOptions {
  readonly client: KubeClient;
  readonly nodes: NodeIndex;
  readonly clock: Clock;
  readonly log: Logger;
}

/** Feeds an aggregator from the cluster. Needs list and watch on pods and poddisruptionbudgets in all namespaces. */
export function watchWorkloads({ client, nodes, clock, log }: WatchWorkloadsOptions): Workloads & { stop(): void } {
  // A Node that says NotReady still reports its pods. A missing one is gone only if the index is fresh.
  const isLost = (node: NodeRecord | undefined): boolean =>
    node ? node.ready === "Unknown" : nodes.health.state === "fresh";
  const aggregator = new WorkloadAggregator({ clock, isNodeLost: (name) => isLost(nodes.byName(name)) });

  const worstHealth = (): WatchHealth => {
    const needed = [pods.health, nodes.health, ...(budgets.health.state === "forbidden" ? [] : [budgets.health])];
    return needed.reduce(worse);
  };
  const updateHealth = (): void => aggregator.setHealth(worstHealth(), budgets.health);
  const pods = watchResource<RawPod, PodRecord>({
    client,
    clock,
    log,
    path: "/api/v1/pods",
    slim: (pod) => slimPod(pod, clock.now()),
    equal: samePod,
    onChange: (key, before, after) => aggregator.podChanged(key, before, after),
    onHealth: updateHealth,
  });
  const budgets = watchResource<RawBudget, Budget>({
    client,
    clock,
    log,
    path: "/apis/policy/v1/poddisruptionbudgets",
    slim: slimBudget,
    onChange: (_key, before, after) => aggregator.budgetChanged(before, after),
    onHealth: updateHealth,
  });
  const unsubscribe = nodes.subscribe({
    changed(before, after) {
      const node = after ?? before;
      if (node && isLost(before) !== isLost(after)) aggregator.nodeChanged(node.name);
    },
    healthChanged() {
      for (const name of aggregator.nodeNames()) if (!nodes.byName(name)) aggregator.nodeChanged(name);
      updateHealth();
    },
  });
  updateHealth();

  return {
    // Asked afresh, because a watch knows that it is stale before its timer says so.
    get health() {
      return worstHealth();
    },
    get budgetsHealth() {
      return budgets.health;
    },
    assignNodes: (groupId, nodeNames) => aggregator.assignNodes(groupId, nodeNames),
    ofGroup: (groupId) => aggregator.ofGroup(groupId),
    ofNode: (nodeName) => aggregator.ofNode(nodeName),
    unscheduled: () => aggregator.unscheduled(),
    subscribe: (listener) =>
      aggregator.subscribe((change) => {
        // Listeners run on a timer, where an exception would end the process, and scaling with it.
        try {
          listener(change);
        } catch (error) {
          log.error({ cause: messageOf(error) }, "a listener for workloads failed");
        }
      }),
    stop() {
      unsubscribe();
      pods.stop();
      budgets.stop();
      aggregator.stop();
    },
  };
}

function worse(a: WatchHealth, b: WatchHealth): WatchHealth {
  return WORST_FIRST.indexOf(b.state) < WORST_FIRST.indexOf(a.state) ? b : a;
}

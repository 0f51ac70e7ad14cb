import { isDeepStrictEqual } from "node:util";
import type { WorkloadAggregator } from "../summary/aggregator.js";
import type { UnwellPods } from "../summary/unwell-pods.js";
import { slimBudget, type Budget, type RawBudget } from "../pods/budget.js";
import type { RawPod } from "../pods/raw-pod.js";
import { samePod, slimPod, type PodRecord } from "../pods/slim-pod.js";
import { worseHealth } from "../../cluster/watch/watch-freshness.js";
import { watchResource, type WatchOptions } from "../../cluster/watch/watch.js";

const GATHER_MS = 100;

type Link = Pick<WatchOptions<unknown, unknown>, "client" | "clock" | "log">;

/**
 * Watches pods and budgets for as long as the thread lives. A watch announces only a new state of health, so it returns
 * a function that also picks up a new cause.
 */
export function feedAggregator(aggregator: WorkloadAggregator, unwell: UnwellPods, link: Link): () => void {
  const onHealth = (): void => {
    const needsBudgets = budgets.health.state !== "forbidden";
    const health = needsBudgets ? worseHealth(pods.health, budgets.health) : pods.health;
    if (isDeepStrictEqual([health, budgets.health], [aggregator.health, aggregator.budgetsHealth])) return;
    aggregator.setHealth(health, budgets.health);
  };
  const pods = watchResource<RawPod, PodRecord>({
    ...link,
    path: "/api/v1/pods",
    gatherMs: GATHER_MS,
    slim: (pod) => slimPod(pod, link.clock.wallTime()),
    equal: samePod,
    onChange(key, before, after) {
      aggregator.podChanged(key, before, after);
      unwell.podChanged(key, after);
    },
    onHealth,
  });
  const budgets = watchResource<RawBudget, Budget>({
    ...link,
    path: "/apis/policy/v1/poddisruptionbudgets",
    slim: slimBudget,
    onChange: (_key, before, after) => aggregator.budgetChanged(before, after),
    onHealth,
  });
  return onHealth;
}

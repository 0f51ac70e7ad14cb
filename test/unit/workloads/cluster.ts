import { WorkloadAggregator } from "../../../src/workloads/summary/aggregator.js";
import { slimBudget, type Budget, type RawBudget } from "../../../src/workloads/pods/budget.js";
import { WorkloadMirror } from "../../../src/workloads/thread/mirror.js";
import type { RawPod } from "../../../src/workloads/pods/raw-pod.js";
import { reportChanges } from "../../../src/workloads/thread/report.js";
import { slimPod, type PodRecord } from "../../../src/workloads/pods/slim-pod.js";
import type { WorkloadChange } from "../../../src/workloads/types.js";
import { FakeClock } from "../../support/fake-clock.js";

export type Selector = NonNullable<RawBudget["spec"]>["selector"];

/** An aggregator, its mirror, and the records that a watch would keep for it. */
export function cluster() {
  const clock = new FakeClock();
  const lost = new Set<string>();
  const summarised: string[] = [];
  const aggregator = new WorkloadAggregator({ clock, isNodeLost: (name) => (summarised.push(name), lost.has(name)) });
  const changes: WorkloadChange[] = [];
  aggregator.subscribe(({ groupIds, unscheduled, health }) => changes.push({ groupIds, unscheduled, health }));
  const mirror = new WorkloadMirror(aggregator.health);
  reportChanges(aggregator, clock, (report) => mirror.apply(structuredClone(report)));
  const pods = new Map<string, PodRecord>();
  const budgets = new Map<string, Budget>();
  return {
    ...{ clock, aggregator, mirror, changes, pods, budgets, lost, summarised },
    put(raw: RawPod) {
      const [key, record] = [`${raw.metadata.namespace}/${raw.metadata.name}`, slimPod(raw, clock.now())];
      aggregator.podChanged(key, pods.get(key), record);
      pods.set(key, record);
    },
    remove(key: string) {
      aggregator.podChanged(key, pods.get(key), undefined);
      pods.delete(key);
    },
    setBudget(namespace: string, selector: Selector, disruptionsAllowed?: number, name = "pdb") {
      const budget = slimBudget({
        metadata: { namespace, name },
        spec: { selector },
        status: { disruptionsAllowed },
      });
      const key = name === "pdb" ? namespace : `${namespace}/${name}`;
      aggregator.budgetChanged(budgets.get(key), budget);
      budgets.set(key, budget);
    },
    removeBudget(namespace: string) {
      aggregator.budgetChanged(budgets.get(namespace), undefined);
      budgets.delete(namespace);
    },
    setLost(name: string, isLost: boolean) {
      lost[isLost ? "add" : "delete"](name);
      aggregator.nodeChanged(name);
    },
  };
}

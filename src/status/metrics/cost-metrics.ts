import type { Archive } from "../../state/history/archive.js";
import type { CostMeter, GroupCosts } from "../cost/cost-meter.js";
import { renderGauge } from "./group-gauges.js";

const COST_METRICS: readonly [name: string, help: string, read: (group: GroupCosts) => number][] = [
  ["group_hourly_cost", "What the group's machines cost for an hour.", ({ perHour }) => perHour.cost],
  ["group_cost_total", "What the group's machines have cost.", ({ sinceStart }) => sinceStart.cost],
  ["group_idle_cost_total", "The part of that which no pod requested.", ({ sinceStart }) => sinceStart.idleCost],
  ["group_member_seconds_total", "Time that members had a machine.", ({ sinceStart }) => sinceStart.nodeHours * 3600],
  [
    "group_host_off_seconds_total",
    "Time that a pool's hosts were switched off.",
    ({ sinceStart }) => sinceStart.hostHoursOff * 3600,
  ],
];

export interface CostSources {
  readonly costs: Pick<CostMeter, "groups">;
  readonly archive: Pick<Archive, "failingCount">;
}

/** In Prometheus' text format. A standby has none of these. */
export function renderCostMetrics(sources: CostSources | undefined): string {
  if (!sources) return "";
  const groups = sources.costs.groups();
  const perGroup = COST_METRICS.map(([name, help, read]) => {
    const samples = groups.map((group) => [`group="${group.id}"`, read(group)] as const);
    return renderGauge(name, help, samples, name.endsWith("_total") ? "counter" : "gauge");
  });
  const help = "Documents of history and cost that cannot be read or saved.";
  return perGroup.join("") + renderGauge("history_failing_documents", help, [["", sources.archive.failingCount()]]);
}

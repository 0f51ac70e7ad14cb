import type { GroupConfig, PricingConfig } from "../../config/types.js";
import type { GroupView, MemberView } from "../../groups/types.js";
import type { StoredSheet } from "../../state/history/formats.js";
import { usageOf } from "../../workloads/pods/usage.js";
import type { Usage } from "../../workloads/types.js";
import type { Census } from "../census.js";
import type { GroupSummary } from "../types.js";
import { podsKnown } from "../wording.js";
import { NO_TOTALS } from "./sheet.js";
import type { Totals } from "./types.js";

export function priceOfUsage({ cpu, memory, gpu }: Usage, pricing: PricingConfig): number {
  return cpu * pricing.cpuPerHour + (memory / 2 ** 30) * pricing.memoryGiBPerHour + gpu * pricing.gpuPerHour;
}

/** The price of one of the group's machines for an hour. */
export function priceOfNode({ pricePerHour, template }: GroupConfig, pricing: PricingConfig): number {
  return pricePerHour ?? priceOfUsage(usageOf(template.capacity), pricing);
}

interface GroupUse {
  readonly view: GroupView;
  readonly summary: GroupSummary;
  readonly census: Census;
  /** Requests by namespace. They may be a few seconds older than the summary, so only their proportions count. */
  readonly namespaces: ReadonlyMap<string, Usage>;
}

/**
 * What an hour of the group costs as it is now. The prices of CPU, memory and GPUs weigh the requests against what is
 * allocatable, and a machine that has no Node is all idle.
 */
export function hourlyRatesOf({ view, summary, census, namespaces }: GroupUse, pricing: PricingConfig): StoredSheet {
  const nodeHours = view.members.filter(hasMachine).length;
  const price = priceOfNode(view.config, pricing);
  const hostHoursOff = view.idleHosts.filter(({ state }) => state === "stopped").length;
  const whole = { ...NO_TOTALS, nodeHours, cost: nodeHours * price, hostHoursOff };
  if (!podsKnown(summary)) return unattributed(summary.id, whole);

  const requested = priceOfUsage(summary.requested, pricing);
  const fullness = requested > 0 ? Math.min(requested / priceOfUsage(summary.allocatable, pricing), 1) : 0;
  const used = Math.min(census.podNodes.length, nodeHours) * fullness;
  const weights = [...namespaces]
    .map(([name, usage]) => ({ name, weight: priceOfUsage(usage, pricing) }))
    .filter(({ weight }) => weight > 0 && used > 0);
  const allWeight = weights.reduce((sum, { weight }) => sum + weight, 0);
  const [idle, unknown] = [nodeHours - used, weights.length > 0 ? 0 : used];
  const parts = { idleNodeHours: idle, idleCost: idle * price, unattributedNodeHours: unknown };
  return {
    groups: [{ id: summary.id, ...whole, ...parts, unattributedCost: unknown * price }],
    namespaces: weights.map(({ name, weight }) => {
      const hours = (used * weight) / allWeight;
      return { name, nodeHours: hours, cost: hours * price };
    }),
  };
}

/** The same machines, with nothing known of their pods. */
export function unattributed(id: string, { nodeHours, cost, hostHoursOff }: Totals): StoredSheet {
  const totals = { nodeHours, cost, unattributedNodeHours: nodeHours, unattributedCost: cost, hostHoursOff };
  return { groups: [{ id, ...NO_TOTALS, ...totals }], namespaces: [] };
}

/** A failed machine costs money until it is destroyed. One that was never made, or is switched off, does not. */
function hasMachine({ phase, machineState }: MemberView): boolean {
  if (machineState !== undefined) return machineState !== "stopped";
  return phase === "starting" || phase === "running" || phase === "joined";
}

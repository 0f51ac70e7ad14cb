import type { StoredSheet } from "../../state/history/formats.js";
import type { Spend, Totals } from "./types.js";

export const NO_TOTALS: Totals = {
  nodeHours: 0,
  cost: 0,
  idleNodeHours: 0,
  idleCost: 0,
  unattributedNodeHours: 0,
  unattributedCost: 0,
  hostHoursOff: 0,
};
const FIELDS = Object.keys(NO_TOTALS) as (keyof Totals)[];
const MOST_NAMESPACES = 100;
/** No namespace can have this name. */
const OTHER_NAMESPACES = "(other)";

/** Totals by group, and the requested part of them by namespace. */
export class Sheet {
  readonly #groups = new Map<string, Totals>();
  readonly #namespaces = new Map<string, Spend>();

  add({ groups, namespaces }: StoredSheet, factor = 1): this {
    for (const row of groups) this.#groups.set(row.id, addTotals(this.#groups.get(row.id) ?? NO_TOTALS, row, factor));
    for (const { name, nodeHours, cost } of namespaces) {
      const sum = this.#namespaces.get(name) ?? NO_TOTALS;
      this.#namespaces.set(name, { nodeHours: sum.nodeHours + nodeHours * factor, cost: sum.cost + cost * factor });
    }
    return this;
  }

  /** Most costly first, and rounded. Past the limit, the cheapest namespaces are added up in one row. */
  rows(mostNamespaces = MOST_NAMESPACES): StoredSheet {
    const all = [...this.#namespaces].map(([name, spend]) => ({ name, ...spend })).sort(byCost);
    const named = all.filter(({ name }) => name !== OTHER_NAMESPACES);
    const rest = [...named.splice(mostNamespaces), ...all.filter(({ name }) => name === OTHER_NAMESPACES)];
    const sum = (field: keyof Spend): number => rest.reduce((total, row) => total + row[field], 0);
    if (rest.length > 0) named.push({ name: OTHER_NAMESPACES, nodeHours: sum("nodeHours"), cost: sum("cost") });
    const groups = [...this.#groups].map(([id, totals]) => ({ id, ...totals })).sort(byCost);
    return { groups: groups.map(rounded), namespaces: named.map(rounded) };
  }
}

export function addTotals(sum: Totals, more: Totals, factor = 1): Totals {
  const result = { ...NO_TOTALS };
  for (const field of FIELDS) result[field] = sum[field] + more[field] * factor;
  return result;
}

/** To eight decimal places, which drops the noise of binary fractions and keeps a second of a cheap machine. */
export function rounded<Row extends object>(row: Row): Row {
  const round = (value: unknown): unknown => (typeof value === "number" ? Math.round(value * 1e8) / 1e8 : value);
  return Object.fromEntries(Object.entries(row).map(([key, value]) => [key, round(value)])) as Row;
}

function byCost(a: Spend, b: Spend): number {
  return b.cost - a.cost || b.nodeHours - a.nodeHours;
}

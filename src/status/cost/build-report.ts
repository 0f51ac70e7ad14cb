import type { StoredDay } from "../../state/history/formats.js";
import { DAY_MS, parseTime } from "../history/parse-time.js";
import { QueryError } from "../history/query-error.js";
import { addTotals, NO_TOTALS, rounded, Sheet } from "./sheet.js";
import type { Coverage, Report, ReportedTotals, ReportQuery, Spend, Totals } from "./types.js";

const DEFAULT_SINCE = "30d";

interface Period {
  readonly since: number;
  readonly until: number;
}

/** Throws a `QueryError`, in which `prefix` comes before a field's name. */
export function periodOf(query: ReportQuery, now: number, prefix = ""): Period {
  const since = parseTime(`${prefix}since`, query.since || DEFAULT_SINCE, now) ?? 0;
  const until = parseTime(`${prefix}until`, query.until, now) ?? Infinity;
  if (until > since) return { since, until };
  const hint = query.since ? "; for one day, give it the date of the next" : `, which is ${DEFAULT_SINCE} by default`;
  throw new QueryError(`${prefix}until must be later than ${prefix}since${hint}`);
}

/** Adds up the days that have a moment from `since` to just before `until`. */
export function buildReport(all: readonly StoredDay[], { since, until }: Period): Omit<Report, "warnings"> {
  const days = all.filter(({ date }) => Date.parse(date) + DAY_MS > since && Date.parse(date) < until);
  const { groups, namespaces } = days.reduce((sheet, day) => sheet.add(day), new Sheet()).rows(Infinity);
  const total = sumOf(groups);
  const hours = (how: keyof Coverage): number => days.reduce((sum, day) => sum + day[how], 0);
  return rounded({
    measuredHours: hours("measuredHours"),
    estimatedHours: hours("estimatedHours"),
    missingHours: hours("missingHours"),
    total: withIdleShare(total),
    groups: groups.map(({ id, ...totals }) => ({ id, ...withIdleShare(totals) })),
    namespaces: namespaces.map((row) => rounded({ ...row, share: shareOf(row, total) ?? 0 })),
    days: days.map(({ date, groups: rows }) => ({ date, ...withIdleShare(sumOf(rows)) })),
  });
}

/** By cost or, where machines are free, by time. */
export function shareOf(part: Spend, whole: Spend): number | undefined {
  if (whole.cost > 0) return Math.min(part.cost / whole.cost, 1);
  return whole.nodeHours > 0 ? Math.min(part.nodeHours / whole.nodeHours, 1) : undefined;
}

function sumOf(rows: readonly Totals[]): Totals {
  return rows.reduce((sum, row) => addTotals(sum, row), NO_TOTALS);
}

function withIdleShare(totals: Totals): ReportedTotals {
  const known = rounded({
    nodeHours: totals.nodeHours - totals.unattributedNodeHours,
    cost: totals.cost - totals.unattributedCost,
  });
  return rounded({ ...totals, idleShare: shareOf({ nodeHours: totals.idleNodeHours, cost: totals.idleCost }, known) });
}

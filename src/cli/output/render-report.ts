import { stringify } from "csv-stringify/sync";
import { shareOf } from "../../status/cost/build-report.js";
import type { Report, ReportedTotals } from "../../status/cost/types.js";
import { plainText } from "../../support/text.js";
import type { Views } from "./formats.js";
import { renderTable, type Cell } from "./table.js";

const FIGURES = ["nodeHours", "cost", "share", "idleCost", "idleShare", "unattributedCost", "hostHoursOff"] as const;
const UNATTRIBUTED = "(unattributed)";

type Row = { readonly name: string } & Partial<Record<(typeof FIGURES)[number], number>>;

export const REPORT_VIEWS: Views<Report> = {
  table: renderReport,
  names: ({ groups }) => groups.map(({ id }) => `nodegroup/${id}`),
  rows: ({ groups }) => groups,
  more: { csv: renderCsv },
};

/** The part of the period that was not measured, if it would show in hours to one decimal place. */
export function describeGaps({ estimatedHours, missingHours }: Report): string[] {
  const gaps = [
    [estimatedHours, "are estimated from the last known machines"],
    [missingHours, "are not counted"],
  ] as const;
  return gaps.flatMap(([hours, how]) =>
    hours >= 0.05 ? `${hours.toFixed(1)} hours in which no kubellows was counting ${how}.` : [],
  );
}

function renderReport(report: Report, { wide, coloured }: { wide: boolean; coloured: boolean }): string {
  const { groups, total, days, measuredHours } = report;
  if (days.length === 0) return "Nothing was counted in that period.\n";
  const totalsTable = (subject: string, rows: readonly (readonly [string, ReportedTotals])[]): string =>
    renderTable(
      [subject, "NODE-HOURS", "COST", "IDLE", "IDLE-COST", "HOST-HOURS-OFF"],
      rows.map(([name, totals]) => [name, ...totalsCells(totals)]),
      coloured,
    );
  const isWorthARow = ({ name, share = 0 }: Row): boolean => name !== UNATTRIBUTED || share >= 0.0005;
  const shares = namespaceRows(report)
    .filter(isWorthARow)
    .map(({ name, nodeHours, cost, share }) => [name, fixed(nodeHours), fixed(cost), percent(share)]);
  const period = `${days[0]?.date} to ${days.at(-1)?.date} in UTC, of which ${measuredHours.toFixed(1)} hours were measured.`;
  return [
    `${[period, ...describeGaps(report)].join("\n")}\n`,
    totalsTable("GROUP", [...groups.map((group) => [group.id, group] as const), ["(total)", total]]),
    shares.length > 0 && renderTable(["NAMESPACE", "NODE-HOURS", "COST", "SHARE"], shares, coloured),
    wide &&
      totalsTable(
        "DAY",
        days.map((day) => [day.date, day]),
      ),
  ]
    .filter(Boolean)
    .join("\n");
}

/** One table for a spreadsheet, in which the rows of each kind add up to the total. */
function renderCsv(report: Report): string {
  const { groups, total, days } = report;
  const withShare = (name: string, totals: ReportedTotals): Row => ({ name, ...totals, share: shareOf(totals, total) });
  const kinds: Record<string, Row[]> = {
    total: [withShare("", total)],
    group: groups.map((group) => withShare(group.id, group)),
    namespace: namespaceRows(report),
    day: days.map((day) => withShare(day.date, day)),
  };
  const records = Object.entries(kinds).flatMap(([kind, rows]) =>
    rows.map((row) => [kind, plainText(row.name), ...FIGURES.map((figure) => row[figure]?.toFixed(6))]),
  );
  return stringify([["kind", "name", ...FIGURES], ...records], { escape_formulas: true });
}

/** With the two rows that make up the rest. */
function namespaceRows({ namespaces, total }: Report): Row[] {
  const rest = [
    { name: "(idle)", nodeHours: total.idleNodeHours, cost: total.idleCost },
    { name: UNATTRIBUTED, nodeHours: total.unattributedNodeHours, cost: total.unattributedCost },
  ];
  const shown = rest.filter(({ nodeHours }) => nodeHours > 0);
  return [...namespaces, ...shown.map((row) => ({ ...row, share: shareOf(row, total) }))];
}

function totalsCells({ nodeHours, cost, idleShare, idleCost, hostHoursOff }: ReportedTotals): Cell[] {
  const idle = [percent(idleShare), fixed(idleShare === undefined ? undefined : idleCost)];
  return [fixed(nodeHours), fixed(cost), ...idle, fixed(hostHoursOff || undefined)];
}

/** Two decimal places, or four for what would otherwise look like nothing. */
function fixed(amount: number | undefined): string {
  return amount?.toFixed(amount > 0 && amount < 0.01 ? 4 : 2) ?? "-";
}

function percent(share: number | undefined): string {
  return share === undefined ? "-" : `${(share * 100).toFixed(1)}%`;
}

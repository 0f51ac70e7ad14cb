import { describeEntry, severityOf } from "../status/history/describe-entry.js";
import { checkLimit } from "../status/history/history.js";
import { parseTime } from "../status/history/parse-time.js";
import type { HistoryAnswer, HistoryEntry } from "../status/history/types.js";
import { messageOf, plainText, plural } from "../support/text.js";
import { outputFormat, type OutputFlags, type Views } from "./output/formats.js";
import { renderTable, wantsColour, type Cell } from "./output/table.js";
import { ask, withStatusClient, type Terminal } from "./status-client.js";
import type { ConnectionFlags } from "./status-connection.js";
import { UsageError } from "./usage-error.js";

const COLOURS = { error: "red", warning: "yellow", info: undefined } as const;

export interface HistoryFlags extends ConnectionFlags, OutputFlags {
  readonly group?: string;
  readonly since?: string;
  readonly limit?: string;
}

const VIEWS: Views<HistoryAnswer> = {
  table({ entries }, { wide, coloured }) {
    if (entries.length === 0) return "Nothing has happened in that time.\n";
    const header = ["TIME", "GROUP", "EVENT", "REASON", "MEMBER", ...(wide ? ["NODE"] : []), "MESSAGE"];
    return renderTable(
      header,
      entries.map((entry) => rowOf(entry, wide)),
      coloured,
    );
  },
  names: ({ entries }) => [...new Set(entries.flatMap(({ member }) => (member ? `groupmember/${member}` : [])))],
  rows: ({ entries }) => entries,
};

/** Prints what has happened to the groups of a running kubellows, oldest first. */
export function history(flags: HistoryFlags, terminal: Terminal = process): Promise<number> {
  const { stdout, stderr, env } = terminal;
  const { group = "", since = "" } = flags;
  const format = outputFormat(flags, VIEWS, { coloured: wantsColour(stdout, env) });
  const limit = flags.limit === undefined ? 0 : Number(flags.limit);
  try {
    parseTime("--since", since, Date.now());
    if (flags.limit !== undefined) checkLimit("--limit", limit);
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
  return withStatusClient(flags, terminal, async (client) => {
    const answer = (await ask(client.history.bind(client), { group, since, limit })) as HistoryAnswer;
    stdout.write(format.render(answer));
    const cut = answer.omitted > 0 ? [`--limit left out ${plural(answer.omitted, "older line")}`] : [];
    for (const warning of [...cut, ...answer.warnings]) stderr.write(`kubellows: ${plainText(warning, 1000)}\n`);
  });
}

function rowOf(entry: HistoryEntry, wide: boolean): Cell[] {
  const { time, group, type, step, reason, member = "-", node = "-" } = entry;
  const event = { text: step ? `${type}/${step}` : type, colour: COLOURS[severityOf(entry)] };
  return [
    `${time.slice(0, 19)}Z`,
    group || "-",
    event,
    reason || "-",
    member,
    ...(wide ? [node] : []),
    describeEntry(entry),
  ];
}

import { periodOf } from "../status/cost/build-report.js";
import type { Report } from "../status/cost/types.js";
import { messageOf, plainText } from "../support/text.js";
import { outputFormat, type OutputFlags } from "./output/formats.js";
import { describeGaps, REPORT_VIEWS } from "./output/render-report.js";
import { wantsColour } from "./output/table.js";
import { ask, withStatusClient, type Terminal } from "./status-client.js";
import type { ConnectionFlags } from "./status-connection.js";
import { UsageError } from "./usage-error.js";

export interface ReportFlags extends ConnectionFlags, OutputFlags {
  readonly since?: string;
  readonly until?: string;
}

/** Prints what the groups of a running kubellows have cost. */
export function report(flags: ReportFlags, terminal: Terminal = process): Promise<number> {
  const { stdout, stderr, env } = terminal;
  const { since = "", until = "" } = flags;
  const format = outputFormat(flags, REPORT_VIEWS, { coloured: wantsColour(stdout, env) });
  try {
    periodOf({ since, until }, Date.now(), "--");
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
  return withStatusClient(flags, terminal, async (client) => {
    const answer = (await ask(client.report.bind(client), { since, until })) as Report;
    stdout.write(format.render(answer));
    // A CSV file has no place for these.
    const gaps = format.name === "csv" ? describeGaps(answer) : [];
    for (const warning of [...gaps, ...answer.warnings]) stderr.write(`kubellows: ${plainText(warning, 1000)}\n`);
  });
}

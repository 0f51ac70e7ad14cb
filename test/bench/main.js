// The benchmark: docs/performance.md describes it.
import { register } from "node:module";
import { cpus } from "node:os";
import { Argument, Command } from "commander";
import { stopAll } from "./processes.js";

register("./typescript-hooks.js", import.meta.url);
const { openRig } = await import("./rig.js");
const { baselines, baselinesOverTls, nodeCount, podEvents } = await import("./scenarios/loop-time.js");
const { firstSync, lists } = await import("./scenarios/pod-list.js");
const { changes, join, oneGroup, podFailure } = await import("./scenarios/reactions.js");
const { scaling } = await import("./scenarios/scaling.js");
const { churn } = await import("./scenarios/churn.js");
const { autoscaler } = await import("./scenarios/autoscaler.js");

const USUAL = {
  baselines,
  "baselines-tls": baselinesOverTls,
  "pod-events": podEvents,
  "node-count": nodeCount,
  lists,
  "first-sync": firstSync,
  "pod-failure": podFailure,
  changes,
  join,
  scaling,
  "one-group": oneGroup,
};
const SCENARIOS = { ...USUAL, churn, autoscaler };
const PATIENCE_MINUTES = 10;

function wholeNumber(text) {
  return /^[1-9]\d*$/.test(text) ? Number(text) : command.error(`error: '${text}' is not a positive whole number`);
}

const command = new Command("npm run bench --")
  .addArgument(
    new Argument("[scenario...]", "by default all but churn, and autoscaler if CLUSTER_AUTOSCALER_BIN is set").choices(
      Object.keys(SCENARIOS),
    ),
  )
  .option("--rounds <count>", "of each comparison", wholeNumber, 3)
  .option("--minutes <count>", "of churn", wholeNumber, 20)
  .option("--node-option <option>", "for kubellows' process, such as --cpu-prof", (one, all) => [...all, one], []);
command.parse();
const options = command.opts();
const usual = [...Object.keys(USUAL), ...(process.env.CLUSTER_AUTOSCALER_BIN ? ["autoscaler"] : [])];

function printTable(rows) {
  const amount = (value, unit, digits) =>
    value === undefined ? "" : `${value.toFixed(digits)} ${unit}`.replace(" x", "x");
  const cells = rows.map(({ what, value, unit, must, aim }) => [
    what,
    ...[value, must, aim].map((each) => amount(each, unit, unit === "x" ? 2 : 0)),
    must === undefined ? "" : value <= aim ? "aim reached" : value <= must ? "ok" : "MISSED",
  ]);
  const table = [["", "Measured", "Must", "Aim", ""], ...cells];
  const widths = table[0].map((_, column) => Math.max(...table.map((row) => row[column].length)));
  console.log(`\nNode ${process.version}, ${cpus().length} x ${cpus()[0].model}`);
  for (const row of table)
    console.log(
      row
        .map((cell, column) => cell.padEnd(widths[column]))
        .join("  ")
        .trimEnd(),
    );
}

// Exiting ends every child.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));
const rig = await openRig({ nodeOptions: options.nodeOption });
const rows = [];
const failed = [];
for (const name of command.args.length > 0 ? command.args : usual) {
  console.log(name);
  const startedAt = performance.now();
  const minutes = PATIENCE_MINUTES + (name === "churn" ? options.minutes : options.rounds);
  const watchdog = setTimeout(() => command.error(`error: ${name} took over ${minutes} minutes`), minutes * 60_000);
  try {
    rows.push(...(await SCENARIOS[name](rig, options)));
  } catch (error) {
    console.error(error);
    failed.push(name);
  }
  await stopAll();
  clearTimeout(watchdog);
  console.log(`  took ${((performance.now() - startedAt) / 1000).toFixed(0)} s`);
}
printTable(rows);
if (failed.length > 0) console.log(`\nThese scenarios failed: ${failed.join(", ")}`);
process.exit(failed.length > 0 || rows.some(({ value, must }) => must !== undefined && !(value <= must)) ? 1 : 0);

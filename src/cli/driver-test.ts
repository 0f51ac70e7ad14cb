import { dirname } from "node:path";
import { createInterface } from "node:readline/promises";
import { valueAt, withValues } from "../config/key-path.js";
import { configFromSource, loadConfig } from "../config/load-config.js";
import { parseSource } from "../config/source/parse-source.js";
import { systemClock } from "../support/clock.js";
import { readText } from "../support/read-text.js";
import type { GroupConfig } from "../config/types.js";
import type { StaticAddress } from "../drivers/contract.js";
import type { DriverConfig } from "../drivers/runtime/driver-config.js";
import { driverGroupOf } from "../drivers/runtime/driver-group.js";
import { createLogger } from "../support/log.js";
import { Redactor } from "../support/redactor.js";
import { messageOf, plainText } from "../support/text.js";
import {
  describeCheck,
  describeEnd,
  describeNotChecked,
  hasPassed,
  type DriverTestProgress,
} from "../testing/report.js";
import { checkExtent, runSuite } from "../testing/run-suite.js";
import { withoutNamedMachines } from "../drivers/kit/machine-conventions.js";
import { TestRefused } from "../testing/suite.js";

export interface DriverTestFlags {
  readonly config: string;
  readonly group: string;
  readonly yes?: boolean;
  readonly host?: string;
  readonly hostMayBeOn?: boolean;
  readonly strict?: boolean;
  readonly machines?: string;
  readonly address?: readonly string[];
}

// The group's own would join the test's machines to the real cluster, where they would be given pods.
const HARMLESS_USER_DATA = "#cloud-config\n# A machine of the kubellows driver test. It joins no cluster.\n{}\n";
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
// Under npx, one Ctrl-C arrives twice: from the terminal, and passed on by npm.
const ECHO_MS = 1000;

/** Runs the conformance kit on one configured group's driver. */
export async function driverTest(flags: DriverTestFlags): Promise<number> {
  // Other commands exit when their reader leaves. This one has machines to remove, and a verdict in its exit code.
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners("error").on("error", () => {});
  try {
    return await confirmAndRun(flags);
  } catch (error) {
    if (!(error instanceof TestRefused)) throw error;
    process.stderr.write(`kubellows: nothing was tested: ${plainText(error.message, 2000)}\n`);
    return 2;
  }
}

async function confirmAndRun(flags: DriverTestFlags): Promise<number> {
  const config = await loadConfig(flags.config);
  const index = config.groups.findIndex(({ id }) => id === flags.group);
  const group = config.groups[index];
  const driver = config.drivers.find(({ name }) => name === group?.driver);
  if (!group || !driver) {
    throw new TestRefused(
      `there is no group ${flags.group}. The groups are ${config.groups.map(({ id }) => id).join(", ")}`,
    );
  }
  if (group.paused) throw new TestRefused(`the group ${group.id} is paused, so its driver must not change anything`);
  const extent = {
    machines: flags.machines === undefined ? undefined : Number(flags.machines),
    addresses: (flags.address ?? []).map(parseAddress),
  };
  checkExtent(driver.definition.kind, extent);
  print(describePlan(driver, group, flags));
  if (!flags.yes && !(await confirm())) {
    print("Nothing was changed.");
    return 1;
  }

  const redactor = new Redactor(config.secrets);
  const machine = await testMachineOf(flags.config, index, group);
  const { signal, cleanUpSignal, release } = watchProcess(redactor);
  const report = await runSuite({
    driver: driver.definition,
    options: driver.options,
    group: driverGroupOf(config.clusterName, { ...group, machine }),
    host: { name: flags.host, mayBeOn: flags.hostMayBeOn ?? false },
    userData: group.userData && HARMLESS_USER_DATA,
    ...extent,
    limits: {
      callTimeoutMs: driver.timeoutMs,
      settleTimeoutMs: group.provisionTimeoutMs,
      listLagMs: driver.listLagMs,
      concurrency: driver.concurrency,
      requestsPerSecond: driver.requestsPerSecond,
    },
    strict: flags.strict ?? false,
    log: createLogger(config.logLevel, redactor),
    redactor,
    onProgress: (progress) => print(describeProgress(progress)),
    signal,
    cleanUpSignal,
  }).finally(release);
  print(`\n${describeNotChecked(report)}\n\n${describeEnd(report)}`);
  return hasPassed(report) ? 0 : 1;
}

/** No gateway: a test machine has no business outside its own network. */
function parseAddress(text: string): StaticAddress {
  const [, ip = text, prefixLength] = /^(.+)\/(\d+)$/.exec(text.trim()) ?? [];
  return { ip, prefixLength: Number(prefixLength), nameservers: [] };
}

/** The real machines are taken out before the driver's schema sees them, since it may reshape or rename them. */
async function testMachineOf(file: string, index: number, group: GroupConfig): Promise<unknown> {
  const source = parseSource(file, await readText(file));
  const path = ["groups", index, "machine"];
  const written = valueAt(source.value, path);
  const stripped = withoutNamedMachines(written);
  if (stripped === written) return group.machine;
  // With the file's own spellings, or an unquoted 22.10 would reach the driver as "22.1".
  const value = withValues(source.value, [[path, stripped]]);
  const { groups } = await configFromSource({ ...source, value }, dirname(file));
  return groups[index]?.machine;
}

function describePlan(
  { name, definition: { kind } }: DriverConfig,
  { id }: GroupConfig,
  flags: DriverTestFlags,
): string {
  if (kind === "pool" && flags.host === undefined) {
    throw new TestRefused(`${id} is a pool: name a host that the test may switch on and off with --host`);
  }
  if (kind !== "pool" && (flags.host !== undefined || flags.hostMayBeOn)) {
    throw new TestRefused(`--host is for a pool, and ${name} is a ${kind} driver`);
  }
  const plans = {
    machines: `create about 6 machines like those of the group ${id}, 3 at a time, and delete them`,
    pool: `switch the host ${plainText(flags.host ?? "")} on and off, and leave it as it was found`,
    "scaling-group": `grow the backend group of ${id} from 0 to 2 machines, and empty it. Nothing else may scale it meanwhile`,
  };
  const paging =
    flags.machines === undefined ? "" : ` To check paging, it will have ${Number(flags.machines)} machines at once.`;
  return `The driver ${name} will ${plans[kind]}.${paging}\nThis uses the live backend, under a random owner mark.`;
}

async function confirm(): Promise<boolean> {
  if (!process.stdin.isTTY) throw new TestRefused("there is no terminal to ask on. Add --yes to go ahead");
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D close it without an answer.
  const closed = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  const answer = await Promise.race([terminal.question("Go ahead? [y/N] ").catch(() => ""), closed]);
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

/** The first signal, or a stray error of the driver's, ends the checks. A second signal ends the clean-up. */
function watchProcess(redactor: Redactor): { signal: AbortSignal; cleanUpSignal: AbortSignal; release: () => void } {
  const [checks, cleanUp] = [new AbortController(), new AbortController()];
  let firstAt = Infinity;
  const interrupt = (): void => {
    if (systemClock.now() - firstAt > ECHO_MS) return cleanUp.abort(new Error("the clean-up was interrupted"));
    if (firstAt !== Infinity) return;
    firstAt = systemClock.now();
    print("Interrupted. Interrupt again to skip the clean-up and list what is left.");
    checks.abort(new Error("interrupted"));
  };
  const crash = (error: unknown): void => {
    print(`The driver threw outside of any call: ${plainText(redactor.redact(messageOf(error)))}`);
    checks.abort(error);
  };
  for (const name of SIGNALS) process.on(name, interrupt);
  process.on("uncaughtException", crash);
  const release = (): void => {
    for (const name of SIGNALS) process.off(name, interrupt);
    process.off("uncaughtException", crash);
  };
  return { signal: checks.signal, cleanUpSignal: cleanUp.signal, release };
}

function describeProgress(progress: DriverTestProgress): string {
  switch (progress.type) {
    case "started":
      return `The owner mark is ${progress.owner}.\n`;
    case "waiting":
      return `      waiting: ${progress.message}`;
    case "checked":
      return describeCheck(progress.check);
    case "cleaning":
      return "      cleaning up";
  }
}

function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

import { mkdtemp, readdir, rm } from "node:fs/promises";
import { isIP } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { CallContext, Driver, DriverGroup, DriverLog, StaticAddress } from "../drivers/contract.js";
import { driverCodeOf } from "../drivers/driver-error.js";
import { missingFunctions } from "../drivers/kinds.js";
import { formatDuration } from "../support/duration.js";
import type { Redactor } from "../support/redactor.js";
import { messageOf, plainText } from "../support/text.js";
import { machinesSuite } from "./machines/machines-suite.js";
import { poolSuite, type TestHost } from "./pool-suite.js";
import { endsWithin, Probe, type Limits } from "./probe.js";
import type { CheckResult, DriverTestProgress, DriverTestReport } from "./report.js";
import { scalingGroupSuite } from "./scaling-group-suite.js";
import { scopeOf, testOwner } from "./scopes.js";
import { MissingSafeguard, TestRefused, type Check, type Suite } from "./suite.js";

/** The options and the group's `machine` have been through the driver's schemas. */
interface SuiteRun {
  readonly driver: Driver;
  readonly options: unknown;
  readonly group: Omit<DriverGroup, "namePrefix">;
  readonly host: TestHost;
  readonly userData: string | undefined;
  readonly addresses: readonly StaticAddress[];
  /** How many machines to have at once, for the check of paging. */
  readonly machines: number | undefined;
  readonly limits: Limits;
  readonly strict: boolean;
  readonly log: DriverLog;
  readonly redactor: Redactor;
  readonly onProgress: (progress: DriverTestProgress) => void;
  /** Ends the checks. The clean-up still runs. */
  readonly signal: AbortSignal;
  /** Ends the clean-up too. */
  readonly cleanUpSignal: AbortSignal;
}

const MAKE_ROOM = "The backend is full, which is no fault of the driver. Make room, or test with a smaller machine.";

// Kubernetes supports no more nodes, so a larger number is a slip that would cost money.
const MOST_MACHINES = 5000;

type AnyBackend = { list(context: CallContext): Promise<unknown>; close?(): void | Promise<void> };

/** Opens the driver, runs the checks for its kind and cleans up. Throws `TestRefused` only before any change. */
export async function runSuite(run: SuiteRun): Promise<DriverTestReport> {
  const { driver, limits } = run;
  checkExtent(driver.kind, run);
  // Lets go of calls that never ended, whose timers would keep the process alive.
  const finished = new AbortController();
  const signal = AbortSignal.any([run.signal, finished.signal]);
  const owner = testOwner();
  const directory = await mkdtemp(join(tmpdir(), `kubellows-${owner}-`));
  let backend: AnyBackend | undefined;
  let keptDirectory: string | undefined;
  try {
    backend = await openBackend(run, directory);
    const onWaiting = (message: string): void => tell(run, { type: "waiting", message: safeText(run, message) });
    const probe = new Probe({
      kind: driver.kind,
      backend,
      scope: scopeOf(owner, run.group),
      limits,
      signal,
      onWaiting,
    });
    const suite = suiteFor(run, probe, backend);
    tell(run, { type: "started", owner });
    const checks = await runChecks(run, suite);

    tell(run, { type: "cleaning" });
    probe.signal = AbortSignal.any([run.cleanUpSignal, finished.signal]);
    checks.push(await runCheck(run, noLeakCheck(probe, suite)));
    const leftovers = suite.leftovers().map((leftover) => safeText(run, leftover));
    if (leftovers.length > 0 && (await readdir(directory).catch(() => [])).length > 0) keptDirectory = directory;
    const notChecked = suite.notChecked();
    return { kind: driver.kind, owner, checks, notChecked, leftovers, keptDirectory, interrupted: run.signal.aborted };
  } catch (error) {
    throw new TestRefused(safeText(run, messageOf(error)));
  } finally {
    finished.abort();
    const closing = (async () => backend?.close?.())().catch((error: unknown) => {
      run.log.warn(`the driver's close failed: ${safeText(run, messageOf(error))}`);
    });
    await endsWithin(closing, limits.callTimeoutMs, run.cleanUpSignal);
    if (keptDirectory === undefined) await rm(directory, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Throws `TestRefused` if the number of machines or the addresses make no sense for this kind of driver. */
export function checkExtent(
  kind: Driver["kind"],
  { machines, addresses }: Pick<SuiteRun, "machines" | "addresses">,
): void {
  if (machines !== undefined) {
    if (kind === "pool") throw new TestRefused("a pool's hosts are fixed, so the number of machines cannot be set");
    if (!Number.isInteger(machines) || machines < 2 || machines > MOST_MACHINES) {
      throw new TestRefused(`the number of machines must be a whole number from 2 to ${MOST_MACHINES}`);
    }
  }
  if (addresses.length > 0 && kind !== "machines") throw new TestRefused(`a ${kind} driver is given no addresses`);
  for (const [index, { ip, prefixLength }] of addresses.entries()) {
    const bits = isIP(ip) === 4 ? 32 : 128;
    if (isIP(ip) === 0 || !Number.isInteger(prefixLength) || prefixLength < 1 || prefixLength > bits) {
      throw new TestRefused(`${ip} needs to be an IP address with a prefix length, such as 192.0.2.90/24`);
    }
    if (addresses.findIndex((other) => other.ip === ip) < index) throw new TestRefused(`${ip} is given twice`);
  }
}

async function openBackend(run: SuiteRun, directory: string): Promise<AnyBackend> {
  const { driver, options, log, limits, signal } = run;
  const opening = (async () => driver.open(options, { log, directory }))().catch((error: unknown) => {
    throw new Error(`the driver's open failed: ${messageOf(error)}`);
  });
  if (!(await endsWithin(opening, limits.callTimeoutMs, signal))) {
    signal.throwIfAborted();
    throw new Error(`the driver's open did not end in ${formatDuration(limits.callTimeoutMs)}`);
  }
  const backend = await opening;
  const missing = missingFunctions(driver.kind, backend);
  if (missing.length > 0) throw new Error(`what the driver's open returned has no function ${missing.join(" or ")}`);
  return backend;
}

function suiteFor({ driver, userData, addresses, machines, host }: SuiteRun, probe: Probe, backend: AnyBackend): Suite {
  // openBackend has checked that the functions are those of the kind.
  if (driver.kind === "machines") return machinesSuite(probe, backend as never, { userData, addresses }, machines);
  if (driver.kind === "pool") return poolSuite(probe, backend as never, host);
  return scalingGroupSuite(probe, backend as never, machines);
}

/** Stops at the first failure: a driver that has broken one promise should not be handed more machines. */
async function runChecks(run: SuiteRun, suite: Suite): Promise<CheckResult[]> {
  const results: CheckResult[] = [];
  for (const check of suite.checks) {
    const stopped = run.signal.aborted || results.some(({ outcome }) => outcome === "failed");
    results.push(stopped ? skipped(check) : await runCheck(run, check, run.signal));
  }
  return results;
}

function skipped({ id, promise }: Check): CheckResult {
  return { id, promise, outcome: "skipped" };
}

async function runCheck(run: SuiteRun, check: Check, interruption?: AbortSignal): Promise<CheckResult> {
  const { id, promise } = check;
  let result: CheckResult = { id, promise, outcome: "passed" };
  try {
    await check.run();
  } catch (error) {
    if (error instanceof TestRefused) throw error;
    const outcome = error instanceof MissingSafeguard && !run.strict ? "warning" : "failed";
    const remedy = isOutOfCapacity(error) ? MAKE_ROOM : check.remedy;
    result = { id, promise, outcome, found: safeText(run, messageOf(error)), remedy };
  }
  // What an interrupted check saw says nothing about the driver.
  if (interruption?.aborted) return skipped(check);
  tell(run, { type: "checked", check: result });
  return result;
}

/** The cause is what the driver threw, or the error in its listing. */
function isOutOfCapacity(error: unknown): boolean {
  const cause = (error as { cause?: { code?: unknown } } | null)?.cause;
  return (driverCodeOf(cause) ?? cause?.code) === "out-of-capacity";
}

function noLeakCheck(probe: Probe, suite: Suite): Check {
  return {
    id: "no-leak",
    promise: "everything that the test did can be undone",
    remedy: "Mend any failure above first. A create must make one machine, under the given name, that delete removes.",
    async run() {
      await probe.drain();
      await suite.cleanUp();
      if (suite.leftovers().length > 0) throw new Error("something is left, or a call never ended");
    },
  };
}

function safeText({ redactor }: SuiteRun, text: string): string {
  return plainText(redactor.redact(text), 1000);
}

function tell({ onProgress, log }: SuiteRun, progress: DriverTestProgress): void {
  try {
    onProgress(progress);
  } catch (error) {
    // A fault in the display must not skip the clean-up.
    log.warn(`onProgress failed: ${messageOf(error)}`);
  }
}

import type { StandardSchemaV1 } from "@standard-schema/spec";
import { withConfigDirectory } from "../drivers/kit/config-path.js";
import type { Driver, DriverGroup, DriverLog, StaticAddress } from "../drivers/contract.js";
import { DRIVER_KINDS } from "../drivers/kinds.js";
import { createLogger } from "../support/log.js";
import { Redactor } from "../support/redactor.js";
import { DriverTestError, hasPassed, type DriverTestProgress, type DriverTestReport } from "./report.js";
import { runSuite } from "./run-suite.js";
import { withoutNamedMachines } from "../drivers/kit/machine-conventions.js";
import { TestRefused } from "./suite.js";

export interface DriverTestOptions {
  readonly driver: Driver;
  /** The driver's `options`, as in a configuration but with secrets as plain strings. Default: `{}`. */
  readonly options?: unknown;
  /** A group's `machine`, likewise. Its `adopt` and `release` are dropped. Default: `{}`. */
  readonly machine?: unknown;
  /** Default: `conformance`. */
  readonly groupId?: string;
  /** Default: 1 CPU and 1Gi of memory. */
  readonly template?: DriverGroup["template"];
  /** Given to every create. Nothing here cleans up Nodes, so it should not join a cluster. */
  readonly userData?: string;
  /** Also checks paging, with so many machines at once. Choose more than the backend lists on one page. */
  readonly machines?: number;
  /** Spare addresses to give to machines. When all are taken a machine gets none, so give three, or `machines`. */
  readonly addresses?: readonly StaticAddress[];
  /** For a pool: the one host that is switched. */
  readonly host?: string;
  /** Accepts a `host` that is on. It is switched off and on again, with no drain. */
  readonly hostMayBeOn?: boolean;
  /** Makes warnings failures. */
  readonly strict?: boolean;
  /** Of one call. Default: 5 minutes. */
  readonly callTimeoutMs?: number;
  /** How long a machine may take to start or to go. Default: 14 minutes. */
  readonly settleTimeoutMs?: number;
  /** The driver's `listLag`. Default: its `defaultListLagMs`, or 0. */
  readonly listLagMs?: number;
  /** With 1, no calls overlap. Default: 10. */
  readonly concurrency?: number;
  readonly requestsPerSecond?: number;
  /** Stands in for the configuration file's directory. Default: the working directory. */
  readonly baseDirectory?: string;
  /** Default: silent. */
  readonly log?: DriverLog;
  readonly onProgress?: (progress: DriverTestProgress) => void;
  /** Ends the checks early. The clean-up still runs. */
  readonly signal?: AbortSignal;
}

const RESOURCES = { cpu: "1", memory: "1Gi", pods: "110" };

/**
 * Checks each promise of the contract against the driver's live backend, under a random owner mark, and cleans up.
 * It rejects with a `DriverTestError` unless the driver passes, so awaiting it is a whole test in any runner.
 */
export async function testDriver(test: DriverTestOptions): Promise<DriverTestReport> {
  const { driver, userData, baseDirectory = process.cwd(), requestsPerSecond } = test;
  const { callTimeoutMs = 5 * 60_000, settleTimeoutMs = 14 * 60_000, concurrency = 10 } = test;
  const listLagMs = test.listLagMs ?? driver?.defaultListLagMs ?? 0;
  if (!DRIVER_KINDS.includes(driver?.kind) || typeof driver.open !== "function") {
    throw new TestRefused("`driver` is not a driver: it needs `open`, and a `kind` of machines, pool or scaling-group");
  }
  const limits = { callTimeoutMs, settleTimeoutMs, listLagMs, concurrency, requestsPerSecond };
  for (const [name, limit] of Object.entries(limits)) {
    const valid =
      limit === undefined || (Number.isFinite(limit) && (limit > 0 || (name === "listLagMs" && limit === 0)));
    if (!valid) throw new TestRefused(`\`${name}\` must be a positive number`);
  }
  const [options, machine] = await withConfigDirectory(baseDirectory, async () => [
    await validate("options", driver.optionsSchema, test.options ?? {}),
    await validate("machine", driver.machineSchema, withoutNamedMachines(test.machine ?? {})),
  ]);
  const redactor = new Redactor();
  if (userData !== undefined) redactor.add(userData);
  const never = new AbortController().signal;

  const report = await runSuite({
    driver,
    options,
    group: {
      id: test.groupId ?? "conformance",
      machine,
      template: test.template ?? { capacity: RESOURCES, allocatable: RESOURCES, labels: {}, taints: [] },
    },
    host: { name: test.host, mayBeOn: test.hostMayBeOn ?? false },
    userData,
    addresses: test.addresses ?? [],
    machines: test.machines,
    limits,
    strict: test.strict ?? false,
    log: test.log ?? createLogger("silent", redactor),
    redactor,
    onProgress: test.onProgress ?? (() => {}),
    signal: test.signal ?? never,
    cleanUpSignal: never,
  });
  if (!hasPassed(report)) throw new DriverTestError(report);
  return report;
}

async function validate(name: string, schema: StandardSchemaV1 | undefined, value: unknown): Promise<unknown> {
  if (!schema) return value;
  const result = await schema["~standard"].validate(value);
  if (!result.issues) return result.value;
  const faults = result.issues.map(({ path = [], message }) => {
    const keys = path.map((step) => String(typeof step === "object" ? step.key : step));
    return `${[name, ...keys].join(".")}: ${message}`;
  });
  throw new TestRefused(faults.join("; "));
}

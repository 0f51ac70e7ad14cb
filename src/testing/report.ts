import type { DriverKind } from "../drivers/contract.js";

/** A `warning` is a missing safeguard that the server can work without. The first failure skips the later checks. */
export type CheckResult = { readonly id: string; readonly promise: string } & (
  | { readonly outcome: "passed" | "skipped" }
  | { readonly outcome: "failed" | "warning"; readonly found: string; readonly remedy: string }
);

export interface DriverTestReport {
  readonly kind: DriverKind;
  /** The random owner mark that the run worked under. */
  readonly owner: string;
  readonly checks: readonly CheckResult[];
  /** What a pass says nothing about, such as listings of more machines than the run had. */
  readonly notChecked: readonly string[];
  /** What the run could not remove or put back, and a person has to. */
  readonly leftovers: readonly string[];
  /** The driver's own directory, kept because its files may be needed to remove the leftovers. */
  readonly keptDirectory?: string;
  readonly interrupted: boolean;
}

export type DriverTestProgress =
  | { readonly type: "started"; readonly owner: string }
  | { readonly type: "waiting"; readonly message: string }
  | { readonly type: "checked"; readonly check: CheckResult }
  | { readonly type: "cleaning" };

/** The driver broke a promise, something was left behind, or the run was interrupted. */
export class DriverTestError extends Error {
  override readonly name = "DriverTestError";
  readonly report: DriverTestReport;

  constructor(report: DriverTestReport) {
    const failures = report.checks.filter((check) => check.outcome === "failed");
    super([...failures.map(describeCheck), describeEnd(report)].join("\n"));
    this.report = report;
  }
}

export function hasPassed({ checks, leftovers, interrupted }: DriverTestReport): boolean {
  return !interrupted && leftovers.length === 0 && checks.every((check) => check.outcome !== "failed");
}

const LABELS = { passed: "ok  ", skipped: "skip", warning: "warn", failed: "FAIL" } as const;

export function describeCheck(check: CheckResult): string {
  const heading = `${LABELS[check.outcome]}  ${check.id}: ${check.promise}`;
  return "found" in check ? `${heading}\n      Found: ${check.found}\n      Mend:  ${check.remedy}` : heading;
}

export function describeNotChecked({ notChecked }: DriverTestReport): string {
  return ["Not checked:", ...notChecked.map((subject) => `  ${subject}`)].join("\n");
}

export function describeEnd({ checks, leftovers, keptDirectory, interrupted, owner }: DriverTestReport): string {
  const tally = Object.keys(LABELS)
    .map((outcome) => [checks.filter((check) => check.outcome === outcome).length, outcome] as const)
    .filter(([count]) => count > 0)
    .map(([count, outcome]) => `${count} ${outcome === "warning" ? "with a warning" : outcome}`);
  const summary = `${interrupted ? "Interrupted. " : ""}Checks: ${tally.join(", ")}.`;
  if (leftovers.length === 0) return summary;
  const heading = `Left behind under the owner ${owner}. See to these by hand:`;
  const kept = keptDirectory === undefined ? [] : [`The driver's files are kept in ${keptDirectory}.`];
  return [summary, heading, ...leftovers.map((leftover) => `  ${leftover}`), ...kept].join("\n");
}

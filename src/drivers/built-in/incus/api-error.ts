import type { DriverErrorCode } from "../../driver-error.js";

// Nearly every failure is a 500 or a failed operation, so only its text tells them apart.
const FULL =
  /Reached maximum|Couldn't find a cluster member|No suitable cluster member|no space left|out of space|quota exceeded|Cannot allocate memory|insufficient free space/i;
const BUSY = /is busy running|matching non-reusable operation|database is locked|is shutting down/i;
const MISCONFIGURED =
  /not found|(doesn't|does not) exist|invalid|unknown configuration|not supported|isn't supported|forbidden|n(o|')t allowed|exceeds specified volume size|has no "limits\.\w+" config/i;
const YAML_FAULT = /yaml(: | load error)/;

/** A refusal of the server's, or the failure of an operation, which has no status. */
export class IncusError extends Error {
  override readonly name = "IncusError";
  readonly driverCode?: DriverErrorCode;

  constructor(
    subject: string,
    reason: string,
    readonly status?: number,
  ) {
    // A YAML parser quotes scraps of the user data, which the redactor would not know.
    const isYamlFault = YAML_FAULT.test(reason);
    super(`${subject}: ${isYamlFault ? "the user data or the network-config is not a valid YAML mapping" : reason}`);
    if (isYamlFault) this.driverCode = "rejected";
    else if (FULL.test(reason)) this.driverCode = "out-of-capacity";
    else if (BUSY.test(reason)) this.driverCode = "unavailable";
    else if ([400, 401, 403, 404].includes(status ?? 0) || MISCONFIGURED.test(reason)) this.driverCode = "rejected";
  }
}

export function isBusy(error: unknown): boolean {
  return error instanceof IncusError && error.driverCode === "unavailable";
}

/** For `.catch()`: turns "not found" into undefined. */
export function ignoreNotFound(error: unknown): undefined {
  // An operation says so in words, when the instance went after it was accepted.
  const isNotFound = error instanceof IncusError && (error.status === 404 || /Instance not found$/.test(error.message));
  if (!isNotFound) throw error;
  return undefined;
}

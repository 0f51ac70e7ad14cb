export const DRIVER_ERROR_CODES = ["out-of-capacity", "rejected", "conflict", "unavailable"] as const;

/**
 * - `out-of-capacity`: the backend has no room, and nothing was created.
 * - `rejected`: certainly not done, and a retry would not help.
 * - `conflict`: the name is someone else's.
 * - `unavailable`: try later.
 *
 * Any other exception means that the outcome is unknown.
 */
export type DriverErrorCode = (typeof DRIVER_ERROR_CODES)[number];

/** A convenience: any thrown object with a `driverCode` property is understood in the same way. */
export class DriverError extends Error {
  override readonly name = "DriverError";
  readonly driverCode: DriverErrorCode;
  /** With `unavailable`: no call goes to this driver for so long. */
  readonly retryAfterMs?: number;

  constructor(code: DriverErrorCode, message: string, options: { retryAfterMs?: number; cause?: unknown } = {}) {
    super(message, options);
    this.driverCode = code;
    this.retryAfterMs = options.retryAfterMs;
  }
}

/** Goes by the property, not the class, because a driver may bring its own copy of this package or none. */
export function driverCodeOf(error: unknown): DriverErrorCode | undefined {
  const code = (error as { driverCode?: unknown } | null | undefined)?.driverCode;
  return DRIVER_ERROR_CODES.find((known) => known === code);
}

import type { Driver } from "../contract.js";

export interface DriverConfig {
  readonly name: string;
  readonly use: string;
  readonly definition: Driver;
  /** After the driver's `optionsSchema`. */
  readonly options: unknown;
  /** Changes when `use`, the options or the limits do, so that a reload reopens only such drivers. */
  readonly fingerprint: string;
  /** The same after a rename, a change of limits or a rotated secret. It is stored, and so reveals no secret. */
  readonly identity: DriverIdentity;
  readonly pollIntervalMs: number;
  readonly timeoutMs: number;
  readonly concurrency: number;
  readonly requestsPerSecond?: number;
  readonly listLagMs: number;
}

export interface DriverIdentity {
  readonly name: string;
  /** The name of a built-in driver, or `module`: a module may move and stay the same driver. */
  readonly use: string;
  /** A short hash of `use` and of the options that are not secret. */
  readonly digest: string;
}

/** Whether both surely lead to one backend: a driver may change its name or its options, but not both at once. */
export function isSameBackend(a: DriverIdentity, b: DriverIdentity): boolean {
  return a.use === b.use && (a.name === b.name || a.digest === b.digest);
}

import type { Driver } from "../contract.js";

export interface DriverConfig {
  readonly name: string;
  readonly use: string;
  readonly definition: Driver;
  /** After the driver's `optionsSchema`. */
  readonly options: unknown;
  /** Changes when `use`, the options or the limits do, so that a reload reopens only such drivers. */
  readonly fingerprint: string;
  readonly pollIntervalMs: number;
  readonly timeoutMs: number;
  readonly concurrency: number;
  readonly requestsPerSecond?: number;
  readonly listLagMs: number;
}

import { isDeepStrictEqual } from "node:util";
import type { GroupConfig } from "../../config/types.js";
import type { DriverGroup } from "../../drivers/contract.js";
import type { GuardedDriver } from "../../drivers/runtime/guarded-driver.js";

/** A group's configuration with the driver that goes with it. A reload replaces it whole. */
export interface Setup {
  readonly config: GroupConfig;
  readonly driver: GuardedDriver;
  readonly driverGroup: DriverGroup;
  readonly driverNames: readonly string[];
}

/** Whether a reload has changed the driver or the group's plain values, a secret among them included. */
export function differs(a: Setup, b: Setup): boolean {
  const valuesOf = ({ userData, addresses, schedules, replace, ...values }: GroupConfig): object => values;
  return a.driver !== b.driver || !isDeepStrictEqual(valuesOf(a.config), valuesOf(b.config));
}

import type { Config } from "../../config/types.js";
import { narrowedTo } from "../../drivers/kit/machine-conventions.js";
import { isSameBackend } from "../../drivers/runtime/driver-config.js";
import { driverGroupOf, namePrefixOf } from "../../drivers/runtime/driver-group.js";
import type { GuardedDriver } from "../../drivers/runtime/guarded-driver.js";
import { untilAborted } from "../../support/deadline.js";
import { messageOf } from "../../support/text.js";
import type { LeftGroup, Origin } from "./left-group.js";

export interface Listers {
  readonly config: Config;
  readonly drivers: readonly GuardedDriver[];
  readonly signal: AbortSignal;
}

type LeftListing =
  | { readonly error: string }
  | {
      /** Its machines that exist or, in a pool, its hosts that are not off. */
      readonly names: readonly string[];
      /** It was made with the group's own settings, so it surely looked in the right place. */
      readonly isOwn: boolean;
    };

/** Lists the group with its old settings or, without them, with the `machine` of another group of the same driver. */
export async function listLeftGroup(
  left: LeftGroup,
  origin: Origin | undefined,
  sought: ReadonlySet<string>,
  { config, drivers, signal }: Listers,
): Promise<LeftListing> {
  const { id, kind } = left;
  const driver = driverOf({ kind, backend: origin?.driver.identity ?? left.backend }, drivers);
  if (!driver) return { error: "no configured driver is known to be theirs" };
  // Another pool's hosts say nothing about these.
  const lender = kind === "pool" ? undefined : config.groups.find((group) => group.driver === driver.config.name);
  const settings = origin?.group ?? lender;
  if (!settings) return { error: "the settings to list them with are gone" };

  const group = driverGroupOf(config.clusterName, { ...settings, id, machine: narrowedTo(settings.machine, sought) });
  const listed = await untilAborted(driver.list({ group, proceed: () => !signal.aborted }), signal).catch(
    (error: unknown) => ({ status: "failed" as const, message: messageOf(error) }),
  );
  if (listed.status === "skipped") return { error: "their driver is being closed" };
  if (listed.status === "failed") return { error: `their listing failed: ${listed.message}` };

  const isOwn = origin?.driver.identity.digest === driver.config.identity.digest;
  const prefix = namePrefixOf(config.clusterName, id);
  const isTheirs = (name: string): boolean => sought.has(name) || name.startsWith(prefix) || (isOwn && kind !== "pool");
  const present = listed.value.machines.filter(
    ({ state, disabled }) => !disabled && !(kind === "pool" && state === "stopped"),
  );
  return { names: present.map(({ name }) => name).filter(isTheirs), isOwn };
}

function driverOf(
  { kind, backend }: Pick<LeftGroup, "kind" | "backend">,
  drivers: Listers["drivers"],
): GuardedDriver | undefined {
  const alike = drivers.filter(
    (driver) => driver.kind === kind && (!backend || isSameBackend(backend, driver.config.identity)),
  );
  return alike.find(({ config }) => config.name === backend?.name) ?? (alike.length === 1 ? alike[0] : undefined);
}

import { normalize } from "node:path";
import type { Driver } from "../drivers/contract.js";
import type { DriverIdentity } from "../drivers/runtime/driver-config.js";
import { BUILT_IN_DRIVERS, loadDriver } from "../drivers/runtime/load-driver.js";
import { messageOf } from "../support/text.js";
import { digestOf } from "./digest.js";
import { readDriverValues } from "./read-driver-values.js";
import type { Reading } from "./reading.js";
import { meaningOf } from "./revision.js";
import { resolveSecrets, withoutInlineSecrets } from "./source/secrets.js";
import type { PartialSettings } from "./schema/settings-schema.js";

export interface LoadedDriver {
  readonly definition: Driver;
  readonly options: unknown;
  readonly fingerprint: string;
  readonly identity: DriverIdentity;
}

/** Loads each driver and checks its options. One that cannot be loaded is reported and left out. */
export async function readDrivers(
  { drivers = {} }: PartialSettings,
  reading: Reading,
): Promise<Map<string, LoadedDriver>> {
  const loaded = new Map<string, LoadedDriver>();
  for (const [name, { use, options, ...limits } = {}] of Object.entries(drivers)) {
    const at = ["drivers", name];
    // The name becomes that of the driver's directory, and a label on metrics.
    if (!/^[A-Za-z0-9][\w.-]{0,62}$/.test(name)) {
      reading.error(
        at,
        "a driver's name is up to 63 letters, digits, '-', '_' or '.', starting with a letter or digit",
      );
    }
    const resolved = await resolveSecrets(options ?? {}, [...at, "options"], reading);
    if (use === undefined) continue;
    const definition = await loadDriver(use, reading.directory, resolved.value).catch((error: unknown) =>
      reading.error([...at, "use"], reading.redactor().redact(messageOf(error))),
    );
    if (!definition || !options) continue;
    const { input, output } = await readDriverValues(resolved, [...at, "options"], reading, definition.optionsSchema);
    const source = typeof use === "string" ? use : definition.kind;
    const fingerprint = digestOf([source, input, limits]);
    const identity = identityOf(name, source, meaningOf(input, options));
    loaded.set(name, { definition, options: output, fingerprint, identity });
  }
  return loaded;
}

// Where a secret comes from counts: two accounts of one cloud may differ in nothing else.
function identityOf(name: string, use: string, options: unknown): DriverIdentity {
  const digest = digestOf([normalize(use), withoutInlineSecrets(options)]).slice(0, 10);
  return { name, use: BUILT_IN_DRIVERS.includes(use) ? use : "module", digest };
}

import type { Driver } from "../drivers/contract.js";
import { loadDriver } from "../drivers/runtime/load-driver.js";
import { messageOf } from "../support/text.js";
import { digestOf } from "./digest.js";
import { readDriverValues } from "./read-driver-values.js";
import type { Reading } from "./reading.js";
import { resolveSecrets } from "./source/secrets.js";
import type { PartialSettings } from "./schema/settings-schema.js";

export interface LoadedDriver {
  readonly definition: Driver;
  readonly options: unknown;
  readonly fingerprint: string;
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
    const fingerprint = digestOf([typeof use === "string" ? use : definition.kind, input, limits]);
    loaded.set(name, { definition, options: output, fingerprint });
  }
  return loaded;
}

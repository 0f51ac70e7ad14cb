import { dirname, resolve } from "node:path";
import { withConfigDirectory } from "../drivers/kit/config-path.js";
import { plainText } from "../support/text.js";
import { checkAddresses } from "./addresses/check-addresses.js";
import { applySchema } from "./schema/apply-schema.js";
import { assembleConfig } from "./assemble-config.js";
import { checkGroups } from "./check-groups.js";
import { checkLifecycle } from "./check-lifecycle.js";
import { checkSettings, checkTlsFilesReadable } from "./check-settings.js";
import { ConfigError } from "./config-error.js";
import { isPlainMap, withValues } from "./key-path.js";
import { parseSource } from "./source/parse-source.js";
import { readDrivers } from "./read-drivers.js";
import { readMachines } from "./read-machines.js";
import { cannotRead, readText } from "../support/read-text.js";
import { Reading, type Source } from "./reading.js";
import { explainIssues } from "./schema/schema-issues.js";
import { settingsSchema, type Settings } from "./schema/settings-schema.js";
import type { Config } from "./types.js";
import { validParts } from "./schema/valid-parts.js";

export interface LoadOptions {
  /** A running server has its last good certificates, so the files of `server.tls` need not be there. */
  readonly isReload?: boolean;
}

/** Reads a YAML or JSON file, the secrets that it names and its drivers. Throws a ConfigError with every problem. */
export async function loadConfig(file: string, options?: LoadOptions): Promise<Config> {
  const text = await readText(file).catch((error: unknown) => {
    throw new ConfigError([plainText(cannotRead(file, error))]);
  });
  const reading = new Reading(parseSource(file, text), dirname(resolve(file)));
  reading.files.add(resolve(file));
  return readConfig(reading, options);
}

/** The same for a configuration that a program has built. There, a driver's `use` may be the driver itself. */
export function configFromObject(value: unknown, baseDirectory: string): Promise<Config> {
  const source: Source = { value, problems: [], locate: () => ({ offset: 0, place: "" }), spellingOf: () => undefined };
  return configFromSource(source, baseDirectory);
}

export function configFromSource(source: Source, baseDirectory: string): Promise<Config> {
  return readConfig(new Reading(source, resolve(baseDirectory)));
}

export async function readConfig(reading: Reading, { isReload }: LoadOptions = {}): Promise<Config> {
  const { input, issues, output } = await applySchema(settingsSchema, ownKeysOf(reading), [], reading);
  for (const { path, message } of explainIssues(settingsSchema, input, issues)) reading.error(path, message);
  const settings = withConfigDirectory(reading.directory, () => validParts(settingsSchema, input)) ?? {};
  await checkSettings(settings, reading);
  if (!isReload) await checkTlsFilesReadable(settings, reading);
  checkGroups(settings, reading);
  const drivers = await readDrivers(settings, reading);
  checkLifecycle(settings, drivers, reading);
  const machines = await readMachines(settings, drivers, reading);
  checkAddresses(settings, drivers, machines, reading);
  const warnings = reading.conclude();
  return {
    // `conclude` has thrown if there was an issue, and so no output.
    ...assembleConfig(output as Settings, drivers, machines),
    written: withValues(ownKeysOf(reading), reading.references) as object,
    secrets: [...reading.secrets],
    files: [...reading.files],
    warnings,
  };
}

/** Leaves out `$schema`, which is for editors, and `x-*`, which hold anchors. */
function ownKeysOf({ source }: Reading): object {
  if (isPlainMap(source.value)) {
    return Object.fromEntries(Object.entries(source.value).filter(([key]) => !/^(\$schema$|x-)/.test(key)));
  }
  const parts = [source.locate([]).place, "the top level must be a map with clusterName, drivers and groups"];
  throw new ConfigError([parts.filter(Boolean).join(": ")]);
}

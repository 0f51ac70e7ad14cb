import { dirname, resolve } from "node:path";
import { ConfigError } from "../config/config-error.js";
import { readConfig } from "../config/load-config.js";
import { Reading } from "../config/reading.js";
import { parseSource } from "../config/source/parse-source.js";
import { cannotRead, readText } from "../support/read-text.js";
import type { SecretReference } from "../config/source/secrets.js";
import type { Config } from "../config/types.js";
import { plainText, plural } from "../support/text.js";
import { checkCredentialFiles } from "./check-credential-files.js";
import { UsageError } from "./usage-error.js";

export interface ValidateFlags {
  readonly config?: string;
  readonly values?: readonly string[];
  readonly setFile?: readonly string[];
  /** False with --no-secrets. */
  readonly secrets: boolean;
}

type OnLacking = ((reference: SecretReference) => void) | undefined;

/** Checks a configuration without opening a driver or a connection. A bad one is thrown as a ConfigError. */
export async function validate(flags: ValidateFlags): Promise<number> {
  const { config: file, setFile = [], secrets } = flags;
  // As Helm takes them.
  const values = (flags.values ?? []).flatMap((list) => list.split(","));
  if ((file === undefined) === (values.length === 0)) throw new UsageError("pass either --config or --values");
  if (file !== undefined && setFile.length > 0) throw new UsageError("--set-file goes with --values");
  const lacking = new Set<string>();
  const onLacking: OnLacking = secrets
    ? undefined
    : (reference) => lacking.add("env" in reference ? `$${reference.env}` : reference.file);
  const { groups, drivers, warnings } =
    file === undefined ? await checkValues(values, setFile, onLacking) : await checkConfig(file, onLacking);
  for (const warning of warnings) process.stderr.write(`warning: ${warning}\n`);
  if (lacking.size > 0) process.stderr.write(`not at hand, so not checked: ${plainText([...lacking].join(", "))}\n`);
  const counts = [plural(groups.length, "group"), plural(drivers.length, "driver"), plural(warnings.length, "warning")];
  const subject = (file === undefined ? values : [file]).map(nameOf).join(" with ");
  process.stdout.write(`${plainText(subject)} is valid: ${counts.join(", ")}\n`);
  return 0;
}

async function checkConfig(file: string, onLacking: OnLacking): Promise<Config> {
  const mayLack = (reference: SecretReference): boolean => {
    onLacking?.(reference);
    return onLacking !== undefined;
  };
  const source = parseSource(nameOf(file), await read(file));
  const config = await readConfig(new Reading(source, dirname(resolve(file)), { mayLack }));
  if (!onLacking) await checkCredentialFiles(config);
  return config;
}

async function checkValues(
  files: readonly string[],
  setFile: readonly string[],
  onLacking: OnLacking,
): Promise<Config> {
  const layers = [];
  for (const file of files) {
    const text = await read(file);
    // An empty file is allowed, but this is how a failed command before the pipe looks.
    if (file === "-" && text === "") refuse("stdin is empty");
    layers.push({ name: nameOf(file), text });
  }
  for (const setting of setFile) {
    const [, section, name, file] = /^(files|driverFiles)\.([^=]+)=(.+)$/.exec(setting) ?? [];
    if (!section || !name || !file) throw new UsageError("--set-file takes files.NAME=PATH or driverFiles.NAME=PATH");
    const text = JSON.stringify({ [section]: { [name.replaceAll("\\.", ".")]: await read(file) } });
    layers.push({ name: "--set-file", text });
  }
  const { configFromValues } = await import("../config/chart/config-from-values.js");
  return configFromValues(layers, { secretsDirectory: dirname(resolve(files[0] ?? "-")), onLacking });
}

function nameOf(file: string): string {
  return file === "-" ? "stdin" : file;
}

function read(file: string): Promise<string> {
  return readText(file === "-" ? process.stdin : file).catch((error: unknown) =>
    refuse(cannotRead(nameOf(file), error)),
  );
}

function refuse(problem: string): never {
  throw new ConfigError([plainText(problem)]);
}

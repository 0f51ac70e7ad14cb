import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { packagePath } from "../../support/package-path.js";
import { ConfigError } from "../config-error.js";
import { leavesOf, valueAt, withValues, type KeyPath } from "../key-path.js";
import { readConfig } from "../load-config.js";
import { Reading, type Source } from "../reading.js";
import { isReference, type SecretReference } from "../source/secrets.js";
import type { Config } from "../types.js";
import { readValues, refusalsOf, type ValuesFile } from "./read-values.js";

const MOUNT = "/etc/kubellows/";
const SET_BY_CHART: readonly (readonly [KeyPath, unknown])[] = [
  [["server", "tls"], { cert: "tls/tls.crt", key: "tls/tls.key", clientCa: "tls/ca.crt" }],
  [["server", "insecure"], undefined],
  [["kubernetes", "inCluster"], true],
  [["kubernetes", "kubeconfig"], undefined],
  [["kubernetes", "namespace"], undefined],
];

/** The values that shape the pod, once the chart's schema has passed them. */
interface Values {
  readonly config: Record<string, unknown>;
  readonly files?: Record<string, string>;
  readonly driverFiles?: Record<string, string>;
  readonly existingSecrets?: readonly string[];
  readonly extraEnv?: readonly { readonly name?: string; readonly value?: unknown }[];
  readonly extraEnvFrom?: readonly unknown[];
}

interface ValuesOptions {
  /** Where copies of the files in `existingSecrets` are looked for. */
  readonly secretsDirectory: string;
  /** Told of each secret that is not at hand. Without it, that is an error. */
  readonly onLacking?: (reference: SecretReference) => void;
}

/** The configuration that the chart's pods would read. Throws a ConfigError that names lines of the values files. */
export async function configFromValues(files: readonly ValuesFile[], options: ValuesOptions): Promise<Config> {
  const source = await readValues(files);
  const refusals = await refusalsOf(source.value);
  const refuse = (found: typeof refusals): void => {
    const reading = new Reading(source, "");
    for (const { path, message } of found) reading.error(path, message);
    if (found.length > 0) reading.conclude();
  };
  // Below the sections of `config`, the configuration's own reader has the better words, so it speaks first.
  refuse(refusals.filter(({ path }) => path[0] !== "config" || path.length < 3));
  const values = source.value as Values;
  const root = await mkdtemp(join(tmpdir(), "kubellows-"));
  const directory = join(root, "pod/");
  try {
    await layOutPod(root, directory, values, options);
    // As a reload, since the certificates are the chart's to make.
    const config = await readConfig(readingOf(source, values, directory, options), { isReload: true });
    refuse(refusals);
    return config;
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    throw new ConfigError(error.problems.map((problem) => problem.replaceAll(directory, MOUNT)));
  } finally {
    await rm(root, { recursive: true, force: true });
  }
}

/** Makes `directory` like the pod's /etc/kubellows, where a driver finds kubellows and the packages of its image. */
async function layOutPod(root: string, directory: string, values: Values, options: ValuesOptions): Promise<void> {
  await mkdir(join(directory, "node_modules"), { recursive: true });
  await symlink(packagePath(""), join(directory, "node_modules/kubellows"));
  await symlink(resolve("node_modules"), join(root, "node_modules"));
  for (const [name, text] of Object.entries({ ...values.files, ...values.driverFiles })) {
    await writeFile(join(directory, name), text);
  }
  if (options.onLacking || !values.existingSecrets?.length) return;
  for (const name of await readdir(options.secretsDirectory)) {
    if (!existsSync(join(directory, name)))
      await symlink(resolve(options.secretsDirectory, name), join(directory, name));
  }
}

function readingOf(source: Source, values: Values, directory: string, { onLacking }: ValuesOptions): Reading {
  const { config, existingSecrets = [], extraEnv = [], extraEnvFrom = [] } = values;
  const leaves = leavesOf(config);
  const inMount = leaves.flatMap(([path, value]) => {
    const isPath = path.at(-1) === "use" || (path.at(-1) === "file" && isReference(valueAt(config, path.slice(0, -1))));
    if (!isPath || typeof value !== "string" || !value.startsWith(MOUNT)) return [];
    return [[path, value.replace(MOUNT, "./")] as const];
  });
  const hasState = Object.keys(config.state ?? {}).length > 0;
  const state = hasState ? [] : [[["state"], { configMaps: true }] as const];
  const literals = extraEnv.flatMap(({ name = "", value }) =>
    typeof value === "string" ? [[name, value] as const] : [],
  );
  const reading = new Reading(
    {
      value: withValues(config, [...SET_BY_CHART, ...state, ...inMount]),
      prefix: ["config"],
      problems: source.problems,
      locate: (path) => source.locate(["config", ...path]),
      // Helm writes the file anew, so the pod never sees how a value was spelled.
      spellingOf: () => undefined,
    },
    directory,
    {
      env: { ...process.env, ...Object.fromEntries(literals) },
      mayLack(reference) {
        const couldBeInPod = "env" in reference || existingSecrets.length > 0 || isAbsolute(reference.file);
        if (couldBeInPod) onLacking?.(reference);
        return couldBeInPod && onLacking !== undefined;
      },
    },
  );

  for (const [path] of SET_BY_CHART) {
    if (valueAt(config, path) !== undefined) reading.error(path, "remove it: the chart decides it");
  }
  for (const [path, value] of leaves) {
    const spelling = source.spellingOf(["config", ...path]);
    if (spelling !== undefined && spelling.toLowerCase() !== String(value) && mayBeText(path)) {
      reading.warn(path, `Helm reads this as a ${typeof value}, and changes how it is written; quote it if it is text`);
    }
    const isVariable = path.at(-1) === "env" && isReference(valueAt(config, path.slice(0, -1)));
    if (isVariable && extraEnvFrom.length === 0 && !extraEnv.some(({ name }) => name === value)) {
      reading.warn(path, "neither extraEnv nor extraEnvFrom gives the pod this variable");
    }
  }
  return reading;
}

// Elsewhere the schema knows that a number or a switch is meant.
function mayBeText(path: KeyPath): boolean {
  return path.some((key) => ["options", "machine", "revision"].includes(String(key)));
}

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ConfigError } from "../../../src/config/config-error.js";
import { configFromObject, loadConfig } from "../../../src/config/load-config.js";
import { scratchDirectory } from "../../support/scratch.js";

export const DRIVER_MODULE = `export default { kind: "machines", open() {} };`;

export const MINIMAL = `clusterName: prod
drivers:
  lab:
    use: ./driver.mjs
groups:
  - id: workers
    driver: lab
    maxSize: 10
    template:
      capacity: { cpu: 4, memory: 16Gi }
`;

/** A new directory that holds these files. */
export function directoryWith(files: Record<string, string | Buffer>) {
  const directory = scratchDirectory();
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), contents);
  }
  return directory;
}

export function writeConfig(text: string | Buffer, files: Record<string, string | Buffer> = {}) {
  return join(directoryWith({ "driver.mjs": DRIVER_MODULE, "k.yaml": text, ...files }), "k.yaml");
}

export function load(text: string | Buffer, files: Record<string, string | Buffer> = {}) {
  return loadConfig(writeConfig(text, files));
}

interface Parts {
  top?: object;
  driver?: object;
  definition?: object;
  group?: object;
  template?: object;
  directory?: string;
}

/** Reads the minimal configuration, with these keys added to its parts. */
export function read({ top, driver, definition, group, template, directory = "/etc/kubellows" }: Parts = {}) {
  const capacity = { cpu: 4, memory: "16Gi" };
  const value = {
    clusterName: "prod",
    drivers: { lab: { use: { kind: "machines", open() {}, ...definition }, ...driver } },
    groups: [{ id: "workers", driver: "lab", maxSize: 10, template: { capacity, ...template }, ...group }],
    ...top,
  };
  return configFromObject(value, directory);
}

/** The problems of a configuration that must be refused, with the scratch directory cut from its file's name. */
export async function problemsOf(loading: Promise<unknown>) {
  const error = await loading.then(
    () => new Error("the configuration was accepted"),
    (thrown: unknown) => thrown,
  );
  if (!(error instanceof ConfigError)) throw error;
  return error.problems.map((problem) => problem.replaceAll(/\S*\/k\.yaml/g, "k.yaml"));
}

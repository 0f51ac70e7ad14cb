import { stat } from "node:fs/promises";
import { join, resolve as resolvePath } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { resolve as resolveModule } from "import-meta-resolve";
import { systemClock, type Clock } from "../../support/clock.js";
import { withDeadline } from "../../support/deadline.js";
import { formatDuration } from "../../support/duration.js";
import { suggestion } from "../../support/suggestion.js";
import { messageOf } from "../../support/text.js";
import type { Driver } from "../contract.js";
import { DRIVER_KINDS } from "../kinds.js";
import { keepVolumePaths } from "./volume-paths.js";

export const BUILT_IN_DRIVERS = [
  "simulated",
  "exec",
  "webhook",
  "redfish",
  "ipmi",
  "wake-on-lan",
  "libvirt",
  "proxmox",
  "incus",
  "vsphere",
  "openstack",
];

// Long enough for a cloud's whole SDK on a busy machine.
const IMPORT_LIMIT_MS = 20_000;
const IMPORT_HANGS =
  `its import did not finish within ${formatDuration(IMPORT_LIMIT_MS)}. Move what it awaits into open(). ` +
  "A running process imports a file only once, so restart it or rename the file";

const PACKAGE_SPECIFIER = /^(@\w[\w.-]*\/)?\w[\w.-]*(\/[\w.-]+)*$/;
const TYPESCRIPT_REFUSALS =
  /^ERR_(UNKNOWN_FILE_EXTENSION|UNSUPPORTED_(NODE_MODULES_TYPE_STRIPPING|TYPESCRIPT_SYNTAX))$/;

interface BuiltInModule {
  readonly default?: Driver;
  /** Exported in place of a default by drivers whose kind is one of their options. */
  readonly driverFor?: (options: unknown) => Driver;
}

/**
 * Resolves a driver's `use`: a built-in's name, the path of a module, `npm:PACKAGE`, or the driver itself. Paths and
 * packages are looked for from `directory`. What it throws says how to mend the configuration or the module.
 */
export async function loadDriver(
  use: string | object,
  directory: string,
  options: unknown,
  clock: Clock = systemClock,
): Promise<Driver> {
  if (typeof use !== "string") return checkDriver(use, "the driver");
  if (BUILT_IN_DRIVERS.includes(use)) {
    const builtIn = (await import(`../built-in/${use}/index.js`)) as BuiltInModule;
    return checkDriver(builtIn.driverFor?.(options) ?? builtIn.default, use);
  }
  const file = use.startsWith("npm:") ? findPackage(use.slice("npm:".length), directory) : findModule(use, directory);
  return checkDriver(await importDefault(file, clock), `the default export of ${use}`);
}

function findModule(use: string, directory: string): string {
  if (/^\.|\.[cm]?[jt]s$/.test(use) || (/[/\\]/.test(use) && !use.startsWith("@"))) return resolvePath(directory, use);
  throw new Error(
    `${use} is not a built-in driver${suggestion(use, BUILT_IN_DRIVERS)} (for your own, write ./PATH or npm:PACKAGE)`,
  );
}

function findPackage(specifier: string, directory: string): string {
  if (!PACKAGE_SPECIFIER.test(specifier)) {
    throw new Error("npm: takes the name of an installed package with no version, such as npm:@acme/kubellows-driver");
  }
  for (const parent of [pathToFileURL(join(directory, "/")).href, import.meta.url]) {
    try {
      return fileURLToPath(resolveModule(specifier, parent));
    } catch (error) {
      if (codeOf(error) === "ERR_MODULE_NOT_FOUND") continue;
      throw new Error(`cannot resolve the package ${specifier}: ${messageOf(error)}`, { cause: error });
    }
  }
  throw new Error(`cannot find the package ${specifier}; install it with npm in ${directory}, or beside kubellows`);
}

async function importDefault(file: string, clock: Clock): Promise<unknown> {
  const found = await stat(file).catch(() => undefined);
  if (!found) throw new Error(`there is no module at ${file}; check the path, and that the driver has been built`);
  if (found.isDirectory()) throw new Error(`${file} is a directory; name the module in it, such as dist/index.js`);
  keepVolumePaths(file);
  let exported: unknown;
  try {
    const load = (): Promise<{ default?: unknown }> => import(pathToFileURL(file).href);
    ({ default: exported } = await withDeadline(clock, IMPORT_LIMIT_MS, load, { message: IMPORT_HANGS }));
  } catch (error) {
    const cause =
      /\.[cm]?ts$/.test(file) && TYPESCRIPT_REFUSALS.test(codeOf(error))
        ? `Node ${process.versions.node} cannot run this TypeScript. Compile it with tsc and name the .js file, or ` +
          "use Node 22.18 or later, which runs TypeScript that has only type annotations and is outside node_modules"
        : messageOf(error);
    throw new Error(`cannot load ${file}: ${cause}`, { cause: error });
  }
  // A module that was compiled to CommonJS keeps its default export one level down.
  const driver = (exported as { default?: unknown } | null | undefined)?.default ?? exported;
  if (driver === undefined) throw new Error(`${file} has no default export; write export default { kind, open }`);
  return driver;
}

function checkDriver(candidate: unknown, subject: string): Driver {
  if (typeof candidate !== "object" || candidate === null) {
    throw new Error(`${subject} must be an object with kind and open`);
  }
  const driver = candidate as Record<string, unknown>;
  const { kind, open } = driver;
  if (!DRIVER_KINDS.some((known) => known === kind)) {
    const given = typeof kind === "string" ? kind : "";
    throw new Error(
      `${subject} has ${given ? `the unknown kind ${given}` : "no kind"}${suggestion(given, DRIVER_KINDS)}`,
    );
  }
  if (typeof open !== "function") throw new Error(`${subject} has no open function`);
  for (const key of ["optionsSchema", "machineSchema"]) {
    const schema = driver[key] as { "~standard"?: { validate?: unknown } } | null | undefined;
    if (schema !== undefined && typeof schema?.["~standard"]?.validate !== "function") {
      throw new Error(`the ${key} of ${subject} is not a Standard Schema, such as one made with zod or valibot`);
    }
  }
  return candidate as Driver;
}

function codeOf(error: unknown): string {
  return String((error as { code?: unknown } | null | undefined)?.code);
}

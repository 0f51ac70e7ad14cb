import type { DriverKind } from "../drivers/contract.js";
import { hostNamesIn } from "../drivers/kit/machine-conventions.js";
import { formatDuration } from "../support/duration.js";
import { formatKeyPath, type KeyPath } from "./key-path.js";
import { readDriverValues } from "./read-driver-values.js";
import type { LoadedDriver } from "./read-drivers.js";
import { withUnixLineEnds } from "../support/read-text.js";
import type { Reading } from "./reading.js";
import type { Recipe } from "./revision.js";
import { readReference, resolveSecrets, type SecretReference } from "./source/secrets.js";
import type { GroupSettings, PartialSettings } from "./schema/settings-schema.js";
import { fixedPartsOf, problemsInUserData, usesJoinToken } from "./user-data.js";
import type { ValidParts } from "./schema/valid-parts.js";

/** The parts of a group that depend on its driver or on other files. */
export interface GroupMachine {
  readonly machine: unknown;
  readonly userData?: string;
  readonly recipe?: Recipe;
}

/** Reads the `machine` and the `userData` of each group, in their order. */
export async function readMachines(
  { groups = [] }: PartialSettings,
  drivers: ReadonlyMap<string, LoadedDriver>,
  reading: Reading,
): Promise<GroupMachine[]> {
  const machines: GroupMachine[] = [];
  const hosts = new Map<string, KeyPath>();
  for (const [index, group = {}] of groups.entries()) {
    const at = ["groups", index];
    const driver = drivers.get(group.driver ?? "")?.definition;
    const userData = await readUserData(group, driver?.kind, at, reading);
    const resolved = await resolveSecrets(group.machine ?? {}, [...at, "machine"], reading);
    const schema = group.machine && driver?.machineSchema;
    const { input, output } = await readDriverValues(resolved, [...at, "machine"], reading, schema);
    const isPool = driver?.kind === "pool";
    if (isPool) claimHosts(input, [...at, "machine"], hosts, reading);
    const recipe = isPool ? undefined : { machine: group.machine ?? {}, machineAsRead: input, userData };
    machines.push({ machine: output, userData, recipe });
  }
  return machines;
}

async function readUserData(
  { userData, joinToken, provisionTimeout = 0 }: ValidParts<GroupSettings>,
  kind: DriverKind | undefined,
  at: KeyPath,
  reading: Reading,
): Promise<string | undefined> {
  const path = [...at, "userData"];
  if (!userData) {
    if (reading.isWritten(at, "userData")) {
      reading.warn(path, "is empty; text that starts with # is a comment unless it follows userData: |");
    }
    return undefined;
  }
  if (kind !== undefined && kind !== "machines") {
    reading.error(path, `cannot be delivered, because a ${kind} driver does not create machines one by one; remove it`);
  }
  const written =
    typeof userData === "string" ? userData : await readReference(userData as SecretReference, path, reading);
  if (written === undefined) return undefined;
  // A script with Windows line ends does not run.
  const text = withUnixLineEnds(written);
  for (const secret of [text, ...fixedPartsOf(text)]) reading.secrets.add(secret);
  for (const problem of problemsInUserData(text)) reading.error(path, problem);
  if (/^\.{0,2}\/\S+$/.test(text)) reading.warn(path, "looks like a path; to read a file, write { file: PATH }");
  if (!usesJoinToken(text)) return text;
  if (!reading.isWritten([], "kubernetes")) {
    reading.error(path, "uses kubellows.joinToken, which needs the kubernetes section to mint the token");
  }
  if (joinToken?.ttl !== undefined && joinToken.ttl < provisionTimeout) {
    const timeout = formatDuration(provisionTimeout);
    reading.warn(
      [...at, "joinToken", "ttl"],
      `is shorter than provisionTimeout (${timeout}), so a slow machine cannot join`,
    );
  }
  return text;
}

/** Two groups that shared a host would switch it off under each other's pods. */
function claimHosts(machine: unknown, at: KeyPath, claimed: Map<string, KeyPath>, reading: Reading): void {
  const own = hostNamesIn(machine).map(({ name, path }) => ({ name, path: [...at, ...path] }));
  for (const { name, path } of own) {
    const first = claimed.get(name);
    if (first) reading.error(path, `a host can be in only one group, and ${formatKeyPath(first)} names it too`);
  }
  for (const { name, path } of own) claimed.set(name, path);
}

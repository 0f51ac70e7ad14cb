import { statusKindsInstalled } from "../cluster/status-collection.js";
import type { Config } from "../config/types.js";
import { checkPins } from "./check-pins.js";
import { checkDefinitions, checkRights } from "./check-rights.js";
import { attempt, type GroupFacts, type Read } from "./facts.js";
import { neededRights } from "./needed-rights.js";
import { pinsOfPod, pinsOfVolume } from "./pins.js";
import { listAll, reviewRights, type Reader } from "./read-cluster.js";
import type { Report } from "./report.js";
import { skipped } from "./result.js";

export async function examineRights(config: Config, reader: Read<Reader>): Promise<Report> {
  const { kubernetes } = config;
  if ("error" in reader || !kubernetes) return { rbac: [skipped("error" in reader ? reader.error : "no cluster")] };
  const { client, signal } = reader.value;
  const rbac = checkRights(await attempt(reviewRights(reader.value, neededRights(config, kubernetes))));
  if (!kubernetes.statusResources) return { rbac };
  return { rbac, crds: checkDefinitions(await attempt(statusKindsInstalled(client, signal))) };
}

/** `groups` is a promise so that a slow driver does not use up the time for reading the cluster. */
export async function examinePins(
  { drivers }: Config,
  reader: Read<Reader>,
  groups: Promise<readonly GroupFacts[]>,
): Promise<Report> {
  if (!drivers.some(({ definition }) => definition.kind === "pool")) return { pins: [skipped("no group is a pool")] };
  if ("error" in reader) return { pins: [skipped(reader.error)] };
  const [pods, volumes] = await Promise.all([
    attempt(listAll(reader.value, "/api/v1/pods", pinsOfPod)),
    attempt(listAll(reader.value, "/api/v1/persistentvolumes", pinsOfVolume)),
  ]);
  return { pins: [...checkPins("pods", pods, await groups), ...checkPins("volumes", volumes, await groups)] };
}

import { setMaxListeners } from "node:events";
import type { KubeClient } from "../cluster/api/client.js";
import type { NodeIndex } from "../cluster/types.js";
import type { Config } from "../config/types.js";
import { inspect, type GroupInspection } from "../server/inspect.js";
import { systemClock as clock } from "../support/clock.js";
import { startDeadline } from "../support/deadline.js";
import { checkAbandoned } from "./check-abandoned.js";
import { checkDrivers } from "./check-drivers.js";
import { checkMachines } from "./check-machines.js";
import { checkConfiguration } from "./check-settings.js";
import { checkState } from "./check-state.js";
import { checkTemplates } from "./check-templates.js";
import { examineAutoscaler, type Told } from "./examine-autoscaler.js";
import { examinePins, examineRights } from "./examine-cluster.js";
import { attempt, type GroupFacts, type Read } from "./facts.js";
import type { Reader } from "./read-cluster.js";
import type { Report } from "./report.js";
import { ok, problem, skipped, type Result } from "./result.js";

/** Runs every check that needs no running kubellows. The drivers and the cluster are read at the same time. */
export async function examine(
  config: Config,
  client: KubeClient | undefined,
  told: Told,
  timeoutMs: number,
): Promise<Report> {
  const { signal, end } = startDeadline(clock, timeoutMs);
  setMaxListeners(0, signal);
  const inspection = inspect(config, client, timeoutMs);
  const facts = inspection.then(({ groups }) => groups.map(factsOf));
  const contact = reach(client && { client, signal });
  const [{ cluster, reader }, { abandoned, nodes }, groups, rights, pins, autoscaler] = await Promise.all([
    contact,
    inspection,
    facts,
    contact.then(({ reader }) => examineRights(config, reader)),
    contact.then(({ reader }) => examinePins(config, reader, facts)),
    contact.then(({ reader }) => examineAutoscaler(config, told, reader, clock.wallTime())),
  ]).finally(end);

  const blind = blindness(reader, nodes);
  const noStore = config.state.kind === "configMaps" && "error" in reader ? [skipped(reader.error)] : undefined;
  return {
    configuration: checkConfiguration(config),
    drivers: checkDrivers(groups),
    state: noStore ?? checkState(groups),
    abandoned: noStore ?? checkAbandoned(abandoned),
    cluster: [cluster],
    ...rights,
    templates: blind ?? checkTemplates(groups),
    machines: blind ?? checkMachines(groups, clock.wallTime()),
    ...pins,
    ...autoscaler,
  };
}

async function reach(reader: Reader | undefined): Promise<{ cluster: Result; reader: Read<Reader> }> {
  if (!reader) {
    return { cluster: skipped("the configuration has no kubernetes section"), reader: { error: "no cluster" } };
  }
  const { client, signal } = reader;
  const version = await attempt(client.request<{ gitVersion?: string }>({ method: "GET", path: "/version", signal }));
  if ("value" in version) {
    return { cluster: ok(`Kubernetes ${version.value?.gitVersion ?? "answers"}`), reader: { value: reader } };
  }
  const fix =
    "check the server and the credentials in kubernetes.kubeconfig. With inCluster, run doctor in kubellows' pod";
  return {
    cluster: problem(`cannot use the API server: ${version.error}`, fix),
    reader: { error: "the cluster cannot be reached" },
  };
}

/** Without fresh Nodes, every machine would seem to have none. */
function blindness(reader: Read<Reader>, nodes: NodeIndex | undefined): Result[] | undefined {
  if ("error" in reader) return [skipped(reader.error)];
  return nodes && nodes.health.state !== "fresh" ? [skipped(`cannot read Nodes: ${nodes.health.message}`)] : undefined;
}

function factsOf(group: GroupInspection): GroupFacts {
  const { config, kind } = group;
  switch (group.status) {
    case "ok":
      return { config, kind, listing: { value: group.listing }, preview: group.preview };
    case "state-failed":
      return { config, kind, listing: { value: group.listing }, stateError: group.error };
    case "driver-failed":
      return { config, kind, listing: { error: group.error }, stateError: group.stateError };
  }
}

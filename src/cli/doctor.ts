import { setMaxListeners } from "node:events";
import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { Metadata } from "@grpc/grpc-js";
import { type KubeClient } from "../cluster/api/client.js";
import { KubeError } from "../cluster/api/kube-error.js";
import { connectCluster } from "../cluster/api/connect-cluster.js";
import type { NodeIndex } from "../cluster/types.js";
import { loadConfig } from "../config/load-config.js";
import type { Config, KubernetesConfig } from "../config/types.js";
import { minorOf } from "../doctor/autoscaler.js";
import { checkContact, type Contact } from "../doctor/check-autoscaler.js";
import { checkAbandoned } from "../doctor/check-abandoned.js";
import { checkDrivers } from "../doctor/check-drivers.js";
import { checkMachines } from "../doctor/check-machines.js";
import { checkConfiguration } from "../doctor/check-settings.js";
import { checkState } from "../doctor/check-state.js";
import { checkTemplates } from "../doctor/check-templates.js";
import { examineAutoscaler, type CloudConfigFile, type Told } from "../doctor/examine-autoscaler.js";
import { examinePins, examineRights } from "../doctor/examine-cluster.js";
import { attempt, type GroupFacts, type Read } from "../doctor/facts.js";
import type { Reader } from "../doctor/read-cluster.js";
import { hasFindings, renderReport, type Report } from "../doctor/report.js";
import { ok, problem, skipped, type Result } from "../doctor/result.js";
import { systemClock as clock } from "../support/clock.js";
import { startDeadline } from "../support/deadline.js";
import { parseDuration } from "../support/duration.js";
import { Redactor } from "../support/redactor.js";
import { messageOf, plainText } from "../support/text.js";
import { inspect, type GroupInspection } from "../server/inspect.js";
import { statusConnection } from "./status-connection.js";

export interface DoctorFlags {
  readonly config: string;
  readonly cloudConfig?: string;
  readonly autoscalerVersion?: string;
  readonly maxNodeProvisionTime?: string;
  readonly serverName?: readonly string[];
  readonly timeout: string;
}

/** Prints what is wrong with a set-up and how to fix it. It changes nothing, and is safe beside a running server. */
export async function doctor(flags: DoctorFlags): Promise<number> {
  const given = await attempt(readFlags(flags));
  if ("error" in given) {
    process.stderr.write(`kubellows: ${plainText(given.error)}\n`);
    return 2;
  }
  const { told, timeoutMs } = given.value;
  const config = await loadConfig(flags.config);
  const client = config.kubernetes && (await connect(config.kubernetes));
  const contact = attempt(askContact(config, flags.config, timeoutMs));
  const found = await examine(config, client, told, timeoutMs).finally(() => client?.close());
  const report = { ...found, refresh: checkContact(await contact) };
  const redactor = new Redactor(config.secrets);
  process.stdout.write(renderReport(report, redactor));
  return hasFindings(report) ? 1 : 0;
}

async function readFlags(flags: DoctorFlags): Promise<{ told: Told; timeoutMs: number }> {
  const refuse = (message: string): never => {
    throw new Error(message);
  };
  const duration = (flag: string, text: string): number =>
    parseDuration(text) || refuse(`${flag} must be a duration such as 30s or 15m, not ${text}`);
  const { autoscalerVersion: version, maxNodeProvisionTime: provisionTime, serverName = [] } = flags;
  const told: Told = {
    cloudConfig: flags.cloudConfig === undefined ? undefined : await readCloudConfig(flags.cloudConfig),
    minor:
      version === undefined
        ? undefined
        : (minorOf(version) ?? refuse(`--autoscaler-version must be like 1.35 or v1.35.2, not ${version}`)),
    provisionTimeMs: provisionTime === undefined ? undefined : duration("--max-node-provision-time", provisionTime),
    serverNames: serverName,
    copies: process.env.KUBELLOWS_AUTOSCALER_FILES || undefined,
  };
  return { told, timeoutMs: duration("--timeout", flags.timeout) };
}

async function readCloudConfig(file: string): Promise<CloudConfigFile> {
  const read = (what: string, path: string): Promise<string> =>
    readFile(path, "utf8").catch((error: NodeJS.ErrnoException) => {
      throw new Error(`cannot read ${what} ${plainText(path, 200)}: ${error.code}`);
    });
  return {
    text: await read("--cloud-config", file),
    readNamed: (path) => read("the autoscaler's", resolve(dirname(file), path)),
  };
}

async function askContact({ server }: Config, file: string, timeoutMs: number): Promise<Contact> {
  if (server.address.port === 0) throw new Error("its port is left to chance");
  if (server.tls && !process.env.KUBELLOWS_CERT)
    throw new Error("set KUBELLOWS_CACERT, KUBELLOWS_CERT and KUBELLOWS_KEY");
  const { client } = await statusConnection({ config: file });
  return new Promise<Contact>((resolve, reject) => {
    client.getContact({}, new Metadata(), { deadline: Date.now() + timeoutMs }, (error, contact) =>
      error ? reject(new Error(error.details)) : resolve(contact),
    );
  }).finally(() => client.close());
}

/** Credentials that cannot be loaded are a finding like any other, so they give a client whose calls say so. */
function connect(kubernetes: KubernetesConfig): Promise<KubeClient> {
  return connectCluster(kubernetes).catch((error: unknown) => {
    const fail = (): Promise<never> => Promise.reject(new KubeError(messageOf(error), 0));
    return { request: fail, stream: fail, close: () => undefined };
  });
}

async function examine(config: Config, client: KubeClient | undefined, told: Told, timeoutMs: number): Promise<Report> {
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
  return {
    configuration: checkConfiguration(config),
    drivers: checkDrivers(groups),
    state: config.state.kind === "configMaps" && "error" in reader ? [skipped(reader.error)] : checkState(groups),
    abandoned:
      config.state.kind === "configMaps" && "error" in reader ? [skipped(reader.error)] : checkAbandoned(abandoned),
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

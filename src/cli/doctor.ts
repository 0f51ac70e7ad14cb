import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { ServiceError } from "@grpc/grpc-js";
import type { KubeClient } from "../cluster/api/client.js";
import { connectCluster } from "../cluster/api/connect-cluster.js";
import { KubeError } from "../cluster/api/kube-error.js";
import { loadConfig } from "../config/load-config.js";
import type { Config, KubernetesConfig } from "../config/types.js";
import { minorOf } from "../doctor/autoscaler.js";
import { checkContact, type Contact } from "../doctor/check-autoscaler.js";
import type { CloudConfigFile, Told } from "../doctor/examine-autoscaler.js";
import { examine } from "../doctor/examine.js";
import { attempt } from "../doctor/facts.js";
import { hasFindings, renderReport } from "../doctor/report.js";
import { parseDuration } from "../support/duration.js";
import { Redactor } from "../support/redactor.js";
import { messageOf, plainText } from "../support/text.js";
import { ask } from "./status-client.js";
import { statusConnection } from "./status-connection.js";
import { UsageError } from "./usage-error.js";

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
  const { told, timeoutMs } = await readFlags(flags).catch((error: unknown) => {
    throw new UsageError(plainText(messageOf(error)));
  });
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
  return ask(client.getContact.bind(client), {}, timeoutMs)
    .catch(({ details }: ServiceError) => Promise.reject(new Error(details)))
    .finally(() => client.close());
}

/** Credentials that cannot be loaded are a finding like any other, so they give a client whose calls say so. */
function connect(kubernetes: KubernetesConfig): Promise<KubeClient> {
  return connectCluster(kubernetes).catch((error: unknown) => {
    const fail = (): Promise<never> => Promise.reject(new KubeError(messageOf(error), 0));
    return { request: fail, stream: fail, close: () => undefined };
  });
}

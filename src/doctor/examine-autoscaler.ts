import type { Config } from "../config/types.js";
import { readUsableCertificateSet } from "../rpc/transport/certificate-set.js";
import type { Autoscaler } from "./autoscaler.js";
import { readCopy } from "./autoscaler-copies.js";
import { checkCsiNodes, checkRecovery } from "./check-autoscaler.js";
import { checkAutoscalerCertificates, checkExpiry, checkServerNames } from "./check-certificates.js";
import { checkCloudConfig } from "./check-cloud-config.js";
import { checkGroupOptions, checkProvisionTime } from "./check-settings.js";
import { parseCloudConfig, type CloudConfig } from "./cloud-config.js";
import { attempt, type Read } from "./facts.js";
import { findAutoscaler, nodesWithoutCsiNode, readMounted, type Reader } from "./read-cluster.js";
import type { Report } from "./report.js";
import { ok, problem, skipped } from "./result.js";

/** A cloud config, and the way to the files that it names. */
export interface CloudConfigFile {
  readonly text: string;
  readonly readNamed: (path: string) => Promise<string>;
}

/** What the user says of the autoscaler. It outranks what is found in the cluster. */
export interface Told {
  readonly cloudConfig?: CloudConfigFile;
  readonly minor?: number;
  readonly provisionTimeMs?: number;
  readonly serverNames: readonly string[];
  /** The folder with the chart's copies of its files, which take no rights to read. */
  readonly copies?: string;
}

/** The checks of how the autoscaler and kubellows fit together. */
export async function examineAutoscaler(
  config: Config,
  told: Told,
  reader: Read<Reader>,
  now: number,
): Promise<Report> {
  const found = "error" in reader ? reader : await findAutoscaler(reader.value, config.kubernetes?.namespace ?? "");
  const autoscaler = "value" in found ? found.value : undefined;
  const file = told.cloudConfig
    ? { value: told.cloudConfig }
    : await mountedCloudConfig(reader, autoscaler, told.copies);
  const cloud = "value" in file ? parseCloudConfig(file.value.text) : undefined;
  const minor = told.minor ?? autoscaler?.minor;
  const bare = "error" in reader ? reader : await attempt(nodesWithoutCsiNode(reader.value, now));
  const version = autoscaler?.minor === undefined ? "of an unknown version" : `version 1.${autoscaler.minor}`;
  return {
    autoscaler: [
      "value" in found
        ? ok(`${found.value.label}, ${version}`)
        : skipped(`${found.error}; --cloud-config, --autoscaler-version and --max-node-provision-time stand in for it`),
    ],
    "cloud-config":
      "error" in file ? [skipped(`${file.error}; pass --cloud-config`)] : checkCloudConfig(cloud, config.server),
    "group-options": checkGroupOptions(config, minor),
    "provision-time": checkProvisionTime(config, told.provisionTimeMs ?? autoscaler?.provisionTimeMs),
    recovery: checkRecovery(autoscaler, config.server),
    "csi-nodes": checkCsiNodes(bare, { ...autoscaler, minor }),
    ...(await examineCertificates(
      config,
      told,
      cloud && "value" in file ? { ...cloud, ...file.value } : undefined,
      now,
    )),
  };
}

async function mountedCloudConfig(
  reader: Read<Reader>,
  autoscaler: Autoscaler | undefined,
  copies: string | undefined,
): Promise<Read<CloudConfigFile>> {
  const file = autoscaler ? autoscaler.cloudConfigPath : "cloud-config.yaml";
  if (!file) return { error: `the command of ${autoscaler?.label} names no cloud config` };
  const fromCluster = (path: string): Promise<string> =>
    autoscaler && "value" in reader
      ? readMounted(reader.value, autoscaler, path)
      : Promise.reject(new Error("the autoscaler was not found"));
  const readNamed = (path: string): Promise<string> =>
    copies === undefined ? fromCluster(path) : readCopy(copies, path, autoscaler).catch(() => fromCluster(path));
  return attempt(readNamed(file).then((text) => ({ text, readNamed })));
}

async function examineCertificates(
  { server }: Config,
  { serverNames }: Told,
  cloud: (CloudConfig & CloudConfigFile) | undefined,
  now: number,
): Promise<Report> {
  if (!server.tls) return { certificates: [skipped("server.tls is not set")] };
  const own = await attempt(readUsableCertificateSet(server.tls));
  if ("error" in own) return { certificates: [problem(own.error, "replace that file; serve does not start with it")] };
  const names = [...new Set([...serverNames, ...(cloud?.dials ? [cloud.dials.host] : [])])];
  const theirs =
    cloud?.cert && cloud.cacert
      ? await attempt(
          Promise.all([cloud.readNamed(cloud.cert), cloud.readNamed(cloud.cacert)]).then(([cert, cacert]) => ({
            cert,
            cacert,
          })),
        )
      : { error: "no cloud config with cert and cacert is at hand; pass --cloud-config" };
  return {
    certificates: checkExpiry(own.value, now),
    "server-name": checkServerNames(own.value.cert, names, server.address.host),
    "client-cert": checkAutoscalerCertificates(theirs, own.value, server, now),
  };
}

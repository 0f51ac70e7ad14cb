import { existsSync } from "node:fs";
import { isLoopback } from "../support/is-loopback.js";
import { cannotRead, readText } from "../support/read-text.js";
import type { KeyPath } from "./key-path.js";
import type { Reading } from "./reading.js";
import type { PartialSettings } from "./schema/settings-schema.js";

/** The rules that span the keys outside of `drivers` and `groups`. */
export async function checkSettings(settings: PartialSettings, reading: Reading): Promise<void> {
  checkServer(settings, reading);
  checkCluster(settings, reading);
  await checkReadable(settings.kubernetes?.kubeconfig, ["kubernetes", "kubeconfig"], reading);
}

export async function checkTlsFilesReadable(settings: PartialSettings, reading: Reading): Promise<void> {
  for (const key of ["cert", "key", "clientCa"] as const) {
    await checkReadable(settings.server?.tls?.[key], ["server", "tls", key], reading);
  }
}

function checkServer({ server = {}, http = {} }: PartialSettings, reading: Reading): void {
  const { host, port } = server.address ?? {};
  if (reading.isSet("server", "tls")) {
    if (server.insecure) reading.warn(["server", "insecure"], "has no effect, because tls is set");
  } else if (reading.isWritten(["server"], "tls")) {
    reading.error(["server", "tls"], "is empty; give cert, key and clientCa, or remove the key to serve plaintext");
  } else {
    if (host !== undefined && !isLoopback(host) && server.insecure === false) {
      reading.error(
        ["server", "address"],
        "is not loopback, so anyone who reaches it could create and delete machines; set server.tls, or server.insecure: true",
      );
    }
    for (const key of ["allowedClients", "readOnlyClients"] as const) {
      if (server[key]?.length)
        reading.error(["server", key], "needs server.tls, because clients are known by their certificates");
    }
  }
  const hosts = [host, http.address?.host];
  const hostsOverlap = hosts[0] === hosts[1] || hosts.includes("0.0.0.0") || hosts.includes("::");
  if (port && port === http.address?.port && hostsOverlap) {
    const section = reading.isSet("http", "address") ? "http" : "server";
    reading.error([section, "address"], `server.address and http.address both use port ${port}; give each its own`);
  }
}

function checkCluster({ kubernetes, state = {} }: PartialSettings, reading: Reading): void {
  const hasKubeconfig = reading.isSet("kubernetes", "kubeconfig");
  if (!reading.isWritten([], "kubernetes")) {
    if (state.configMaps) reading.error(["state", "configMaps"], "needs the kubernetes section");
  } else if (hasKubeconfig && kubernetes?.inCluster) {
    reading.error(["kubernetes", "inCluster"], "cannot be combined with kubeconfig; keep one of them");
  } else if (!reading.isSet("kubernetes") || (!hasKubeconfig && kubernetes?.inCluster === false)) {
    reading.error(
      ["kubernetes"],
      "needs kubeconfig: PATH or inCluster: true (~/.kube/config is never assumed); remove the key to run with no cluster",
    );
  }
  if (state.configMaps && reading.isSet("state", "directory")) {
    reading.error(["state", "configMaps"], "cannot be combined with directory; keep one of them");
  }
  if (kubernetes?.leaderElection && state.configMaps === false) {
    reading.error(["kubernetes", "leaderElection"], "needs state.configMaps: true, so that replicas share their state");
  }
}

async function checkReadable(file: string | undefined, path: KeyPath, reading: Reading): Promise<void> {
  if (file === undefined || (!existsSync(file) && reading.surroundings.mayLack?.({ file }))) return;
  await readText(file).catch((error: unknown) => {
    reading.error(path, cannotRead(file, error));
    reading.files.add(file);
  });
}

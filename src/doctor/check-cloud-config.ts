import { isLoopback } from "../support/is-loopback.js";
import type { ServerConfig } from "../config/types.js";
import { formatAddress } from "../support/format-address.js";
import type { CloudConfig } from "./cloud-config.js";
import { orOk, problem, warning, type Finding, type Result } from "./result.js";

type Server = Pick<ServerConfig, "address" | "tls">;

const ALL_THREE = "set cert, key and cacert in the cloud config, and restart the autoscaler";

/** Whether an autoscaler with this cloud config can reach this server. Undefined is one that did not parse. */
export function checkCloudConfig(cloud: CloudConfig | undefined, server: Server): Result[] {
  if (!cloud) return [problem("it is not a YAML map", "write address, and for TLS cert, key and cacert, a line each")];
  const findings = [...addressFindings(cloud, server), ...tlsFindings(cloud, server)];
  return orOk(findings, `both sides speak ${server.tls ? "mutual TLS" : "plaintext"}`);
}

function addressFindings({ dials }: CloudConfig, { address }: Server): Finding[] {
  if (!dials) {
    return [
      problem("its address is not host:port, so the autoscaler exits", "write it with no scheme such as dns:///"),
    ];
  }
  // A Service may map one port to another, so ports are compared only on loopback.
  const isAmiss = isLoopback(dials.host)
    ? address.port !== 0 && String(address.port) !== dials.port
    : isLoopback(address.host);
  if (!isAmiss) return [];
  return [
    warning(
      `the autoscaler dials ${dials.host} on port ${dials.port}, but kubellows listens on ${formatAddress(address)}`,
      "make the cloud config's address and server.address agree, unless a proxy joins the two",
    ),
  ];
}

function tlsFindings(cloud: CloudConfig, { tls }: Server): Finding[] {
  if (cloud.cert) {
    const missing = (["key", "cacert"] as const).filter((key) => !cloud[key]).join(" or ");
    if (missing) return [problem(`it has cert but no ${missing}, so the autoscaler exits`, ALL_THREE)];
    const fix = "set server.tls, or take cert, key and cacert out of the cloud config";
    return tls ? [] : [problem("the autoscaler speaks TLS, but kubellows serves plaintext", fix)];
  }
  const ignored = (["cacert", "key"] as const).filter((key) => cloud[key]).join(" and ");
  const cause = `it has ${ignored ? `${ignored} without cert` : "no cert"}, so the autoscaler silently speaks plaintext`;
  if (tls) return [problem(`${cause}, which server.tls turns away`, ALL_THREE)];
  return ignored ? [warning(cause, `for TLS, set server.tls, ${ALL_THREE}. For plaintext, remove ${ignored}`)] : [];
}

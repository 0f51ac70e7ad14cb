import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isIP } from "node:net";
import { checkServerIdentity } from "node:tls";
import { credentials, type ChannelCredentials } from "@grpc/grpc-js";
import { z } from "zod";
import { listenAddress } from "../config/schema/listen-address.js";
import { parseSource } from "../config/source/parse-source.js";
import { cannotRead, readText } from "../support/read-text.js";
import type { ListenAddress } from "../config/types.js";
import { StatusClient } from "../generated/kubellows/v1/status.js";
import { formatAddress } from "../support/format-address.js";
import { messageOf, plainText } from "../support/text.js";
import { UsageError } from "./usage-error.js";

const DEFAULT_ADDRESS = "127.0.0.1:8086";
const WILDCARDS = new Map([
  ["0.0.0.0", "127.0.0.1"],
  ["::", "::1"],
]);

// Only this much of the file is read, so that looking at status needs none of the drivers' secrets.
const serverSettings = z.object({
  server: z.object({ address: listenAddress.prefault(DEFAULT_ADDRESS), tls: z.unknown().optional() }).prefault({}),
});

export interface ConnectionFlags {
  readonly address?: string;
  readonly config?: string;
  readonly cacert?: string;
  readonly cert?: string;
  readonly key?: string;
}

/** Bad flags are thrown as a UsageError. Nothing is sent until the first call. */
export async function statusConnection(
  given: ConnectionFlags,
  env: NodeJS.ProcessEnv = process.env,
): Promise<{ client: StatusClient; address: string }> {
  const flags = withEnvironment(given, env);
  // The chart names its Service here, which the certificate has for certain, as it may not have a loopback address.
  const serverName = given.address === undefined ? env.KUBELLOWS_SERVER_NAME : undefined;
  const { host, port } = await addressOf(flags);
  const reachable = WILDCARDS.get(host) ?? host;
  const address = formatAddress({ host: reachable, port });
  const client = new StatusClient(`dns:${address}`, await credentialsOf(flags, serverName || reachable), {
    // Node complains if an IP address is sent as the server's name. The certificate is checked against it all the same.
    ...(isIP(reachable) !== 0 && { "grpc.ssl_target_name_override": "kubellows" }),
    // 5,000 members are more than the default of 4 MiB.
    "grpc.max_receive_message_length": -1,
    "grpc.enable_http_proxy": 0,
    // A quiet watch would otherwise never notice that the server is gone.
    "grpc.keepalive_time_ms": 30_000,
  });
  return { client, address };
}

/** The chart sets these variables, so that a command needs no flag in its pods. A flag outranks its variable. */
function withEnvironment(flags: ConnectionFlags, env: NodeJS.ProcessEnv): ConnectionFlags {
  const variable = (name: string): string | undefined => env[`KUBELLOWS_${name}`] || undefined;
  const cert = variable("CERT");
  if (flags.cert === undefined && cert !== undefined && !existsSync(cert)) {
    refuse(
      `there is no client certificate at ${cert} (KUBELLOWS_CERT). In the chart's pods it comes from the Secret ` +
        "NAME-reader-tls, which you make yourself if tls.source is existing",
    );
  }
  return {
    config: flags.config,
    address: flags.address ?? (flags.config === undefined ? variable("ADDRESS") : undefined),
    cacert: flags.cacert ?? variable("CACERT"),
    cert: flags.cert ?? cert,
    key: flags.key ?? variable("KEY"),
  };
}

async function addressOf({ address, config, cert }: ConnectionFlags): Promise<ListenAddress> {
  if (address !== undefined || config === undefined) {
    const parsed = listenAddress.safeParse(address ?? DEFAULT_ADDRESS);
    return parsed.data ?? refuse(`--address ${parsed.error?.issues[0]?.message}`);
  }
  const text = await readText(config).catch((error: unknown) => refuse(cannotRead(config, error)));
  const { data, error } = serverSettings.safeParse(parseSource(config, text).value);
  if (!data) return refuse(`${config}: ${error.issues[0]?.path.join(".")} ${error.issues[0]?.message}`);
  if (data.server.address.port === 0) refuse(`${config} leaves the port to chance: pass --address`);
  if (data.server.tls !== undefined && cert === undefined) {
    refuse(`${config} asks for mutual TLS: pass --cacert, and a client certificate with --cert and --key`);
  }
  return data.server.address;
}

async function credentialsOf({ cacert, cert, key }: ConnectionFlags, host: string): Promise<ChannelCredentials> {
  if ((cacert ?? cert ?? key) === undefined) return credentials.createInsecure();
  if (cert === undefined || key === undefined) return refuse("TLS is always mutual: pass both --cert and --key");
  const read = (file: string): Promise<Buffer> =>
    readFile(file).catch((error: unknown) => refuse(cannotRead(file, error)));
  const files = [cacert === undefined ? null : await read(cacert), await read(key), await read(cert)] as const;
  try {
    return credentials.createSsl(...files, { checkServerIdentity: (_, peer) => checkServerIdentity(host, peer) });
  } catch (error) {
    return refuse(`--cert and --key are not a certificate and its key in PEM: ${messageOf(error)}`);
  }
}

function refuse(problem: string): never {
  throw new UsageError(plainText(problem));
}

import http from "node:http";
import https from "node:https";
import { isIPv6 } from "node:net";
import { checkServerIdentity, type ConnectionOptions } from "node:tls";

// Shorter than the API server's and most load balancers' own, so that they seldom close a connection first.
const IDLE_CONNECTION_MS = 25_000;
// A rollout has thirty calls going at once. With fewer kept, many of them would pay for a TLS handshake.
const IDLE_CONNECTIONS = 64;

/** The way to a server. Plain data, so that it can be sent to another thread. */
export interface Route {
  readonly server: string;
  readonly proxyUrl: string | undefined;
  /** For an https:// proxy. */
  readonly proxyTls?: { readonly ca: string; readonly rejectUnauthorized?: false };
}

export async function agentFor({ server, proxyUrl, proxyTls }: Route): Promise<http.Agent> {
  const options = { keepAlive: true, maxFreeSockets: IDLE_CONNECTIONS, timeout: IDLE_CONNECTION_MS };
  if (!proxyUrl) return new (transportOf(server).Agent)(options);
  if (proxyUrl.startsWith("socks")) {
    // kubectl leaves the server's name to the proxy, which may be the only one that can look it up.
    const url = proxyUrl.replace(/^socks5:/, "socks5h:");
    // This agent would also end a connection that is waiting for its answer.
    return new (await import("socks-proxy-agent")).SocksProxyAgent(url, { ...options, timeout: undefined });
  }
  const { HttpProxyAgent, HttpsProxyAgent } = await import("hpagent");
  const Agent = transportOf(server) === http ? HttpProxyAgent : HttpsProxyAgent;
  const agent = new Agent({
    ...options,
    proxy: proxyUrl,
    proxyRequestOptions: proxyTls && { ...proxyTls, ca: [proxyTls.ca] },
  });
  return withBracketedIpv6(agent);
}

/** hpagent writes an IPv6 address into its CONNECT without brackets. With them, TLS must be told the address itself. */
function withBracketedIpv6(agent: http.Agent): http.Agent {
  type Connect = (options: ConnectionOptions, callback: unknown) => unknown;
  const connect = (agent as unknown as { createConnection: Connect }).createConnection.bind(agent);
  const createConnection: Connect = (options, callback) => {
    const { host = "", servername } = options;
    if (!isIPv6(host)) return connect(options, callback);
    const check: typeof checkServerIdentity = (_, peer) => checkServerIdentity(servername || host, peer);
    return connect({ checkServerIdentity: check, ...options, host: `[${host}]` }, callback);
  };
  return Object.assign(agent, { createConnection });
}

export function transportOf(server: string): typeof http | typeof https {
  return server.startsWith("http:") ? http : https;
}

import { BlockList, isIP } from "node:net";
import { hostOf } from "../../support/format-address.js";
import { isLoopback } from "../../support/is-loopback.js";

const SCHEMES = /^(https?|socks[45]?[ah]?):$/;

/** The cluster's own proxy, or else the environment's by kubectl's rules. They differ from curl's and npm's. */
export function proxyFor(server: URL, configured: string | undefined, env: NodeJS.ProcessEnv): string | undefined {
  if (configured) return checkedProxy(configured, "proxy-url");
  const variable = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const proxy = env[variable] || env[variable.toLowerCase()];
  const exempt = (env.NO_PROXY || env.no_proxy || "").toLowerCase().split(",");
  if (!proxy || isLoopback(hostOf(server)) || exempt.some((rule) => matches(rule.trim(), server))) return undefined;
  return checkedProxy(proxy.includes("://") ? proxy : `http://${proxy}`, variable);
}

function checkedProxy(proxy: string, source: string): string {
  // The value is not quoted, since it may hold a password.
  if (!URL.canParse(proxy) || !SCHEMES.test(new URL(proxy).protocol)) {
    throw new Error(`${source} is not a URL that starts with http://, https:// or socks5://`);
  }
  return proxy;
}

function matches(rule: string, server: URL): boolean {
  if (rule === "*") return true;
  const host = hostOf(server);
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(rule) ?? [];
  if (network) return isWithin(host, network, Number(bits));
  const [, name = rule, port] = /^\[(.+)\](?::(\d+))?$/.exec(rule) ?? /^([^:]+):(\d+)$/.exec(rule) ?? [];
  if (port && port !== (server.port || (server.protocol === "https:" ? "443" : "80"))) return false;
  if (isIP(name)) return isWithin(host, name);
  if (name === "" || isIP(host)) return false;
  const suffix = name.replace(/^\*\./, ".");
  return suffix.startsWith(".") ? host.endsWith(suffix) : host === suffix || host.endsWith(`.${suffix}`);
}

function isWithin(host: string, network: string, bits?: number): boolean {
  const version = isIP(network);
  const [family, allBits] = version === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
  if (version === 0 || isIP(host) !== version || (bits ?? 0) > allBits) return false;
  const list = new BlockList();
  list.addSubnet(network, bits ?? allBits, family);
  return list.check(host, family);
}

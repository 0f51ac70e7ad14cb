import { access, readFile } from "node:fs/promises";
import { hostOf } from "../../support/format-address.js";
import { isLoopback } from "../../support/is-loopback.js";
import type { Route } from "./agent.js";
import { providerLogin } from "./auth-provider.js";
import { execLogin } from "./exec-plugin.js";
import { userWith, type Cluster, type Selection, type User } from "./kubeconfig-files.js";
import { basic, bearer, type Identity, type Login, type Surroundings } from "./login.js";
import { pemOf, publicAuthorities } from "./pem.js";
import { proxyFor } from "./proxy.js";

/** Where the API server is, and how to prove who is calling. */
export interface ClusterAccess extends Route {
  /** Reads the current token and certificates, or runs the exec plugin. `refused` are ones that got a 401. */
  credentials(refused?: Identity): Promise<Credentials>;
}

/** Plain data, so that they can be sent to another thread. */
export interface Credentials extends Identity {
  readonly headers: Record<string, string | string[]>;
  readonly ca?: string;
  /** The name that the server's certificate must have, if not the one in its URL. */
  readonly serverName?: string;
  readonly rejectUnauthorized?: false;
}

/** Checks what it can without calling the server or running a plugin. */
export async function accessOf(selection: Selection, surroundings: Surroundings): Promise<ClusterAccess> {
  const { cluster } = selection;
  const server = serverOf(cluster);
  const insecure = cluster["insecure-skip-tls-verify"] && ({ rejectUnauthorized: false } as const);
  // kubectl never sends credentials in clear. Here they may also go to loopback, or where the file waives security.
  const isSafe = server.protocol === "https:" || isLoopback(hostOf(server)) || insecure;
  const user = isSafe ? selection.user : userWith({});
  const files = [cluster["certificate-authority"], user["client-certificate"], user["client-key"]];
  for (const file of files) if (file) await access(file);

  const readCa = (): Promise<string | undefined> => pemOf(files[0], cluster["certificate-authority-data"]);
  const needsPublic = server.protocol === "https:" && !insecure && (await readCa()) === undefined;
  const publicCa = needsPublic ? await publicAuthorities(surroundings.env) : undefined;
  const proxyUrl = proxyFor(server, cluster["proxy-url"], surroundings.env);
  const login = loginOf({ ...selection, user, cluster: { ...cluster, "proxy-url": proxyUrl } }, surroundings);
  return {
    server: server.href,
    proxyUrl,
    // kubectl checks a proxy against the cluster's authority.
    proxyTls: proxyUrl?.startsWith("https:")
      ? { ca: `${await publicAuthorities(surroundings.env)}\n${(await readCa()) ?? ""}`, ...insecure }
      : undefined,
    async credentials(refused) {
      if (refused) login?.forget(refused);
      const ca = (await readCa()) ?? publicCa;
      // Node would take it for none, and trust the public authorities in its place.
      if (ca === "") throw new Error("the cluster's certificate authority is empty");
      const [fixed, renewed] = [await fixedIdentityOf(user), await login?.current()];
      return {
        headers: impersonationOf(selection.user),
        authorization: fixed.authorization ?? renewed?.authorization,
        cert: renewed?.cert ?? fixed.cert,
        // Go also reads a PKCS #8 key under the label that Talos gives it, which OpenSSL does not know.
        key: (renewed?.key ?? fixed.key)?.replaceAll("ED25519 PRIVATE KEY", "PRIVATE KEY"),
        ca,
        serverName: cluster["tls-server-name"],
        ...insecure,
      };
    },
  };
}

function serverOf({ server, ...cluster }: Cluster): URL {
  const hasScheme = server.includes("://");
  const url = hasScheme ? server : `http://${server}`;
  // Without a scheme kubectl speaks plain HTTP, which is not what a file with an authority means.
  const meansTls = cluster["certificate-authority"] ?? cluster["certificate-authority-data"];
  if (!/^https?:/i.test(url) || !URL.canParse(url) || (!hasScheme && meansTls)) {
    throw new Error("the cluster's server must be a URL that starts with https://");
  }
  return new URL(url);
}

function loginOf(selection: Selection, surroundings: Surroundings): Login | undefined {
  const { user, cluster } = selection;
  if (user.token ?? user.tokenFile ?? user.username) return undefined;
  // kubectl does not run a plugin for a user who has a certificate, either.
  if (user.exec && !(user["client-certificate"] ?? user["client-certificate-data"])) {
    return execLogin(user.exec, cluster, surroundings);
  }
  return user["auth-provider"] ? providerLogin(selection, surroundings) : undefined;
}

/** Files are read each time, since they are rotated. */
async function fixedIdentityOf(user: User): Promise<Identity> {
  const { tokenFile, username, password = "" } = user;
  const fallBack = (error: unknown): string => {
    if (user.token) return user.token;
    throw error;
  };
  const token = tokenFile ? await readFile(tokenFile, "utf8").catch(fallBack) : undefined;
  return {
    authorization: bearer(token) ?? bearer(user.token) ?? (username && basic(username, password)),
    cert: await pemOf(user["client-certificate"], user["client-certificate-data"]),
    key: await pemOf(user["client-key"], user["client-key-data"]),
  };
}

function impersonationOf(user: User): Credentials["headers"] {
  if (!user.as) return {};
  // Node writes a header as Latin-1, and the server reads it as UTF-8.
  const wire = (value: string): string => Buffer.from(value).toString("latin1");
  const escape = (key: string): string =>
    encodeURIComponent(key).replace(/[()]/g, (bracket) => `%${bracket.charCodeAt(0).toString(16)}`);
  const extras = Object.entries(user["as-user-extra"] ?? {});
  return {
    "Impersonate-User": wire(user.as),
    ...(user["as-uid"] && { "Impersonate-Uid": wire(user["as-uid"]) }),
    ...(user["as-groups"].length > 0 && { "Impersonate-Group": user["as-groups"].map(wire) }),
    ...Object.fromEntries(extras.map(([key, values]) => [`Impersonate-Extra-${escape(key)}`, values.map(wire)])),
  };
}

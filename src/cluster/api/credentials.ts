import { readFile } from "node:fs/promises";
import type { Authenticator } from "@kubernetes/client-node/dist/auth.js";
import type { Cluster, User } from "@kubernetes/client-node/dist/config_types.js";
import { ExecAuth } from "@kubernetes/client-node/dist/exec_auth.js";
import { FileAuth } from "@kubernetes/client-node/dist/file_auth.js";

const HUNG_AFTER_MS = 10_000;

/** Where the API server is, and how to prove who is calling. */
export interface ClusterAccess {
  readonly server: string;
  readonly proxyUrl: string | undefined;
  /** Reads the current token and certificates, or runs the exec plugin. */
  credentials(): Promise<Credentials>;
}

/** Options of an HTTPS request. Plain data, so that they can be sent to another thread. */
export interface Credentials {
  readonly headers: Record<string, string>;
  readonly auth?: string;
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
  readonly servername?: string;
  readonly rejectUnauthorized?: false;
}

export async function accessOf(cluster: Cluster, user: User): Promise<ClusterAccess> {
  const authenticator = await authenticatorOf(user);
  let reading: { readonly result: Promise<Credentials>; readonly since: number } | undefined;
  return {
    server: cluster.server,
    proxyUrl: cluster.proxyUrl,
    // Clients that ask together share one reading: two runs of a plugin could each spend the same refresh token.
    credentials() {
      if (reading && performance.now() - reading.since < HUNG_AFTER_MS) return reading.result;
      const result = readCredentials(cluster, user, authenticator).finally(() => {
        if (reading?.result === result) reading = undefined;
      });
      reading = { result, since: performance.now() };
      return result;
    },
  };
}

async function readCredentials(cluster: Cluster, user: User, authenticator?: Authenticator): Promise<Credentials> {
  const credentials: Credentials = {
    headers: user.impersonateUser ? { "Impersonate-User": user.impersonateUser } : {},
    ca: await pemOf(cluster.caFile, cluster.caData),
    cert: await pemOf(user.certFile, user.certData),
    key: await pemOf(user.keyFile, user.keyData),
    ...(user.username && { auth: `${user.username}:${user.password}` }),
    ...(cluster.tlsServerName && { servername: cluster.tlsServerName }),
    ...(cluster.skipTLSVerify && { rejectUnauthorized: false }),
  };
  // Node would take it for none, and trust the public authorities in its place.
  if (credentials.ca === "") throw new Error("the cluster's certificate authority is empty");
  await authenticator?.applyAuthentication(user, credentials).catch((error: unknown) => {
    // The parser's own message quotes the plugin's output, which is a credential.
    throw (error as Error).name === "SyntaxError" ? new Error("the exec plugin did not print JSON") : error;
  });
  const authorization = user.token ? `Bearer ${user.token}` : credentials.headers.Authorization;
  if (authorization) credentials.headers.Authorization = authorization.trim();
  return credentials;
}

/** These are what client-node's KubeConfig uses. That class imports the whole generated API, which takes 70 MB. */
async function authenticatorOf(user: User): Promise<Authenticator | undefined> {
  switch ((user.authProvider as { name?: unknown } | undefined)?.name) {
    case "azure":
      return new (await import("@kubernetes/client-node/dist/azure_auth.js")).AzureAuth();
    case "gcp":
      return new (await import("@kubernetes/client-node/dist/gcp_auth.js")).GoogleCloudPlatformAuth();
    case "oidc":
      return new (await import("@kubernetes/client-node/dist/oidc_auth.js")).OpenIDConnectAuth();
    default:
      return [new ExecAuth(), new FileAuth()].find((candidate) => candidate.isAuthProvider(user));
  }
}

async function pemOf(file: string | undefined, base64: string | undefined): Promise<string | undefined> {
  if (file) return readFile(file, "utf8");
  return base64 ? Buffer.from(base64, "base64").toString() : undefined;
}

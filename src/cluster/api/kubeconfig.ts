import { access, readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { newClusters, newUsers, type Cluster, type User } from "@kubernetes/client-node/dist/config_types.js";
import { parse, YAMLParseError } from "yaml";
import { z } from "zod";
import { formatAddress } from "../../support/format-address.js";
import { messageOf, plainText } from "../../support/text.js";
import { accessOf, type ClusterAccess } from "./credentials.js";

export type ConnectionConfig = { readonly kind: "kubeconfig"; readonly path: string } | { readonly kind: "inCluster" };

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

const named = z.looseObject({ name: z.string() });
const kubeconfigSchema = z.looseObject({
  "current-context": z.string().min(1),
  contexts: z.array(named.extend({ context: z.looseObject({ cluster: z.string(), user: z.string().optional() }) })),
  clusters: z.array(
    named.extend({ cluster: z.looseObject({ server: z.string(), "proxy-url": z.string().nullish() }) }),
  ),
  users: z.array(named.extend({ user: z.looseObject({ tokenFile: z.string().optional() }).nullish() })).nullish(),
});

/** Uses what the configuration names and nothing else: there is no default kubeconfig or address. */
export async function loadClusterAccess(connection: ConnectionConfig): Promise<ClusterAccess> {
  try {
    return await (connection.kind === "inCluster" ? fromPod() : fromFile(connection.path));
  } catch (error) {
    const source = connection.kind === "inCluster" ? "kubernetes.inCluster" : `kubeconfig ${connection.path}`;
    throw new Error(`${source}: ${plainText(messageOf(error))}`, { cause: error });
  }
}

async function fromPod(): Promise<ClusterAccess> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  if (!host || !port) {
    throw new Error("not running in a pod (KUBERNETES_SERVICE_HOST or _PORT is not set); set kubernetes.kubeconfig");
  }
  const tokenFile = `${SERVICE_ACCOUNT}/token`;
  await access(tokenFile).catch(() => {
    throw new Error(`cannot read ${tokenFile}; the pod needs automountServiceAccountToken: true`);
  });
  const server = `https://${formatAddress({ host, port: Number(port) })}`;
  return accessOf(
    { name: "pod", server, caFile: `${SERVICE_ACCOUNT}/ca.crt`, skipTLSVerify: false },
    { name: "pod", authProvider: tokenFileProvider(tokenFile) },
  );
}

async function fromFile(path: string): Promise<ClusterAccess> {
  const file = parseKubeconfig(await readFile(path, "utf8"));
  const { context } = entryNamed(file.contexts, "context", file["current-context"]);
  const { cluster } = entryNamed(file.clusters, "cluster", context.cluster);
  const user = (context.user ? entryNamed(file.users ?? [], "user", context.user).user : undefined) ?? {};

  if (!/^https?:\/\//.test(cluster.server) || !URL.canParse(cluster.server)) {
    throw new Error("the cluster's server must be a URL that starts with https://");
  }
  const { protocol, hostname } = new URL(cluster.server);
  if (protocol === "http:" && cluster["insecure-skip-tls-verify"] !== true && !LOOPBACK.test(hostname)) {
    throw new Error("an http:// server off loopback needs insecure-skip-tls-verify: true");
  }
  if (cluster["proxy-url"] && !URL.canParse(cluster["proxy-url"])) throw new Error("proxy-url is not a URL");
  if (user.tokenFile) {
    user["auth-provider"] = tokenFileProvider(resolve(dirname(path), user.tokenFile));
    delete user.token;
  }
  // As with kubectl, a plugin's path is relative to the kubeconfig, and a bare name is looked up on PATH.
  const exec = user.exec as { command?: unknown } | undefined;
  if (typeof exec?.command === "string" && exec.command.includes("/")) {
    exec.command = resolve(dirname(path), exec.command);
  }

  const [server] = newClusters([{ name: "current", cluster }]) as [Cluster];
  const [caller] = newUsers([{ name: "current", user }]) as [User];
  async function existing(relative: string | undefined): Promise<string | undefined> {
    const absolute = relative && resolve(dirname(path), relative);
    if (absolute) await access(absolute);
    return absolute;
  }
  return accessOf(
    { ...server, caFile: await existing(server.caFile) },
    { ...caller, certFile: await existing(caller.certFile), keyFile: await existing(caller.keyFile) },
  );
}

/** client-node does not know a user's `tokenFile`, but has a provider that rereads such a file. */
function tokenFileProvider(tokenFile: string): object {
  return { name: "tokenFile", config: { tokenFile } };
}

function parseKubeconfig(text: string): z.infer<typeof kubeconfigSchema> {
  let document: unknown;
  let syntaxProblem: string | undefined;
  try {
    document = parse(text, { logLevel: "error", merge: true });
  } catch (error) {
    // Only the position is kept: the parser's message quotes the line, which may hold a credential.
    const line = error instanceof YAMLParseError ? error.linePos?.[0].line : undefined;
    syntaxProblem = `not valid YAML${line === undefined ? "" : ` at line ${line}`}`;
  }
  if (syntaxProblem) throw new Error(syntaxProblem);
  const result = kubeconfigSchema.safeParse(document);
  if (result.success) return result.data;
  const keys = result.error.issues.map((issue) => issue.path.join(".")).filter(Boolean);
  throw new Error(keys.length > 0 ? `missing or invalid: ${keys.join(", ")}` : "the file is not a kubeconfig");
}

function entryNamed<Entry extends { name: string }>(entries: readonly Entry[], kind: string, name: string): Entry {
  const entry = entries.find((candidate) => candidate.name === name);
  if (!entry) throw new Error(`there is no ${kind} named ${name}`);
  return entry;
}

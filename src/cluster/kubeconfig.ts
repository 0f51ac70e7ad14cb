import { access, readFile } from "node:fs/promises";
import type { RequestOptions } from "node:https";
import { dirname, resolve } from "node:path";
import type { KubeConfig } from "@kubernetes/client-node";
import { parse, YAMLParseError } from "yaml";
import { z } from "zod";
import type { KubernetesConfig } from "../config/types.js";
import { messageOf, plainText } from "../support/text.js";

const SERVICE_ACCOUNT_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token";
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Where the API server is, and how to prove who is calling. */
export interface ClusterAccess {
  readonly server: URL;
  /** Reads the current token and certificates, or runs the exec plugin. It has an `agent` only behind a proxy. */
  credentials(): Promise<RequestOptions>;
}

const named = z.looseObject({ name: z.string() });
const kubeconfigSchema = z.looseObject({
  "current-context": z.string().min(1),
  contexts: z.array(named.extend({ context: z.looseObject({ cluster: z.string(), user: z.string().optional() }) })),
  clusters: z.array(named.extend({ cluster: z.looseObject({ server: z.string() }) })),
  users: z.array(named.extend({ user: z.looseObject({ tokenFile: z.string().optional() }).nullish() })).nullish(),
});

/** Uses what the configuration names and nothing else: there is no default kubeconfig or address. */
export async function loadClusterAccess(connection: KubernetesConfig["connection"]): Promise<ClusterAccess> {
  try {
    const kubeConfig = await (connection.kind === "inCluster" ? fromPod() : fromFile(connection.path));
    const cluster = kubeConfig.getCurrentCluster();
    return {
      server: new URL(cluster?.server ?? ""),
      async credentials() {
        const options: RequestOptions = {};
        await kubeConfig.applyToHTTPSOptions(options).catch((error: unknown) => {
          // The parser's own message quotes the plugin's output, which is a credential.
          throw (error as Error).name === "SyntaxError" ? new Error("the exec plugin did not print JSON") : error;
        });
        const headers = options.headers as Record<string, string>;
        if (headers.Authorization) headers.Authorization = headers.Authorization.trim();
        if (!cluster?.proxyUrl) delete options.agent;
        return options;
      },
    };
  } catch (error) {
    const source = connection.kind === "inCluster" ? "kubernetes.inCluster" : `kubeconfig ${connection.path}`;
    throw new Error(`${source}: ${plainText(messageOf(error))}`, { cause: error });
  }
}

async function fromPod(): Promise<KubeConfig> {
  if (!process.env.KUBERNETES_SERVICE_HOST || !process.env.KUBERNETES_SERVICE_PORT) {
    throw new Error("not running in a pod (KUBERNETES_SERVICE_HOST or _PORT is not set); set kubernetes.kubeconfig");
  }
  await access(SERVICE_ACCOUNT_TOKEN).catch(() => {
    throw new Error(`cannot read ${SERVICE_ACCOUNT_TOKEN}; the pod needs automountServiceAccountToken: true`);
  });
  const kubeConfig = await emptyKubeConfig();
  kubeConfig.loadFromCluster();
  return kubeConfig;
}

async function fromFile(path: string): Promise<KubeConfig> {
  const file = parseKubeconfig(await readFile(path, "utf8"));
  const { context } = entryNamed(file.contexts, "context", file["current-context"]);
  const { cluster } = entryNamed(file.clusters, "cluster", context.cluster);
  // client-node ignores the cluster's CA unless there is a user.
  const user = (context.user ? entryNamed(file.users ?? [], "user", context.user).user : undefined) ?? {};

  if (!/^https?:\/\//.test(cluster.server) || !URL.canParse(cluster.server)) {
    throw new Error("the cluster's server must be a URL that starts with https://");
  }
  const { protocol, hostname } = new URL(cluster.server);
  if (protocol === "http:" && cluster["insecure-skip-tls-verify"] !== true) {
    if (!LOOPBACK.test(hostname))
      throw new Error("an http:// server off loopback needs insecure-skip-tls-verify: true");
    cluster["insecure-skip-tls-verify"] = true;
  }
  // client-node does not know `tokenFile`, but has a provider that rereads such a file.
  if (user.tokenFile) {
    user["auth-provider"] = { name: "tokenFile", config: { tokenFile: resolve(dirname(path), user.tokenFile) } };
    delete user.token;
  }
  // As with kubectl, a plugin's path is relative to the kubeconfig, and a bare name is looked up on PATH.
  const exec = user.exec as { command?: unknown } | undefined;
  if (typeof exec?.command === "string" && exec.command.includes("/")) {
    exec.command = resolve(dirname(path), exec.command);
  }

  const kubeConfig = await emptyKubeConfig();
  const name = "current";
  kubeConfig.loadFromString(
    JSON.stringify({
      "current-context": name,
      contexts: [{ name, context: { cluster: name, user: name } }],
      clusters: [{ name, cluster }],
      users: [{ name, user }],
    }),
  );
  kubeConfig.makePathsAbsolute(dirname(path));
  const { certFile, keyFile } = kubeConfig.getCurrentUser() ?? {};
  for (const needed of [kubeConfig.getCurrentCluster()?.caFile, certFile, keyFile]) if (needed) await access(needed);
  return kubeConfig;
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

/** The library takes a second and tens of megabytes to load, so only those who use a cluster pay for it. */
async function emptyKubeConfig(): Promise<KubeConfig> {
  const { KubeConfig } = await import("@kubernetes/client-node/dist/config.js");
  return new KubeConfig();
}

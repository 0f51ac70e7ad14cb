import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import type { ClusterConnection } from "./client.js";
import { accessOf, type ClusterAccess } from "./credentials.js";
import { openHttpClient } from "./http-client.js";
import { readKubeconfigFile, selectContext } from "./kubeconfig-files.js";
import { namingSource, podAccess, SERVICE_ACCOUNT } from "./kubeconfig.js";

interface ClusterFlags {
  readonly kubeconfig?: string;
  readonly context?: string;
}

interface FoundCluster extends ClusterConnection {
  /** The context's, or the pod's own. */
  readonly namespace: string | undefined;
}

/**
 * For commands that a person runs. It looks where kubectl does: at the named file, or else at those in KUBECONFIG, or
 * else at ~/.kube/config; and if these choose no context, at the pod that it runs in. It never tries localhost.
 */
export async function findCluster(
  flags: ClusterFlags = {},
  env = process.env,
  serviceAccount = SERVICE_ACCOUNT,
): Promise<FoundCluster> {
  const { access, namespace } = await findAccess(flags, env, serviceAccount);
  // Before any call's time runs: a plugin may wait for the person to log in.
  await namingSource("cannot get credentials", () => access.credentials());
  return Object.assign(await openHttpClient(access), { namespace });
}

async function findAccess(
  { kubeconfig, context }: ClusterFlags,
  env: NodeJS.ProcessEnv,
  serviceAccount: string,
): Promise<{ access: ClusterAccess; namespace: string | undefined }> {
  const candidates = defaultPaths(env);
  const paths = kubeconfig ? [kubeconfig] : candidates.filter((path) => existsSync(path));
  const files = await Promise.all(
    paths.map((path) => namingSource(`kubeconfig ${path}`, () => readKubeconfigFile(path))),
  );

  const isChosen = kubeconfig || context || files.some((file) => file["current-context"]);
  if (!isChosen && env.KUBERNETES_SERVICE_HOST) {
    return namingSource("the pod's ServiceAccount", async () => ({
      access: await podAccess(env, serviceAccount),
      namespace: env.POD_NAMESPACE || (await readFile(`${serviceAccount}/namespace`, "utf8")).trim(),
    }));
  }
  if (files.length === 0) {
    const tried = candidates.length > 0 ? ` at ${candidates.join(" or ")}` : "";
    throw new Error(`there is no kubeconfig${tried}. Name one with --kubeconfig or KUBECONFIG`);
  }
  return namingSource(`kubeconfig ${paths.join(", ")}`, async () => {
    const selection = selectContext(files, context);
    return { access: await accessOf(selection, { env, attended: true }), namespace: selection.namespace };
  });
}

function defaultPaths({ KUBECONFIG, HOME, USERPROFILE }: NodeJS.ProcessEnv): string[] {
  if (KUBECONFIG) return [...new Set(KUBECONFIG.split(delimiter))].filter(Boolean);
  const home = HOME || USERPROFILE;
  return home ? [join(home, ".kube", "config")] : [];
}

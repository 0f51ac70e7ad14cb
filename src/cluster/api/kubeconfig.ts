import { access } from "node:fs/promises";
import { formatAddress } from "../../support/format-address.js";
import { messageOf, plainText } from "../../support/text.js";
import { accessOf, type ClusterAccess } from "./credentials.js";
import { clusterWith, readKubeconfigFile, selectContext, userWith } from "./kubeconfig-files.js";

export type ConnectionConfig = { readonly kind: "kubeconfig"; readonly path: string } | { readonly kind: "inCluster" };

export const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** Uses what the configuration names and nothing else: there is no default kubeconfig or address. */
export function loadClusterAccess(connection: ConnectionConfig): Promise<ClusterAccess> {
  if (connection.kind === "inCluster") return namingSource("kubernetes.inCluster", () => podAccess(process.env));
  return namingSource(`kubeconfig ${connection.path}`, async () =>
    accessOf(selectContext([await readKubeconfigFile(connection.path)]), { env: process.env }),
  );
}

export async function namingSource<Result>(source: string, load: () => Promise<Result>): Promise<Result> {
  try {
    return await load();
  } catch (error) {
    throw new Error(`${source}: ${plainText(messageOf(error))}`, { cause: error });
  }
}

export async function podAccess(env: NodeJS.ProcessEnv, serviceAccount = SERVICE_ACCOUNT): Promise<ClusterAccess> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  if (!host || !port) {
    throw new Error("not running in a pod (KUBERNETES_SERVICE_HOST or _PORT is not set); set kubernetes.kubeconfig");
  }
  const tokenFile = `${serviceAccount}/token`;
  await access(tokenFile).catch(() => {
    throw new Error(`cannot read ${tokenFile}; the pod needs automountServiceAccountToken: true`);
  });
  const server = `https://${formatAddress({ host, port: Number(port) })}`;
  const cluster = clusterWith({ server, "certificate-authority": `${serviceAccount}/ca.crt` });
  // A pod's HTTPS_PROXY is for the world outside, and could not reach the cluster's own Service.
  return accessOf({ cluster, user: userWith({ tokenFile }) }, { env: {} });
}

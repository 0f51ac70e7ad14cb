import { loadClusterAccess } from "../cluster/api/kubeconfig.js";
import { ConfigError } from "../config/config-error.js";
import type { Config } from "../config/types.js";
import { readUsableCertificateSet } from "../rpc/transport/certificate-set.js";
import { messageOf, plainText } from "../support/text.js";

/**
 * Throws a ConfigError if `serve` could not start with the TLS files or the kubeconfig. The configuration reader does
 * not parse them, because `doctor` reports them as findings, and a running server keeps what it has.
 */
export async function checkCredentialFiles({ server, kubernetes }: Config): Promise<void> {
  const problems: string[] = [];
  if (server.tls) {
    await readUsableCertificateSet(server.tls).catch((error: unknown) => problems.push(messageOf(error)));
  }
  const connection = kubernetes?.connection;
  // Not inCluster: a configuration is also checked outside of its pod.
  if (connection?.kind === "kubeconfig") {
    await loadClusterAccess(connection).catch(({ cause }: Error) =>
      problems.push(`kubernetes.kubeconfig (${connection.path}) cannot be used: ${messageOf(cause)}`),
    );
  }
  if (problems.length > 0) throw new ConfigError(problems.map((problem) => plainText(problem, 1000)));
}

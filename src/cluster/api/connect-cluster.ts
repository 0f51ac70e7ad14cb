import type { ClusterConnection } from "./client.js";
import { openHttpClient } from "./http-client.js";
import { loadClusterAccess, type ConnectionConfig } from "./kubeconfig.js";

/** Checks the configuration, but does not call the server: it may be away at start. */
export async function connectCluster(config: { readonly connection: ConnectionConfig }): Promise<ClusterConnection> {
  return openHttpClient(await loadClusterAccess(config.connection));
}

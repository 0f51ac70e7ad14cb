import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import type { KubeClient } from "../../cluster/api/client.js";
import { hasStatus, ignoreNotFound } from "../../cluster/api/kube-error.js";
import { describeOwner, ownerLabels, ownerOf } from "../../cluster/api/ownership.js";
import type { ConfigMap } from "../state-config-map.js";
import type { DocumentName, HistoryStore } from "./history-store.js";

const DATA_KEY = "document.json.gz";
const LARGEST_DOCUMENT_BYTES = 2 ** 24;

interface ConfigMapHistoryStoreOptions {
  readonly client: Pick<KubeClient, "request">;
  readonly namespace: string;
  readonly clusterName: string;
}

/** A group's state is `kubellows-CLUSTER.GROUP`, so no group can have one of these names. */
export function historyConfigMapNameOf(clusterName: string, name: DocumentName): string {
  return `kubellows.${clusterName}.${name}`;
}

/** Keeps each document in a ConfigMap, written by compare-and-swap. Needs the verbs get, create and update. */
export function configMapHistoryStore({ client, namespace, clusterName }: ConfigMapHistoryStoreOptions): HistoryStore {
  const collection = `/api/v1/namespaces/${namespace}/configmaps`;
  const nameOf = (name: DocumentName): string => historyConfigMapNameOf(clusterName, name);
  /** The version that the next write replaces. */
  const bases = new Map<DocumentName, ConfigMap["metadata"] | undefined>();

  async function get(name: DocumentName, signal: AbortSignal): Promise<ConfigMap | undefined> {
    const path = `${collection}/${nameOf(name)}`;
    const stored = await client.request<ConfigMap>({ method: "GET", path, signal }).catch(ignoreNotFound);
    if (stored && ownerOf(stored.metadata) !== clusterName) {
      throw new Error(`it belongs to ${describeOwner(stored.metadata)}`);
    }
    bases.set(name, stored?.metadata);
    return stored;
  }

  return {
    placeOf: (name) => `the ConfigMap ${namespace}/${nameOf(name)}`,
    async read(name, signal) {
      const stored = await get(name, signal);
      if (!stored) return undefined;
      const packed = Buffer.from(stored.binaryData?.[DATA_KEY] ?? "", "base64");
      return (await promisify(gunzip)(packed, { maxOutputLength: LARGEST_DOCUMENT_BYTES })).toString();
    },
    async write(name, text, signal) {
      const binaryData = { [DATA_KEY]: (await promisify(gzip)(text)).toString("base64") };
      const base = bases.get(name);
      const body = { metadata: base ?? { name: nameOf(name), labels: ownerLabels(clusterName) }, binaryData };
      const target = base
        ? ({ method: "PUT", path: `${collection}/${base.name}` } as const)
        : ({ method: "POST", path: collection } as const);
      try {
        bases.set(name, (await client.request<ConfigMap>({ ...target, body, signal })).metadata);
      } catch (error) {
        // A lost reply, a new label or a deletion. The caller tries again only if it still leads.
        if (hasStatus(error, 404, 409)) await get(name, signal);
        throw error;
      }
    },
  };
}

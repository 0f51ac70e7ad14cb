import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { KubeClient } from "../cluster/api/client.js";
import type { Config } from "../config/types.js";
import { configMapStore } from "../state/config-map-store.js";
import { openFileStore, type FileStoreOptions } from "../state/file-store.js";
import { configMapHistoryStore } from "../state/history/config-map-history-store.js";
import { fileHistoryStore } from "../state/history/file-history-store.js";
import type { HistoryStore } from "../state/history/history-store.js";
import type { ListableStore } from "../state/store.js";

/** The state store, and the drivers' directories, which last as long as it does on this disk. */
export interface Storage {
  readonly store: ListableStore;
  readonly historyStore: HistoryStore;
  directoryOf(driverName: string): Promise<string>;
  close(): Promise<void>;
}

export async function openStorage(
  config: Config,
  client: KubeClient | undefined,
  options: Pick<FileStoreOptions, "readOnly" | "isConfigured" | "log">,
): Promise<Storage> {
  const { state, clusterName, kubernetes } = config;
  const { readOnly } = options;
  const handedOut = new Set<string>();
  const make = (directory: string): Promise<unknown> => mkdir(directory, { recursive: true, mode: 0o700 });
  const remade = async (): Promise<void> => void (await Promise.all([...handedOut].map(make)));
  let store: ListableStore;
  let historyStore: HistoryStore;
  if (state.kind === "directory") {
    store = await openFileStore({ ...options, directory: state.directory, clusterName, remade });
    historyStore = fileHistoryStore(state.directory);
  } else if (client && kubernetes) {
    store = configMapStore({ client, namespace: kubernetes.namespace, clusterName, readOnly });
    historyStore = configMapHistoryStore({ client, namespace: kubernetes.namespace, clusterName });
  } else {
    throw new Error("state.configMaps needs a cluster");
  }

  let temporary: Promise<string> | undefined;
  return {
    store,
    historyStore,
    async directoryOf(driverName) {
      const kept = state.kind === "directory" ? join(state.directory, "drivers", driverName) : undefined;
      const directory =
        kept !== undefined && (!readOnly || existsSync(kept))
          ? kept
          : join(await (temporary ??= mkdtemp(join(tmpdir(), "kubellows-"))), driverName);
      await make(directory);
      handedOut.add(directory);
      return directory;
    },
    async close() {
      await store.close();
      await temporary?.then((directory) => rm(directory, { recursive: true, force: true })).catch(() => undefined);
    },
  };
}

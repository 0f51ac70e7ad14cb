import type { Clock } from "../../support/clock.js";
import { Listeners } from "../../support/listeners.js";
import type { Logger } from "../../support/log.js";
import type { KubeClient } from "../api/client.js";
import { nodeRecordOf, NODES_PATH } from "./node-record.js";
import type { NodeIndex, NodeListener, NodeRecord } from "../types.js";
import { watchResource } from "../watch/watch.js";

const NONE: readonly NodeRecord[] = [];

/** Keeps an index of the cluster's Nodes. Needs the verbs list and watch on nodes. */
export function watchNodes(options: { client: KubeClient; clock: Clock; log: Logger }): NodeIndex & { stop(): void } {
  const byName = new Map<string, NodeRecord>();
  const byProviderId = new Map<string, readonly NodeRecord[]>();
  const bySystemUuid = new Map<string, readonly NodeRecord[]>();
  const listeners = new Listeners<[tell: (listener: NodeListener) => void]>(options.log);

  function apply(name: string, before: NodeRecord | undefined, after: NodeRecord | undefined): void {
    if (after) byName.set(name, after);
    else byName.delete(name);
    reindex(byProviderId, "providerId", before, after);
    reindex(bySystemUuid, "systemUuid", before, after);
    listeners.notify((listener) => listener.changed(before, after));
  }

  const watch = watchResource({
    ...options,
    path: NODES_PATH,
    slim: nodeRecordOf,
    onChange(name, before, after) {
      // A list cannot show that a Node was deleted and another registered under its name, except by the UID.
      const replaced = before && after && before.uid !== after.uid;
      if (replaced) apply(name, before, undefined);
      apply(name, replaced ? undefined : before, after);
    },
    onHealth: () => listeners.notify((listener) => listener.healthChanged()),
  });

  return {
    get health() {
      return watch.health;
    },
    all: () => byName.values(),
    byName: (name) => byName.get(name),
    byProviderId: (providerId) => byProviderId.get(providerId) ?? NONE,
    bySystemUuid: (systemUuid) => bySystemUuid.get(systemUuid.toLowerCase()) ?? NONE,
    subscribe: (listener) => listeners.add((tell) => tell(listener)),
    stop: () => watch.stop(),
  };
}

/** The lists are replaced rather than changed, so that one which was handed out stays as it was. */
function reindex(
  index: Map<string, readonly NodeRecord[]>,
  field: "providerId" | "systemUuid",
  before: NodeRecord | undefined,
  after: NodeRecord | undefined,
): void {
  if (before?.[field]) {
    const others = (index.get(before[field]) ?? NONE).filter((node) => node.name !== before.name);
    if (others.length > 0) index.set(before[field], others);
    else index.delete(before[field]);
  }
  if (after?.[field]) index.set(after[field], (index.get(after[field]) ?? NONE).concat(after));
}

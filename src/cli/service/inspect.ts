import type { KubeClient } from "../../cluster/client.js";
import { openClusterLink } from "../../cluster/link.js";
import type { NodeIndex } from "../../cluster/types.js";
import type { Config, GroupConfig } from "../../config/types.js";
import { driverGroupOf } from "../../drivers/driver-group.js";
import type { GuardedDriver } from "../../drivers/guarded-driver.js";
import { Ledger } from "../../groups/ledger.js";
import { previewOf, type Preview } from "../../groups/preview.js";
import { systemClock as clock } from "../../support/clock.js";
import { createLogger } from "../../support/log.js";
import { Redactor } from "../../support/redactor.js";
import { messageOf, plainText } from "../../support/text.js";
import { DriverSet } from "./driver-set.js";
import { openStorage } from "./storage.js";
import { waitUntil } from "./wait-until.js";

const NODES_WAIT_MS = 30_000;
const CLOSE_GRACE_MS = 2000;

export type GroupInspection = { readonly config: GroupConfig } & (
  | { readonly status: "ok"; readonly preview: Preview }
  | { readonly status: "state-failed" | "driver-failed"; readonly error: string }
);

export interface Inspection {
  readonly groups: readonly GroupInspection[];
  /** As they were during the inspection. Absent with no cluster; see `health` before you trust them. */
  readonly nodes?: NodeIndex;
}

/** Reads the state, one listing of each group and the Nodes. It changes nothing, and is safe beside a running server. */
export async function inspect(config: Config, client: KubeClient | undefined): Promise<Inspection> {
  const { clusterName: owner } = config;
  const redactor = new Redactor();
  for (const secret of config.secrets) redactor.add(secret);
  const log = createLogger("silent", redactor);
  const storage = await openStorage(config, client, true);
  const cluster = client && openClusterLink({ client, clusterName: owner, clock, log, redactor });
  const drivers = new DriverSet({
    owner,
    clock,
    redactor,
    prepare: async ({ name }) => ({ log, directory: await storage.directoryOf(name) }),
  });
  const nodes = cluster && (await snapshotOf(cluster.nodes));

  async function inspectGroup(group: GroupConfig, driver: GuardedDriver): Promise<GroupInspection> {
    const listed = await driver.list({ group: driverGroupOf(owner, group), proceed: () => true });
    if (listed.status !== "ok") {
      return {
        config: group,
        status: "driver-failed",
        error: listed.status === "failed" ? listed.message : "not called",
      };
    }
    const ledger = new Ledger(storage.store, group.id, driver.kind);
    try {
      await ledger.load();
    } catch (error) {
      return { config: group, status: "state-failed", error: plainText(messageOf(error)) };
    }
    const input = { owner, config: group, kind: driver.kind, stored: ledger.record, listing: listed.value, nodes };
    return { config: group, status: "ok", preview: previewOf({ ...input, now: clock.now() }) };
  }

  try {
    const groups = await Promise.all(drivers.configure(config).map((each) => inspectGroup(each.config, each.driver)));
    return { groups, nodes };
  } finally {
    cluster?.stop();
    await drivers.close(CLOSE_GRACE_MS);
    await storage.close();
  }
}

/** The index once its first list has succeeded or failed, with the health that it had then. */
async function snapshotOf(nodes: NodeIndex): Promise<NodeIndex> {
  const subscribe = (healthChanged: () => void): (() => void) =>
    nodes.subscribe({ changed: () => undefined, healthChanged });
  const before = nodes.health;
  await waitUntil(() => nodes.health !== before, subscribe, clock, NODES_WAIT_MS);
  return {
    health: nodes.health,
    all: () => nodes.all(),
    byName: (name) => nodes.byName(name),
    byProviderId: (id) => nodes.byProviderId(id),
    bySystemUuid: (uuid) => nodes.bySystemUuid(uuid),
    subscribe: (listener) => nodes.subscribe(listener),
  };
}

import { setMaxListeners } from "node:events";
import type { KubeClient } from "../cluster/api/client.js";
import { openClusterLink } from "../cluster/nodes/link.js";
import type { NodeIndex } from "../cluster/types.js";
import type { Config, GroupConfig } from "../config/types.js";
import type { DriverKind } from "../drivers/contract.js";
import { driverGroupOf } from "../drivers/runtime/driver-group.js";
import type { CallFailure, GuardedDriver } from "../drivers/runtime/guarded-driver.js";
import type { Listing } from "../drivers/listing.js";
import { StoredRecord } from "../groups/runtime/stored-record.js";
import { previewOf, type Preview } from "../groups/preview.js";
import type { Abandoned } from "../status/types.js";
import { systemClock as clock } from "../support/clock.js";
import { startDeadline, untilAborted } from "../support/deadline.js";
import { formatDuration } from "../support/duration.js";
import { createLogger } from "../support/log.js";
import { Redactor } from "../support/redactor.js";
import { messageOf, plainText } from "../support/text.js";
import { AbandonedSearch } from "./abandoned/abandoned-search.js";
import { DriverSet } from "./driver-set.js";
import { openStorage } from "./storage.js";
import { waitUntil } from "./wait-until.js";

const NODES_WAIT_MS = 30_000;
const CLOSE_GRACE_MS = 2000;

export type GroupInspection = { readonly config: GroupConfig; readonly kind: DriverKind } & (
  | { readonly status: "ok"; readonly listing: Listing; readonly preview: Preview }
  | { readonly status: "state-failed"; readonly error: string; readonly listing: Listing }
  | { readonly status: "driver-failed"; readonly error: string; readonly stateError?: string }
);

export interface Inspection {
  readonly groups: readonly GroupInspection[];
  /** The groups with state that this configuration lacks. */
  readonly abandoned: Abandoned;
  /** As they were during the inspection. Absent with no cluster; see `health` before you trust them. */
  readonly nodes?: NodeIndex;
}

/**
 * Reads the state, one listing of each group and the Nodes. It changes nothing, and is safe beside a running server.
 * `limitMs` bounds the listings, their wait for a turn included, and the wait for the Nodes.
 */
export async function inspect(config: Config, client: KubeClient | undefined, limitMs = Infinity): Promise<Inspection> {
  const { clusterName: owner } = config;
  const redactor = new Redactor(config.secrets);
  const log = createLogger("silent", redactor);
  const storage = await openStorage(config, client, { readOnly: true });
  const cluster = client && openClusterLink({ client, clusterName: owner, clock, log, redactor });
  const drivers = new DriverSet({
    owner,
    clock,
    redactor,
    prepare: async ({ name }) => ({ log, directory: await storage.directoryOf(name) }),
  });
  const snapshot = cluster && snapshotOf(cluster.nodes, Math.min(limitMs, NODES_WAIT_MS));
  const limit = startDeadline(clock, limitMs, { message: `list did not finish within ${formatDuration(limitMs)}` });
  setMaxListeners(0, limit.signal);

  async function inspectGroup(group: GroupConfig, driver: GuardedDriver): Promise<GroupInspection> {
    const about = { config: group, kind: driver.kind };
    const call = driver.list({ group: driverGroupOf(owner, group), proceed: () => true });
    const listed = await untilAborted(call, limit.signal).catch((error: unknown): CallFailure => ({
      status: "failed",
      code: "timeout",
      message: messageOf(error),
    }));
    // After the listing, so that a machine which a running server has just made is found in its state.
    const stored = new StoredRecord(storage.store, group.id, driver.kind);
    const stateError = await stored.load().then(
      () => undefined,
      (error: unknown) => plainText(messageOf(error)),
    );
    if (listed.status !== "ok") {
      const error = listed.status === "failed" ? listed.message : "not called";
      return { ...about, status: "driver-failed", error, stateError };
    }
    const listing = listed.value;
    if (stateError !== undefined) return { ...about, status: "state-failed", error: stateError, listing };
    const input = {
      ...about,
      owner,
      stored: stored.record,
      listing,
      nodes: await snapshot,
      watchesPods: config.kubernetes?.watchPods,
    };
    const preview = previewOf({
      ...input,
      identity: driver.config.identity,
      driverNames: config.drivers.map(({ name }) => name),
      now: clock.now(),
    });
    return typeof preview === "string"
      ? { ...about, status: "state-failed", error: preview, listing }
      : { ...about, status: "ok", listing, preview };
  }

  try {
    const groups = await Promise.all(drivers.configure(config).map((each) => inspectGroup(each.config, each.driver)));
    const nodes = await snapshot;
    const views = groups.flatMap((group) => (group.status === "ok" ? group.preview.view : []));
    // It follows the listings, so one that hung must not have used up its time.
    const searchLimit = startDeadline(clock, limitMs);
    setMaxListeners(0, searchLimit.signal);
    const surroundings = { config, drivers: drivers.all(), views, nodes, signal: searchLimit.signal };
    const abandoned = await new AbandonedSearch(storage.store, clock).search(surroundings).finally(searchLimit.end);
    return { groups, abandoned, nodes };
  } finally {
    limit.end();
    cluster?.stop();
    await drivers.close(CLOSE_GRACE_MS);
    await storage.close();
  }
}

/** The index once its first list has succeeded or failed, with the health that it had then. */
async function snapshotOf(nodes: NodeIndex, waitMs: number): Promise<NodeIndex> {
  const subscribe = (healthChanged: () => void): (() => void) =>
    nodes.subscribe({ changed: () => undefined, healthChanged });
  const before = nodes.health;
  await waitUntil(() => nodes.health !== before, subscribe, clock, waitMs);
  return {
    health: nodes.health,
    all: () => nodes.all(),
    byName: (name) => nodes.byName(name),
    byProviderId: (id) => nodes.byProviderId(id),
    bySystemUuid: (uuid) => nodes.bySystemUuid(uuid),
    subscribe: (listener) => nodes.subscribe(listener),
  };
}

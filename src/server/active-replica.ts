import type { ClusterConnection } from "../cluster/api/client.js";
import { openClusterLink } from "../cluster/nodes/link.js";
import type { WatchHealth } from "../cluster/types.js";
import { podClient } from "../workloads/drain/pod-client.js";
import { watchWorkloads } from "../workloads/thread/watch-workloads.js";
import type { Config } from "../config/types.js";
import type { DriverConfig } from "../drivers/runtime/driver-config.js";
import { clusterNeedsOf, type ClusterOpenContext } from "../drivers/kit/cluster-needs.js";
import { Engine } from "../groups/engine.js";
import type { Certificates } from "../rpc/transport/follow-certificates.js";
import { AutoscalerContact } from "../rpc/autoscaler-contact.js";
import { startRpcServer, type RpcServer } from "../rpc/server.js";
import { statusService } from "../rpc/status-service.js";
import type { Metrics } from "../status/metrics/metrics.js";
import { StatusModel } from "../status/model.js";
import type { ConfigOutcome } from "../status/resources/config-outcome.js";
import { syncStatusResources } from "../status/resources/sync-status-resources.js";
import type { Clock } from "../support/clock.js";
import type { Logger } from "../support/log.js";
import type { Redactor } from "../support/redactor.js";
import type { Workloads } from "../workloads/types.js";
import { unwatchedWorkloads } from "../workloads/unwatched.js";
import { AbandonedSearch } from "./abandoned/abandoned-search.js";
import { reportAbandoned } from "./abandoned/report-abandoned.js";
import { DriverSet } from "./driver-set.js";
import { keepHistory, type Past } from "./keep-history.js";
import type { Storage } from "./storage.js";
import { waitUntil } from "./wait-until.js";
import { wakeForPinnedPods } from "./wake-for-pinned-pods.js";

// The port opens when the groups have loaded, but one slow driver must not keep the others from the autoscaler.
const LOAD_WAIT_MS = 2000;
const DRIVER_GRACE_MS = 10_000;
// A standby is waiting for the Lease.
const HANDOVER_DRIVER_GRACE_MS = 500;

export interface ActiveReplicaOptions {
  readonly config: () => Config;
  readonly client?: ClusterConnection;
  readonly storage: Storage;
  readonly certificates: Certificates | undefined;
  readonly clock: Clock;
  readonly log: Logger;
  readonly redactor: Redactor;
  readonly metrics: Metrics;
  readonly configOutcome: ConfigOutcome;
  readonly mayAct: () => boolean;
  /** Stands in for the cluster's pods. */
  readonly workloads?: Workloads;
}

/** All that runs while this process is in charge. A process that regains the lead starts afresh from the store. */
export interface ActiveReplica {
  readonly engine: Engine;
  readonly model: StatusModel;
  readonly past: Past;
  readonly rpc: RpcServer;
  readonly contact: AutoscalerContact;
  watches(): Record<string, WatchHealth>;
  /** Takes up what `config()` now returns. */
  reconfigure(): void;
  stop(): Promise<void>;
}

export async function startActiveReplica(options: ActiveReplicaOptions): Promise<ActiveReplica> {
  const { config, client, storage, certificates, clock, log, redactor, metrics, configOutcome, mayAct } = options;
  const { clusterName, kubernetes } = config();
  const cluster = client && openClusterLink({ client, clusterName, clock, log, redactor });
  const podWatch =
    cluster && kubernetes?.watchPods
      ? watchWorkloads({ access: client.access, nodes: cluster.nodes, clock, log })
      : undefined;
  const workloads =
    options.workloads ??
    podWatch ??
    unwatchedWorkloads(kubernetes ? "kubernetes.watchPods is off" : "no cluster is configured");

  const prepare = async ({ name, definition }: DriverConfig): Promise<ClusterOpenContext> => ({
    log: log.child({ driver: name }),
    directory: await storage.directoryOf(name),
    ...(clusterNeedsOf(definition) && { cluster: client }),
  });
  const observe = metrics.observeDriverCall.bind(metrics);
  const drivers = new DriverSet({ owner: clusterName, clock, redactor, prepare, observe });
  const joined = metrics.observeJoin.bind(metrics);
  const engine = new Engine({
    owner: clusterName,
    store: storage.store,
    cluster: cluster && podWatch ? { ...cluster, pods: podClient(client, clock), podIndex: podWatch } : cluster,
    clock,
    log,
    redactor,
    mayAct,
    joined,
  });
  const namesOf = ({ drivers }: Config): string[] => drivers.map(({ name }) => name);
  engine.configure(drivers.configure(config()), namesOf(config()));
  const model = new StatusModel({ groups: engine, workloads, nodes: cluster?.nodes, client, clock, log });
  const search = new AbandonedSearch(storage.store, clock);
  let configured = config();
  const abandoned = reportAbandoned({
    search,
    surroundings: () => ({ config: configured, drivers: drivers.all(), views: engine.views(), nodes: cluster?.nodes }),
    found(found) {
      model.setAbandoned(found);
      // Closes a driver that was kept open only for a search which has ended.
      drivers.configure(configured, search.neededDrivers());
    },
    clock,
    log,
  });
  const reconfigure = (): void => {
    search.noteReload(configured, config(), engine.views());
    configured = config();
    engine.configure(drivers.configure(configured, search.neededDrivers()), namesOf(configured));
    abandoned.searchNow();
  };
  const stopWaking = wakeForPinnedPods({ groups: engine, model, workloads, clock, log });
  // A start that fails, on another cluster's state for example, must leave nothing behind.
  let hasServed = false;
  const past = keepHistory({
    ...options,
    groups: engine,
    model,
    workloads,
    store: storage.historyStore,
    mayAct: () => hasServed && mayAct(),
  });
  const resources =
    client && kubernetes?.statusResources
      ? syncStatusResources({ client, namespace: kubernetes.namespace, clusterName, model, configOutcome, clock, log })
      : undefined;

  const stop = async (): Promise<void> => {
    abandoned.stop();
    resources?.stop();
    stopWaking();
    model.stop();
    await engine.stop();
    const graceMs = kubernetes?.leaderElection ? HANDOVER_DRIVER_GRACE_MS : DRIVER_GRACE_MS;
    await Promise.all([past.stop(), drivers.close(graceMs)]);
    podWatch?.stop();
    cluster?.stop();
  };

  try {
    await waitForGroups(engine, clock);
    const contact = new AutoscalerContact(clock);
    const rpc = await startRpcServer({
      config,
      certificates,
      groups: engine,
      isInCharge: mayAct,
      debugLines: (groupId) => model.debugLines(groupId),
      services: [statusService(model, contact, past)],
      contact,
      observeCall: (method) => metrics.observeCall(method),
      log,
      redactor,
      clock,
    });
    hasServed = true;
    abandoned.searchNow();
    return {
      engine,
      model,
      past,
      rpc,
      contact,
      watches: (): Record<string, WatchHealth> =>
        cluster ? { nodes: cluster.nodes.health, pods: workloads.health } : {},
      reconfigure,
      stop: () => rpc.stop().then(stop),
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** Throws if every group's state needs a person. While any group can work, the others only report theirs. */
async function waitForGroups(engine: Engine, clock: Clock): Promise<void> {
  const settled = (): number =>
    engine.views().filter(({ notLoaded, driver }) => notLoaded === undefined || driver.state === "failing").length;
  const groups = engine.views().length;
  const isDone = (): boolean => settled() + engine.unusableStates().length >= groups;
  await waitUntil(isDone, (listener) => engine.subscribe(listener), clock, LOAD_WAIT_MS);
  const unusable = engine.unusableStates();
  if (groups > 0 && unusable.length === groups) throw new Error(unusable.map(({ message }) => message).join("\n"));
}

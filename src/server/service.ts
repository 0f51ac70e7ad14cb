import { type ClusterConnection } from "../cluster/api/client.js";
import { connectCluster } from "../cluster/api/connect-cluster.js";
import { formatAddress } from "../support/format-address.js";
import { changedKeys } from "../config/changed-keys.js";
import type { Config } from "../config/types.js";
import { followCertificates, type Certificates } from "../rpc/transport/follow-certificates.js";
import type { History } from "../status/history/history.js";
import { startHttpServer } from "../status/http/http-server.js";
import { Metrics } from "../status/metrics/metrics.js";
import { ConfigOutcome } from "../status/resources/config-outcome.js";
import { systemClock as clock } from "../support/clock.js";
import { withDeadline } from "../support/deadline.js";
import { formatDuration } from "../support/duration.js";
import { createLogger, type Logger } from "../support/log.js";
import { Redactor } from "../support/redactor.js";
import { SerialQueue } from "../support/serial-queue.js";
import { messageOf, plainText } from "../support/text.js";
import type { Workloads } from "../workloads/types.js";
import { checkReloadable } from "./check-reloadable.js";
import { campaign, takeCharge, type Role } from "./roles.js";
import { openStorage, type Storage } from "./storage.js";
import type { ActiveReplica } from "./active-replica.js";

// Every NodeGroup repeats it. The log has the whole.
const LONGEST_REFUSAL = 2000;

// A driver's schema or a file on a dead mount may never answer, and later reloads wait for this one.
const READ_LIMIT_MS = 60_000;
const READ_HANGS = `reading it did not finish within ${formatDuration(READ_LIMIT_MS)}`;

export interface ServiceOptions {
  readonly advertiseHost?: string;
  /** Whether to log an uncaught error and go on. That is not a library's to decide. */
  readonly survivesStrayErrors?: boolean;
  readonly workloads?: Workloads;
}

export interface Service {
  readonly log: Logger;
  readonly httpPort: number;
  /** Resolves if the service can no longer do its work, and should be stopped. */
  readonly failure: Promise<unknown>;
  config(): Config;
  /** Undefined while this replica stands by. */
  active(): ActiveReplica | undefined;
  /** Takes up the new configuration whole, or logs why not and keeps the old one. */
  reload(read: () => Promise<Config>): Promise<void>;
  stop(): Promise<void>;
}

/** Wires all the parts together. It rejects, with nothing left running, if one of them cannot start. */
export async function startService(initial: Config, options: ServiceOptions = {}): Promise<Service> {
  let config = initial;
  let role: Role | undefined;
  // These outlast a spell as leader. A standby learns at its start, not at a takeover, that its certificates are no good, and a
  // replica that regains the lead still has the last good ones, and its drivers' files.
  let certificates: Certificates | undefined;
  let client: ClusterConnection | undefined;
  let storage: Storage | undefined;
  let http: Awaited<ReturnType<typeof startHttpServer>> | undefined;
  const redactor = new Redactor();
  const log = createLogger(config.logLevel, redactor);
  const configOutcome = new ConfigOutcome(clock, log);
  const takeUp = (next: Config): void => {
    // Secrets that have been replaced stay hidden too: a call in flight may still quote one.
    for (const secret of next.secrets) redactor.add(secret);
    config = next;
    log.level = next.logLevel;
    configOutcome.taken(next.configVersion);
    for (const warning of next.warnings) log.warn(warning);
  };
  takeUp(initial);
  // A driver runs in this process, and a stray throw in one of its timers must not take the other groups down.
  // The engine is safe to go on with: its record changes only by a save that succeeded.
  if (options.survivesStrayErrors) {
    process.on("uncaughtException", (error: unknown) => {
      log.error({ error: messageOf(error), stack: (error as Error | undefined)?.stack }, "uncaught error");
    });
  }

  const active = (): ActiveReplica | undefined => role?.active();
  const model = (): ActiveReplica["model"] | undefined => active()?.model;
  const history = (): History | undefined => active()?.past.history;
  const isConfigured = (groupId: string): boolean => config.groups.some(({ id }) => id === groupId);
  const metrics = new Metrics({
    model,
    past: () => active()?.past,
    watches: () => active()?.watches() ?? {},
    certificateExpiry: () => certificates?.expiresAt(),
    refreshAge: () => active()?.contact.silentSeconds,
    isLeader: () => active() !== undefined,
    clock,
  });
  const ready = (): true | string => {
    const views = active()?.engine.views();
    if (!views) return role ? (role.obstacle() ?? true) : "starting";
    return views.some(({ notLoaded }) => notLoaded === undefined) || "no group has loaded";
  };

  let stopped: Promise<void> | undefined;
  const stop = async (): Promise<void> => {
    await role?.stop();
    await storage?.close();
    await http?.stop();
    client?.close();
    certificates?.stop();
  };

  let failed: (error: unknown) => void = () => undefined;
  const failure = new Promise<unknown>((resolve) => (failed = resolve));
  const began = ({ rpc }: ActiveReplica): void => {
    const address = formatAddress({ ...config.server.address, port: rpc.port });
    const httpAddress = formatAddress({ ...config.http.address, port: http?.port ?? 0 });
    log.info({ address, httpAddress, tls: config.server.tls !== undefined }, "serving");
  };
  try {
    const { server, kubernetes } = config;
    certificates = server.tls && (await followCertificates(server.tls, clock, log));
    client = kubernetes && (await connectCluster(kubernetes));
    storage = await openStorage(config, client, { isConfigured, log });
    http = await startHttpServer({ config: () => config.http, model, history, isConfigured, ready, metrics, log });
    const parts = { client, storage, certificates, clock, log, redactor, metrics, configOutcome };
    const shared = { ...options, ...parts, config: () => config, began, failed };
    role =
      client && kubernetes?.leaderElection
        ? campaign({ ...shared, client, namespace: kubernetes.namespace })
        : await takeCharge(shared);
  } catch (error) {
    await stop();
    throw error;
  }

  const reloads = new SerialQueue();
  async function reload(read: () => Promise<Config>): Promise<void> {
    try {
      const next = await withDeadline(clock, READ_LIMIT_MS, read, { message: READ_HANGS });
      if (stopped) return;
      checkReloadable(config, next, (groupId) => Boolean(active()?.engine.view(groupId)?.members.length));
      const changes = changedKeys(config, next);
      takeUp(next);
      history()?.noteReload(changes);
      active()?.reconfigure();
      active()?.past.costs.repriced();
      metrics.observeReload(true);
      log.info("configuration reloaded");
    } catch (error) {
      metrics.observeReload(false);
      history()?.noteRefusedReload();
      configOutcome.refused(plainText(redactor.redact(messageOf(error)), LONGEST_REFUSAL));
      log.error({ error: messageOf(error) }, "the new configuration is refused, and the old one stays");
    }
  }

  return {
    log,
    httpPort: http.port,
    failure,
    config: () => config,
    active,
    reload: (read) => reloads.run(() => reload(read)),
    stop: () => (stopped ??= stop()),
  };
}

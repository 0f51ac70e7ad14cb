import { createServer, type Socket } from "node:net";
import {
  ServerCredentials,
  type ServerOptions,
  type ServiceDefinition,
  type UntypedServiceImplementation,
} from "@grpc/grpc-js";
import { HealthImplementation } from "grpc-health-check";
import type { ServerConfig } from "../config/types.js";
import type { GroupReader } from "../groups/types.js";
import type { Clock } from "../support/clock.js";
import type { AutoscalerContact } from "./autoscaler-contact.js";
import { waitAtMost } from "../support/deadline.js";
import type { Certificates } from "./transport/follow-certificates.js";
import { GuardedServices } from "./transport/guarded-services.js";
import { listen } from "./transport/listen.js";
import type { ReadSources } from "./provider/provider-reads.js";
import { addProviderService, PROVIDER_SERVICE, type CallObserver } from "./provider/provider-service.js";
import { loadReflection } from "./transport/reflection.js";
import { isReadOnly, RestrictedServer, type Call } from "./transport/restricted-server.js";
import { openTlsGate } from "./transport/tls-gate.js";

// Long enough for a save, and short enough for a standby to take over within five seconds.
const CLOSE_GRACE_MS = 3000;
// Finds a dead peer whose open stream keeps its connection from counting as idle.
const PING_INTERVAL_MS = 60_000;

export interface RpcServerOptions extends ReadSources {
  /** Served beside CloudProvider, health and reflection. */
  readonly services: readonly {
    readonly definition: ServiceDefinition;
    readonly implementation: UntypedServiceImplementation;
  }[];
  /** Those of `server.tls`, if it is set. */
  readonly certificates: Certificates | undefined;
  readonly clock: Clock;
  readonly observeCall?: CallObserver;
  readonly contact?: AutoscalerContact;
}

export interface RpcServer {
  readonly port: number;
  /** Frees the port and ends streams at once, and gives other calls in flight a few seconds to finish. */
  stop(): Promise<void>;
}

/** The address, the limits and whether there is TLS are read once. Everything else follows `config()`. */
export async function startRpcServer(options: RpcServerOptions): Promise<RpcServer> {
  const { config, certificates, groups, log, redactor, clock } = options;
  const settings = config().server;
  if (settings.tls && !certificates) throw new Error("server.tls is set, but its files have not been read");
  const server = new RestrictedServer(limitsOf(settings), () => config().server, log);
  const refreshed = (call: Call): void => {
    // A dashboard that polls must not hide that the autoscaler has gone quiet.
    if (!isReadOnly(call, config().server)) options.contact?.noteRefresh();
  };
  addProviderService(server, options, refreshed, options.observeCall);
  const services = new GuardedServices(server, log, redactor);
  for (const { definition, implementation } of options.services) services.addService(definition, implementation);
  const health = new HealthImplementation(Object.fromEntries(["", ...services.names].map((name) => [name, "SERVING"])));
  health.addToServer(services);
  (await loadReflection([PROVIDER_SERVICE, ...services.names])).addToServer(services);

  // The listener is ours and grpc-js is handed its connections, already decrypted and vetted.
  const injector = server.createConnectionInjector(ServerCredentials.createInsecure());
  let stopped: Promise<void> | undefined;
  const admit = (socket: Socket): void => {
    if (stopped) return void socket.destroy();
    dropIfLingering(socket, clock);
    injector.injectConnection(socket);
  };
  const gate = certificates && openTlsGate({ certificates, config: () => config().server, clock, log, admit });
  const listener = await listen(gate?.listener ?? createServer(admit), settings.address, log);
  const stopFollowing = gate?.follow();
  const unsubscribe = reportProviderHealth(health, groups);

  async function stop(): Promise<void> {
    stopFollowing?.();
    unsubscribe();
    for (const name of ["", PROVIDER_SERVICE, ...services.names]) health.setStatus(name, "NOT_SERVING");
    services.endStreams();
    const closed = listener.close();
    injector.destroy();
    if (!(await waitAtMost(clock, CLOSE_GRACE_MS, closed))) listener.dropConnections();
    await closed;
    server.forceShutdown();
  }

  return { port: listener.port, stop: () => (stopped ??= stop()) };
}

function limitsOf({ maxMessageBytes, maxStreams, idleTimeoutMs }: ServerConfig): ServerOptions {
  return {
    "grpc.enable_channelz": 0,
    "grpc.max_receive_message_length": maxMessageBytes,
    "grpc.max_concurrent_streams": maxStreams,
    "grpc.max_connection_idle_ms": idleTimeoutMs,
    "grpc.keepalive_time_ms": PING_INTERVAL_MS,
  };
}

// HTTP/2 closes its own half of an idle connection, and then waits for the peer with no limit.
function dropIfLingering(socket: Socket, clock: Clock): void {
  socket.once("finish", () => {
    if (socket.destroyed) return;
    socket.once(
      "close",
      clock.after(CLOSE_GRACE_MS, () => socket.destroy()),
    );
  });
}

/** CloudProvider is serving while it has a group to show. Returns a function that ends the reports. */
function reportProviderHealth(health: HealthImplementation, groups: GroupReader): () => void {
  let wasServing: boolean | undefined;
  const report = (): void => {
    const serving = groups.views().some((view) => view.notLoaded === undefined);
    if (serving !== wasServing) health.setStatus(PROVIDER_SERVICE, serving ? "SERVING" : "NOT_SERVING");
    wasServing = serving;
  };
  report();
  return groups.subscribe(report);
}

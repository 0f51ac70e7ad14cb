import { afterEach } from "@jest/globals";
import type { ChannelOptions } from "@grpc/grpc-js";
import type { Config, GroupConfig, ServerConfig } from "../../src/config/types.js";
import type { ChangeContext, Groups, GroupView, MemberView, NodeIdentity } from "../../src/groups/types.js";
import { followCertificates } from "../../src/rpc/transport/follow-certificates.js";
import { startRpcServer, type RpcServerOptions } from "../../src/rpc/server.js";
import type { DebugLines } from "../../src/status/debug-lines.js";
import { Redactor } from "../../src/support/redactor.js";
import { FakeClock } from "./fake-clock.js";
import { groupConfig } from "./group-config.js";
import { recordingLog } from "./log.js";
import { providerClient, type ClientTls } from "./provider-client.js";

const cleanups: (() => unknown)[] = [];

afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

export function memberView(name: string, overrides: Partial<MemberView> = {}): MemberView {
  const joined = { phase: "joined", instanceState: "running", nodeReady: true, outdated: false } as const;
  return { ...joined, name, instanceId: `lab://${name}`, requestedAt: 0, ...overrides };
}

export function groupView(group: Partial<GroupConfig> = {}, overrides: Partial<GroupView> = {}): GroupView {
  const config = groupConfig(group);
  const members = overrides.members ?? [];
  const sizes = { targetSize: members.length, minSize: config.minSize, maxSize: config.maxSize };
  return { config, kind: "machines", ...sizes, members, unmatched: [], driver: { state: "reachable" }, ...overrides };
}

/** Shows the views that it is given, and records changes without making them. */
class FakeGroups implements Groups {
  readonly changes: unknown[][] = [];
  readonly #listeners = new Set<(groupId: string) => void>();
  onChange: (context: ChangeContext) => Promise<void> = async () => {};
  refresh = () => {};

  constructor(private current: GroupView[]) {}

  show(...views: GroupView[]) {
    this.current = views;
    for (const listener of this.#listeners) for (const view of views) listener(view.config.id);
  }

  views = () => this.current;
  view = (groupId: string) => this.current.find((view) => view.config.id === groupId);
  groupOfNode = ({ providerId, name }: NodeIdentity) =>
    this.current.find((view) => view.members.some((m) => m.instanceId === providerId || m.nodeName === name));
  increaseSize = this.#recorder("increaseSize");
  decreaseTargetSize = this.#recorder("decreaseTargetSize");
  deleteNodes = this.#recorder("deleteNodes");

  subscribe(listener: (groupId: string) => void) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  #recorder(change: string) {
    return (groupId: string, argument: unknown, context: ChangeContext) => {
      this.changes.push([change, groupId, argument]);
      return this.onChange(context);
    };
  }
}

/** The real RPC server over a fake engine, on a clock that moves by hand. It is stopped after the test. */
export async function serveViews(
  views: GroupView[] = [groupView()],
  { server: settings, ...options }: Partial<RpcServerOptions> & { server?: Partial<ServerConfig> } = {},
) {
  const serverConfig = {
    address: { host: "127.0.0.1", port: 0 },
    allowedClients: [] as readonly string[],
    readOnlyClients: [] as readonly string[],
    maxMessageBytes: 2 ** 24,
    maxStreams: 100,
    idleTimeoutMs: 600_000,
    ...settings,
  };
  const pricing = { cpuPerHour: 1, memoryGiBPerHour: 0.5, gpuPerHour: 100 };
  const config = { server: serverConfig, gpuLabel: "example.com/gpu", pricing } as Config;
  const groups = new FakeGroups(views);
  const redactor = new Redactor();
  const { log, lines } = recordingLog(redactor);
  const clock = new FakeClock(Date.now());
  const debug: { lines: DebugLines } = { lines: { full: "the whole line", brief: "in brief" } };
  const certificates = serverConfig.tls && (await followCertificates(serverConfig.tls, clock, log));
  const server = await startRpcServer({
    config: () => config,
    certificates,
    groups,
    isInCharge: () => true,
    debugLines: () => debug.lines,
    services: [],
    log,
    redactor,
    clock,
    ...options,
  });
  cleanups.push(() => Promise.all([certificates?.stop(), server.stop(), clock.advance(10_000)]));
  const address = `127.0.0.1:${server.port}`;
  const connect = (tls?: ClientTls, channelOptions?: ChannelOptions) => {
    const client = providerClient(address, tls, channelOptions);
    cleanups.push(client.close);
    return client;
  };
  return {
    server,
    address,
    connect,
    client: connect(),
    serverConfig,
    certificates,
    groups,
    redactor,
    log,
    lines,
    clock,
    debug,
  };
}

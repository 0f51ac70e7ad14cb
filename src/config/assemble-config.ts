import { addressPoolOf } from "./addresses/address-pool.js";
import { nodeTemplateOf } from "./node-template.js";
import type { LoadedDriver } from "./read-drivers.js";
import type { GroupMachine } from "./read-machines.js";
import { legacyRevisionOf, revisionOf } from "./revision.js";
import type { GroupSettings, Settings } from "./schema/settings-schema.js";
import { spanOf } from "./span.js";
import type { AutoscalingOverrides, Config, GroupConfig } from "./types.js";
import type { DriverConfig } from "../drivers/runtime/driver-config.js";
import { compileUserData } from "./user-data.js";

type Lifecycle = Pick<GroupConfig, "revisionLabel" | "replace" | "repair" | "schedules" | "wakeForPinnedPods">;

/** Puts the parts of a configuration together, once none of them has a problem. */
export function assembleConfig(
  settings: Settings,
  drivers: ReadonlyMap<string, LoadedDriver>,
  machines: readonly GroupMachine[],
): Omit<Config, "written" | "secrets" | "files" | "warnings"> {
  const { clusterName, logLevel, server, http, kubernetes, state, gpuLabel, pricing } = settings;
  return {
    clusterName,
    configVersion: settings.configVersion,
    logLevel,
    server: {
      address: server.address,
      tls: server.tls,
      allowedClients: server.allowedClients,
      readOnlyClients: server.readOnlyClients,
      maxMessageBytes: server.maxMessageSize,
      maxStreams: server.maxStreams,
      shortOptionsReply: server.shortOptionsReply,
      idleTimeoutMs: server.idleTimeout,
    },
    http,
    kubernetes: kubernetes && {
      connection: kubernetes.kubeconfig ? { kind: "kubeconfig", path: kubernetes.kubeconfig } : { kind: "inCluster" },
      namespace: kubernetes.namespace,
      watchPods: kubernetes.watchPods,
      statusResources: kubernetes.statusResources,
      leaderElection: kubernetes.leaderElection,
    },
    state: state.configMaps ? { kind: "configMaps" } : { kind: "directory", directory: state.directory },
    gpuLabel,
    pricing,
    drivers: Object.entries(settings.drivers).map(([name, driver]) =>
      driverOf(name, driver, present(drivers.get(name))),
    ),
    groups: settings.groups.map((group, index) =>
      groupOf(settings, group, present(machines[index]), present(drivers.get(group.driver))),
    ),
  };
}

function present<T>(part: T | undefined): T {
  if (part === undefined) throw new Error("a part of the configuration was not read, and no problem was reported");
  return part;
}

function driverOf(name: string, driver: Settings["drivers"][string], loaded: LoadedDriver): DriverConfig {
  return {
    name,
    use: typeof driver.use === "string" ? driver.use : "embedded",
    ...loaded,
    pollIntervalMs: driver.pollInterval,
    timeoutMs: driver.timeout,
    concurrency: driver.concurrency,
    requestsPerSecond: driver.requestsPerSecond,
    listLagMs: driver.listLag ?? loaded.definition.defaultListLagMs ?? 0,
  };
}

function groupOf(
  { clusterName, gpuLabel }: Settings,
  group: GroupSettings,
  { machine, userData, recipe }: GroupMachine,
  { definition }: LoadedDriver,
): GroupConfig {
  const template = nodeTemplateOf(group.template, gpuLabel);
  return {
    id: group.id,
    driver: group.driver,
    minSize: group.minSize,
    maxSize: group.maxSize,
    machine,
    template,
    pricePerHour: group.pricePerHour,
    userData: userData === undefined ? undefined : compileUserData(userData, clusterName, group.id, template),
    joinToken: { groups: group.joinToken.groups, ttlMs: group.joinToken.ttl },
    revision: revisionOf(recipe, group.template),
    legacyRevision: legacyRevisionOf(recipe),
    ...lifecycleOf(group),
    addresses: group.addresses && addressPoolOf(group.addresses),
    paused: group.paused,
    autoscaling: overridesOf(group.autoscaling),
    provisionTimeoutMs: group.provisionTimeout,
    vanishGraceMs: group.vanishGrace,
    tombstoneTtlMs: group.tombstoneTtl,
    hostCooldownMs: group.hostCooldown,
    deleteNodes: group.deleteNodes ?? definition.kind !== "pool",
  };
}

function lifecycleOf({ revision, replace, repair, schedules, wakeForPinnedPods }: GroupSettings): Lifecycle {
  return {
    revisionLabel: revision,
    replace: {
      outdated: replace.outdated,
      maxAgeMs: replace.maxAge,
      maxSurge: replace.maxSurge,
      maxUnavailable: replace.maxUnavailable,
      soakMs: replace.soak,
      drainTimeoutMs: replace.drainTimeout,
      windows: replace.windows.map(spanOf),
    },
    repair: repair && {
      afterMs: repair.after,
      conditions: repair.conditions.map(({ type, status, after = repair.after }) => ({ type, status, afterMs: after })),
      restart: repair.restart,
      maxUnhealthy: repair.maxUnhealthy,
    },
    schedules: schedules.map((schedule) => ({ ...spanOf(schedule), minSize: schedule.minSize })),
    wakeForPinnedPods,
  };
}

function overridesOf(given: GroupSettings["autoscaling"]): AutoscalingOverrides | undefined {
  const overrides = withoutUndefined({
    scaleDownUtilizationThreshold: given.scaleDownUtilizationThreshold,
    scaleDownGpuUtilizationThreshold: given.scaleDownGpuUtilizationThreshold,
    scaleDownUnneededTimeMs: given.scaleDownUnneededTime,
    scaleDownUnreadyTimeMs: given.scaleDownUnreadyTime,
    maxNodeProvisionTimeMs: given.maxNodeProvisionTime,
    ignoreDaemonSetsUtilization: given.ignoreDaemonSetsUtilization,
  });
  return Object.keys(overrides).length > 0 ? overrides : undefined;
}

function withoutUndefined<T extends object>(value: T): T {
  return Object.fromEntries(Object.entries(value).filter(([, item]) => item !== undefined)) as T;
}

import type { ConnectionConfig } from "../cluster/api/kubeconfig.js";
import type { JoinTokenConfig } from "../cluster/types.js";
import type { StaticAddress } from "../drivers/contract.js";
import type { DriverConfig } from "../drivers/runtime/driver-config.js";
import type { NodeTemplate } from "../drivers/runtime/driver-group.js";
import type { LogLevel } from "../support/log.js";

/** A validated configuration: defaults filled in, paths absolute, secrets read, drivers loaded. */
export interface Config {
  readonly clusterName: string;
  readonly configVersion?: string;
  readonly logLevel: LogLevel;
  readonly server: ServerConfig;
  readonly http: HttpConfig;
  readonly kubernetes?: KubernetesConfig;
  readonly state: StateConfig;
  /** The label that marks a Node with GPUs. Its values in the templates are the GPU types. */
  readonly gpuLabel: string;
  readonly pricing: PricingConfig;
  readonly drivers: readonly DriverConfig[];
  readonly groups: readonly GroupConfig[];
  /**
   * The settings as they were written, with a `Referenced` for each file or variable, to tell which keys a reload
   * changed. It may hold secrets.
   */
  readonly written: object;
  /** Every secret value in the above, for the redactor. */
  readonly secrets: readonly string[];
  /** The configuration file and the secret and user data files that it names. A change to one is a reason to reload. */
  readonly files: readonly string[];
  /** What is valid, but probably not what was meant. */
  readonly warnings: readonly string[];
}

export interface ListenAddress {
  /** Without brackets. */
  readonly host: string;
  /** 0 picks a free one. */
  readonly port: number;
}

export interface TlsConfig {
  readonly cert: string;
  readonly key: string;
  readonly clientCa: string;
}

export interface ServerConfig {
  readonly address: ListenAddress;
  readonly tls?: TlsConfig;
  /** Common names or subject alternative names. Empty admits every certificate from `clientCa`. */
  readonly allowedClients: readonly string[];
  /** Admitted too, but only to the reading calls. It outranks `allowedClients`. */
  readonly readOnlyClients: readonly string[];
  readonly maxMessageBytes: number;
  readonly maxStreams: number;
  readonly shortOptionsReply: boolean;
  readonly idleTimeoutMs: number;
}

export interface HttpConfig {
  readonly address: ListenAddress;
  /** Whether the page and /api/status are served. They show messages from pods. */
  readonly status: boolean;
}

export interface KubernetesConfig {
  readonly connection: ConnectionConfig;
  readonly namespace: string;
  readonly watchPods: boolean;
  readonly statusResources: boolean;
  readonly leaderElection: boolean;
}

type StateConfig = { readonly kind: "directory"; readonly directory: string } | { readonly kind: "configMaps" };

/** Hourly rates that price pods, and the nodes of groups with no `pricePerHour`. */
export interface PricingConfig {
  readonly cpuPerHour: number;
  readonly memoryGiBPerHour: number;
  readonly gpuPerHour: number;
}

export interface UserData {
  /** Whether the template needs a bootstrap token. */
  readonly usesJoinToken: boolean;
  render(machine: { readonly name: string; readonly joinToken?: string; readonly address?: StaticAddress }): string;
}

export interface AutoscalingOverrides {
  readonly scaleDownUtilizationThreshold?: number;
  readonly scaleDownGpuUtilizationThreshold?: number;
  readonly scaleDownUnneededTimeMs?: number;
  readonly scaleDownUnreadyTimeMs?: number;
  readonly maxNodeProvisionTimeMs?: number;
  readonly ignoreDaemonSetsUtilization?: boolean;
}

export type CountOrPercent = { readonly count: number } | { readonly percent: number };

/** A stretch of time that recurs. Both functions take and give wall time, and are cheap to call on every pass. */
export interface Span {
  includes(time: number): boolean;
  /** A later time, no later than the next at which `includes` changes. Undefined if it never does. */
  nextChange(time: number): number | undefined;
}

export interface ReplaceConfig {
  readonly outdated: boolean;
  readonly maxAgeMs?: number;
  readonly maxSurge: CountOrPercent;
  readonly maxUnavailable: CountOrPercent;
  readonly soakMs: number;
  readonly drainTimeoutMs?: number;
  /** Empty means always. */
  readonly windows: readonly Span[];
}

export interface RepairConfig {
  readonly afterMs: number;
  readonly conditions: readonly { readonly type: string; readonly status: string; readonly afterMs: number }[];
  readonly restart: boolean;
  readonly maxUnhealthy: CountOrPercent;
}

/** The addresses that a group may give out. Each `ip` is in its canonical form. */
export interface AddressPool extends Omit<StaticAddress, "ip"> {
  /** How many there are, or `Number.MAX_SAFE_INTEGER` if that is less. */
  readonly size: number;
  /** All of them in order, worked out as they are asked for. */
  all(): Iterable<string>;
  /** The canonical form of the address if it is one of them. Any text may be given. */
  find(ip: string): string | undefined;
}

export interface GroupConfig {
  readonly id: string;
  readonly driver: string;
  readonly minSize: number;
  readonly maxSize: number;
  /** After the driver's `machineSchema`. */
  readonly machine: unknown;
  readonly template: NodeTemplate;
  readonly pricePerHour?: number;
  readonly userData?: UserData;
  readonly joinToken: JoinTokenConfig;
  /** `v2-` and a short hash of `machine`, `userData` and the template. Members made under another are outdated. */
  readonly revision: string;
  /** The hash that state of format 1 holds, which leaves out the template. */
  readonly legacyRevision: string;
  /** The user's own `revision`. When set, it alone decides which members are outdated. */
  readonly revisionLabel?: string;
  readonly replace: ReplaceConfig;
  readonly repair?: RepairConfig;
  readonly schedules: readonly (Span & { readonly minSize: number })[];
  readonly addresses?: AddressPool;
  readonly wakeForPinnedPods: boolean;
  readonly paused: boolean;
  /** Absent when nothing is overridden. */
  readonly autoscaling?: AutoscalingOverrides;
  readonly provisionTimeoutMs: number;
  /** How long a machine must be missing from listings to count as vanished. */
  readonly vanishGraceMs: number;
  /** How long a removed member is remembered, to catch a create that lands late. */
  readonly tombstoneTtlMs: number;
  /** How long a pool host that failed to come up is passed over. */
  readonly hostCooldownMs: number;
  /** Whether a Node is deleted once its machine is gone. */
  readonly deleteNodes: boolean;
}

import type { ConnectionConfig } from "../cluster/api/kubeconfig.js";
import type { JoinTokenConfig } from "../cluster/types.js";
import type { DriverConfig } from "../drivers/runtime/driver-config.js";
import type { NodeTemplate } from "../drivers/runtime/driver-group.js";
import type { LogLevel } from "../support/log.js";

/** A validated configuration: defaults filled in, paths absolute, secrets read, drivers loaded. */
export interface Config {
  readonly clusterName: string;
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
  readonly maxMessageBytes: number;
  readonly maxStreams: number;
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

export type StateConfig = { readonly kind: "directory"; readonly directory: string } | { readonly kind: "configMaps" };

/** Hourly rates that price pods, and the nodes of groups with no `pricePerHour`. */
export interface PricingConfig {
  readonly cpuPerHour: number;
  readonly memoryGiBPerHour: number;
  readonly gpuPerHour: number;
}

export interface UserData {
  /** Whether the template needs a bootstrap token. */
  readonly usesJoinToken: boolean;
  render(machine: { readonly name: string; readonly joinToken?: string }): string;
}

export interface AutoscalingOverrides {
  readonly scaleDownUtilizationThreshold?: number;
  readonly scaleDownGpuUtilizationThreshold?: number;
  readonly scaleDownUnneededTimeMs?: number;
  readonly scaleDownUnreadyTimeMs?: number;
  readonly maxNodeProvisionTimeMs?: number;
  readonly ignoreDaemonSetsUtilization?: boolean;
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
  /** A short hash of `machine` and `userData`. Members made under another are outdated. */
  readonly revision: string;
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

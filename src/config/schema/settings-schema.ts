import { z } from "zod";
import { configPath } from "../../drivers/kit/config-path.js";
import { duration } from "../../drivers/kit/duration-schema.js";
import { BUILT_IN_DRIVERS } from "../../drivers/runtime/load-driver.js";
import { LOG_LEVELS } from "../../support/log.js";
import { lifecycleFields } from "./lifecycle-schema.js";
import { addressesSchema } from "../addresses/addresses-schema.js";
import { listenAddress } from "./listen-address.js";
import { fraction, positiveDuration, size, timerDuration } from "./number-schemas.js";
import { quantity } from "./quantity-schema.js";
import { isReference, type SecretReference } from "../source/secrets.js";
import { labelKey, templateSchema } from "./template-schema.js";
import type { ValidParts } from "./valid-parts.js";

const driverValues = z.record(z.string(), z.unknown()).prefault({});

function dnsLabel(maxLength: number): z.ZodString {
  return z
    .string()
    .max(maxLength, `must be at most ${maxLength} characters long`)
    .regex(
      /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/,
      "must be a DNS label: lower-case letters, digits and '-', starting and ending with a letter or digit",
    );
}

const server = z.strictObject({
  address: listenAddress.prefault("127.0.0.1:8086").describe("Where gRPC is served, as host:port."),
  tls: z
    .strictObject({
      cert: configPath().describe("The file with the server's certificate chain, in PEM."),
      key: configPath().describe("The file with the server's private key, in PEM."),
      clientCa: configPath().describe("The file with the authorities that sign client certificates, in PEM."),
    })
    .optional()
    .describe("Mutual TLS. It takes all three files."),
  insecure: z.boolean().default(false).describe("Must be true for plaintext on anything but loopback."),
  allowedClients: z
    .array(z.string().min(1))
    .prefault([])
    .describe("Common or alternative names of the clients to admit. Empty admits all that clientCa signed."),
  readOnlyClients: z
    .array(z.string().min(1))
    .prefault([])
    .describe("Names of the clients that may read, and change nothing. They need not be in allowedClients."),
  maxMessageSize: quantity("bytes")
    .refine((bytes) => bytes >= 1024 && bytes <= 2 ** 30, "must be from 1Ki to 1Gi")
    .prefault("16Mi")
    .describe("The largest gRPC message."),
  maxStreams: size.min(1).default(1000).describe("Calls at once on one connection."),
  shortOptionsReply: z
    .boolean()
    .default(false)
    .describe("For large clusters: answer NodeGroupGetOptions with UNIMPLEMENTED where that means no overrides."),
  idleTimeout: timerDuration.prefault("30m").describe("A connection with no calls is closed after this long."),
});

const http = z.strictObject({
  address: listenAddress.prefault("127.0.0.1:8087").describe("Where health, metrics and status are served."),
  status: z.boolean().default(true).describe("Whether the page and /api/status are served. They show pod messages."),
});

const kubernetes = z.strictObject({
  kubeconfig: configPath().optional().describe("The kubeconfig file to connect with."),
  inCluster: z.boolean().default(false).describe("Connect as the pod's ServiceAccount."),
  namespace: dnsLabel(63).default("kube-system").describe("Where state, the Lease and status resources live."),
  watchPods: z.boolean().default(true).describe("Whether to watch pods, to report on the workloads of each group."),
  statusResources: z.boolean().default(false).describe("Whether to publish NodeGroup and GroupMember resources."),
  leaderElection: z.boolean().default(false).describe("Whether replicas elect a leader. Needs state.configMaps."),
});

const state = z.strictObject({
  directory: configPath().prefault("./state").describe("The directory that holds the state."),
  configMaps: z.boolean().default(false).describe("Keep the state in ConfigMaps instead. Needs kubernetes."),
});

const pricing = z.strictObject({
  cpuPerHour: z.number().positive().default(0.03).describe("The price of one core for an hour."),
  memoryGiBPerHour: z.number().positive().default(0.004).describe("The price of 1Gi of memory for an hour."),
  gpuPerHour: z.number().positive().default(0.7).describe("The price of one GPU for an hour."),
});

const driver = z.strictObject({
  use: z
    .union(
      [z.string().trim().min(1), z.custom<object>((use) => typeof use === "object" && use !== null)],
      "must be text",
    )
    .meta({ anyOf: [{ enum: BUILT_IN_DRIVERS }, { type: "string", pattern: "^npm:|[./]" }] })
    .describe("A built-in driver's name, the path of a module, or npm:PACKAGE."),
  options: driverValues.describe("The driver's own settings. A secret is { env: NAME } or { file: PATH }."),
  pollInterval: timerDuration.prefault("30s").describe("The time between listings while nothing changes."),
  timeout: timerDuration.prefault("5m").describe("The longest that one call may take."),
  concurrency: size.min(1).default(10).describe("Calls at once, over all of the driver's groups."),
  requestsPerSecond: z.number().positive().optional().describe("A limit on the rate of calls."),
  listLag: duration()
    .optional()
    .describe("How long a new machine may be missing from listings. Default: the driver's own, or 0s."),
});

const autoscaling = z.strictObject({
  scaleDownUtilizationThreshold: fraction.optional().describe("A Node that is used less than this may be removed."),
  scaleDownGpuUtilizationThreshold: fraction.optional().describe("The same for a Node with GPUs."),
  scaleDownUnneededTime: duration().optional().describe("How long a Node must be unneeded before it is removed."),
  scaleDownUnreadyTime: positiveDuration.optional().describe("The same for a Node that is not Ready."),
  maxNodeProvisionTime: positiveDuration.optional().describe("How long the autoscaler waits for a new Node."),
  ignoreDaemonSetsUtilization: z.boolean().optional().describe("Leave DaemonSet pods out of a Node's utilization."),
  zeroOrMaxNodeScaling: z
    .never(
      "is not supported: over this protocol such a group never scales down, and one failed machine deletes all of it",
    )
    .optional()
    .describe("Not supported, because it does not work over the externalgrpc protocol."),
});

const joinToken = z.strictObject({
  groups: z
    .array(
      z
        .string()
        .regex(
          /^system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]$/,
          "must be system:bootstrappers: followed by lower-case letters, digits, ':' or '-'",
        ),
    )
    .prefault(["system:bootstrappers:kubeadm:default-node-token"])
    .describe("The extra groups that the token authenticates as."),
  ttl: positiveDuration.prefault("30m").describe("How long the token is valid."),
});

// One issue for the whole value: a script that lacks its `|` parses as a map, whose keys must not be quoted.
const userData = z
  .custom<string | SecretReference | null>(
    (value) => value === null || typeof value === "string" || isReference(value),
    "must be text, { file: PATH } or { env: NAME }; start several lines of text with userData: |",
  )
  .meta({
    anyOf: [
      { type: "string" },
      ...["file", "env"].map((key) => ({
        type: "object",
        properties: { [key]: { type: "string" } },
        required: [key],
        additionalProperties: false,
      })),
    ],
  })
  .optional();

const group = z.strictObject({
  id: dnsLabel(30).describe("The group's name, as the autoscaler sees it."),
  driver: z.string().describe("The name of an entry in drivers."),
  minSize: size.default(0).describe("The group is held at this size or more."),
  maxSize: size.describe("The group never grows past this size."),
  machine: driverValues.describe("The driver's description of a machine. A secret is { env: NAME } or { file: PATH }."),
  template: templateSchema.describe("What a Node of this group looks like, so that it can be scaled from zero."),
  pricePerHour: z.number().min(0).optional().describe("The price of one Node. By default it follows from pricing."),
  userData: userData.describe("A template for each new machine, with variables such as {{ kubellows.name }}. Secret."),
  joinToken: joinToken.prefault({}).describe("The bootstrap token behind {{ kubellows.joinToken }}."),
  ...lifecycleFields,
  addresses: addressesSchema.optional().describe("Static IP addresses, one for each machine."),
  paused: z.boolean().default(false).describe("Refuse changes, and make no driver call but list."),
  autoscaling: autoscaling.prefault({}).describe("Overrides of the autoscaler's flags for this group."),
  provisionTimeout: positiveDuration.prefault("14m").describe("A machine that has not come up by then has failed."),
  vanishGrace: positiveDuration.prefault("2m").describe("How long a machine must be unlisted to count as vanished."),
  tombstoneTtl: positiveDuration.prefault("1h").describe("How long to watch for a create that lands after a delete."),
  hostCooldown: duration().prefault("30m").describe("How long a pool host that failed to come up is passed over."),
  deleteNodes: z.boolean().optional().describe("Delete a Node once its machine is gone. Default: true, but for pools."),
});

/** The configuration as it is written. Rules that span several keys are checked apart from it. */
export const settingsSchema = z.strictObject({
  clusterName: dnsLabel(20).describe("The owner mark on every machine and resource."),
  configVersion: z
    .string()
    .max(200, "must be at most 200 characters long")
    .optional()
    .describe("A name for this version of the configuration. NodeGroup resources show it once it has been taken."),
  logLevel: z.enum(LOG_LEVELS).default("info").describe("The least severe level that is logged."),
  server: server.prefault({}).describe("The gRPC server that the autoscaler calls."),
  http: http.prefault({}).describe("The HTTP server."),
  kubernetes: kubernetes.optional().describe("The link to the cluster. Without it there are no cluster features."),
  state: state.prefault({}).describe("Where each group's members are recorded."),
  gpuLabel: labelKey.default("kubellows.dev/gpu").describe("The label that marks a Node with GPUs, and their type."),
  pricing: pricing.prefault({}).describe("Hourly rates for pods, and for groups that have no pricePerHour."),
  drivers: z.record(z.string(), driver).describe("The drivers, by a name of your choice."),
  groups: z.array(group).describe("The node groups."),
});

export type Settings = z.output<typeof settingsSchema>;
export type GroupSettings = z.output<typeof group>;
export type PartialSettings = ValidParts<Settings>;

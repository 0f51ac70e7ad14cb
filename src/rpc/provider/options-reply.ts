import type { AutoscalingOverrides, GroupConfig } from "../../config/types.js";
import { NodeGroupAutoscalingOptions, NodeGroupAutoscalingOptionsRequest } from "../../generated/externalgrpc.js";
import type { Duration } from "../../generated/google/protobuf/duration.js";
import type { Duration as KubernetesDuration } from "../../generated/kubernetes.js";
import type { Logger } from "../../support/log.js";
import { decode, EMPTY_MESSAGE, encode, nest, readFieldsAbove } from "../wire.js";

const DEFAULTS_FIELD = 2;
const OPTIONS_FIELD = 1;
/** Of NodeGroupAutoscalingOptions. Every number up to it is in use. */
export const LAST_KNOWN_OPTION = 10;
const NANOS_PER_SECOND = 1_000_000_000n;

// The autoscaler's own defaults stand in for what a request leaves out, since a zero would have nodes deleted at once.
const STOCK = { threshold: 0.5, unneededMs: 10 * 60_000, unreadyMs: 20 * 60_000, provisionMs: 15 * 60_000 };

/** Answers NodeGroupGetOptions. Undefined stands for UNIMPLEMENTED, which the autoscaler reads as "use the defaults". */
export function optionsEncoder(
  log: Logger,
): (group: GroupConfig, request: Buffer, mayBeShort: boolean) => Buffer | undefined {
  // An autoscaler's defaults never change, so one request a group is all there is to remember.
  const replies = new WeakMap<GroupConfig, { request: Buffer; bytes: Buffer | undefined; warned: boolean }>();
  return (group, request, mayBeShort) => {
    const { autoscaling } = group;
    if (!autoscaling && !mayBeShort) return EMPTY_MESSAGE;
    const last = replies.get(group);
    if (last?.request.equals(request)) return last.bytes;
    const { defaults } = decode(NodeGroupAutoscalingOptionsRequest, request);
    const hazard = !autoscaling || last?.warned ? undefined : optionsHazard(defaults);
    if (hazard) log.warn({ group: group.id }, `this group has autoscaling overrides, and ${hazard}`);
    const bytes = autoscaling ? optionsReply(request, defaults, autoscaling) : noOptions(defaults);
    replies.set(group, { request, bytes, warned: last?.warned === true || hazard !== undefined });
    return bytes;
  };
}

/** Up to 1.29.2 UNIMPLEMENTED is an error. The first later release that a request gives away is 1.34.2. */
function noOptions(defaults: NodeGroupAutoscalingOptions | undefined): Buffer | undefined {
  return defaults?.scaleDownUnneededDuration ? undefined : EMPTY_MESSAGE;
}

/** The autoscaler merges nothing, so a setting that a later release adds goes back as it came, or it would be zero. */
function optionsReply(
  request: Buffer,
  defaults: NodeGroupAutoscalingOptions | undefined,
  overrides: AutoscalingOverrides,
): Buffer {
  const unknown = readFieldsAbove(request, DEFAULTS_FIELD, LAST_KNOWN_OPTION);
  return nest(OPTIONS_FIELD, Buffer.concat([knownOptions(defaults, overrides), unknown]));
}

/** All of them, in both forms of duration. */
function knownOptions(defaults: NodeGroupAutoscalingOptions | undefined, overrides: AutoscalingOverrides): Buffer {
  const unneeded =
    nanosOfMs(overrides.scaleDownUnneededTimeMs) ??
    nanosOf(defaults?.scaleDownUnneededDuration, defaults?.scaleDownUnneededTime, STOCK.unneededMs);
  const unready =
    nanosOfMs(overrides.scaleDownUnreadyTimeMs) ??
    nanosOf(defaults?.scaleDownUnreadyDuration, defaults?.scaleDownUnreadyTime, STOCK.unreadyMs);
  const provision =
    nanosOfMs(overrides.maxNodeProvisionTimeMs) ??
    nanosOf(defaults?.MaxNodeProvisionDuration, defaults?.MaxNodeProvisionTime, STOCK.provisionMs);
  return encode(NodeGroupAutoscalingOptions, {
    scaleDownUtilizationThreshold:
      overrides.scaleDownUtilizationThreshold ?? defaults?.scaleDownUtilizationThreshold ?? STOCK.threshold,
    scaleDownGpuUtilizationThreshold:
      overrides.scaleDownGpuUtilizationThreshold ?? defaults?.scaleDownGpuUtilizationThreshold ?? STOCK.threshold,
    zeroOrMaxNodeScaling: defaults?.zeroOrMaxNodeScaling ?? false,
    ignoreDaemonSetsUtilization:
      overrides.ignoreDaemonSetsUtilization ?? defaults?.ignoreDaemonSetsUtilization ?? false,
    scaleDownUnneededTime: { duration: String(unneeded) },
    scaleDownUnreadyTime: { duration: String(unready) },
    MaxNodeProvisionTime: { duration: String(provision) },
    scaleDownUnneededDuration: durationOf(unneeded),
    scaleDownUnreadyDuration: durationOf(unready),
    MaxNodeProvisionDuration: durationOf(provision),
  });
}

/** What the autoscaler that sent these defaults loses by being given options at all. Its fields betray its version. */
function optionsHazard(defaults: NodeGroupAutoscalingOptions | undefined): string | undefined {
  if (defaults?.scaleDownUnneededDuration && !defaults.scaleDownUnneededTime) {
    return "cluster-autoscaler 1.35 and 1.36 give the booting nodes of such a group no start-up grace (--max-node-startup-time is read as zero)";
  }
  if (defaults?.scaleDownUnneededTime && !defaults.MaxNodeProvisionTime && !defaults.MaxNodeProvisionDuration) {
    return "cluster-autoscaler 1.27 and 1.28 delete the new instances of such a group at once (--max-node-provision-time is read as zero)";
  }
  return undefined;
}

function nanosOfMs(milliseconds: number | undefined): bigint | undefined {
  return milliseconds === undefined ? undefined : BigInt(Math.round(milliseconds)) * 1_000_000n;
}

function nanosOf(current: Duration | undefined, former: KubernetesDuration | undefined, stockMs: number): bigint {
  if (current) return BigInt(current.seconds) * NANOS_PER_SECOND + BigInt(current.nanos);
  return former ? BigInt(former.duration) : BigInt(stockMs) * 1_000_000n;
}

function durationOf(nanos: bigint): Duration {
  return { seconds: Number(nanos / NANOS_PER_SECOND), nanos: Number(nanos % NANOS_PER_SECOND) };
}

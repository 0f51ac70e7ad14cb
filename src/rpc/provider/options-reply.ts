import type { AutoscalingOverrides } from "../../config/types.js";
import { NodeGroupAutoscalingOptionsResponse, type NodeGroupAutoscalingOptions } from "../../generated/externalgrpc.js";
import type { Duration } from "../../generated/google/protobuf/duration.js";
import type { Duration as KubernetesDuration } from "../../generated/kubernetes.js";
import { encode } from "../wire.js";

const NANOS_PER_SECOND = 1_000_000_000n;

// The autoscaler's own defaults stand in for what a request leaves out, since a zero would have nodes deleted at once.
const STOCK = { threshold: 0.5, unneededMs: 10 * 60_000, unreadyMs: 20 * 60_000, provisionMs: 15 * 60_000 };

/** The NodeGroupGetOptions reply. The autoscaler merges nothing, so it is complete, in both forms of duration. */
export function optionsReply(
  defaults: NodeGroupAutoscalingOptions | undefined,
  overrides: AutoscalingOverrides,
): Buffer {
  const unneeded =
    nanosOfMs(overrides.scaleDownUnneededTimeMs) ??
    nanosOf(defaults?.scaleDownUnneededDuration, defaults?.scaleDownUnneededTime, STOCK.unneededMs);
  const unready =
    nanosOfMs(overrides.scaleDownUnreadyTimeMs) ??
    nanosOf(defaults?.scaleDownUnreadyDuration, defaults?.scaleDownUnreadyTime, STOCK.unreadyMs);
  const provision =
    nanosOfMs(overrides.maxNodeProvisionTimeMs) ??
    nanosOf(defaults?.MaxNodeProvisionDuration, defaults?.MaxNodeProvisionTime, STOCK.provisionMs);
  return encode(NodeGroupAutoscalingOptionsResponse, {
    nodeGroupAutoscalingOptions: {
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
    },
  });
}

/** What the autoscaler that sent these defaults loses by being given options at all. Its fields betray its version. */
export function optionsHazard(defaults: NodeGroupAutoscalingOptions | undefined): string | undefined {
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

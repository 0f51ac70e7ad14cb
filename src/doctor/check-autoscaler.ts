import { isLoopback } from "../support/is-loopback.js";
import type { ServerConfig } from "../config/types.js";
import { formatDuration } from "../support/duration.js";
import { someOf } from "../support/text.js";
import type { Autoscaler } from "./autoscaler.js";
import type { Read } from "./facts.js";
import { ok, problem, skipped, warning, type Result } from "./result.js";

// Its loops are 10 seconds apart by default, and it takes up to two minutes to connect again after an outage.
const LONGEST_SILENCE_MS = 150_000;
// With the probe's 30 seconds and a restart, scaling then goes on within three minutes.
const LONGEST_FAILING_MS = 120_000;
// The release that is expected to turn --enable-csi-node-aware-scheduling on by default.
const CSI_AWARE_FROM_MINOR = 37;

/** What a running kubellows says of the autoscaler's calls. */
export interface Contact {
  readonly hasRefreshed: boolean;
  readonly silentSeconds: number;
}

export function checkContact(contact: Read<Contact>): Result[] {
  if ("error" in contact) return [skipped(`cannot ask a running kubellows: ${contact.error}`)];
  const { hasRefreshed, silentSeconds } = contact.value;
  const silentMs = Math.round(silentSeconds) * 1000;
  const span = formatDuration(silentMs);
  if (silentMs > LONGEST_SILENCE_MS) {
    const text = `no Refresh has come from the autoscaler for ${span}, so the cluster does not scale`;
    return [problem(text, "restart the autoscaler, which may be waiting on a replica that is gone, and read its log")];
  }
  return [
    hasRefreshed ? ok(`the autoscaler called ${span} ago`) : skipped(`no call yet, in the leader's first ${span}`),
  ];
}

/** Whether the autoscaler leaves a replica that has gone silent. It has no keepalive, so that takes a restart. */
export function checkRecovery(
  autoscaler: Autoscaler | undefined,
  { address }: Pick<ServerConfig, "address">,
): Result[] {
  if (isLoopback(address.host)) return [ok("a connection over loopback cannot go silent")];
  if (autoscaler?.failingTimeMs === undefined) return [skipped("the autoscaler's --max-failing-time is not known")];
  const { hasHealthProbe, failingTimeMs } = autoscaler;
  const effect = "if the replica that it is connected to goes silent, nothing scales for";
  if (!hasHealthProbe) {
    const text = `the autoscaler has no liveness probe of /health-check: ${effect} 15m`;
    return [warning(text, "add the probe, and --max-failing-time=1m")];
  }
  const span = formatDuration(failingTimeMs);
  if (failingTimeMs <= LONGEST_FAILING_MS) return [ok(`the autoscaler restarts after failing for ${span}`)];
  const text = `the autoscaler's --max-failing-time is ${span}: ${effect} that long`;
  return [warning(text, "set it to 1m, as the chart's autoscaler-values.yaml does")];
}

/** `lacking` names the Nodes that have no CSINode. */
export function checkCsiNodes(
  lacking: Read<readonly string[]>,
  { minor = 0, csiAware }: Partial<Autoscaler>,
): Result[] {
  if ("error" in lacking) return [skipped(lacking.error)];
  if (lacking.value.length === 0) return [ok("every Node has a CSINode")];
  const text = `${someOf(lacking.value)}: no CSINode`;
  const flag = "--enable-csi-node-aware-scheduling";
  const fix = `a kubelet makes its own. For another kind of Node, create one of the same name, or set ${flag}=false`;
  return (csiAware ?? minor >= CSI_AWARE_FROM_MINOR)
    ? [problem(`${text}, so with ${flag} the autoscaler scales nothing at all`, fix)]
    : [warning(`${text}, which would stop an autoscaler with ${flag}`, fix)];
}

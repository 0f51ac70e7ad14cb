import { UNINITIALIZED_TAINT } from "../../../../support/node-marks.js";
import type { MatchedGroup, MatchedMember } from "../../../match/match-group.js";
import { isOngoing } from "../../../model/episode.js";
import { hasJoined } from "../../../model/member.js";
import { hasTaint, isReady } from "../../../model/node.js";
import type { Observations } from "../../../model/observations.js";

const BOOT_TAINTS = [
  UNINITIALIZED_TAINT,
  "node.kubernetes.io/not-ready",
  "node.kubernetes.io/unreachable",
  "node.kubernetes.io/network-unavailable",
];

/** A Node stays Ready for most of a minute after its machine has gone, so the listing has a say too. */
export function canTakePods({ machine, node }: MatchedMember): boolean {
  return isReady(node) && machine !== undefined && !["stopping", "stopped", "failed"].includes(machine.state);
}

/** Why pods cannot be moved to it yet. */
export function unreadinessOf(matched: MatchedMember, { config, listing }: Observations): string | undefined {
  const { member, machine, node } = matched;
  if (!node || !isReady(node)) return `${member.name} has no Node that is Ready`;
  if (listing && !canTakePods(matched)) return `the machine of ${node.name} is ${machine?.state ?? "not listed"}`;
  if (!member.nodePrepared) return `${node.name} lacks the template's labels and taints`;
  const taint = [...config.template.startupTaints.map(({ key }) => key), ...BOOT_TAINTS].find((key) =>
    hasTaint(node, key),
  );
  if (taint !== undefined) return `${node.name} still has the taint ${taint}`;
  const [resource] =
    Object.entries(config.template.allocatable).find(
      ([name, amount]) => name.includes("/") && amount > 0 && !node.allocatable[name],
    ) ?? [];
  return resource === undefined ? undefined : `${node.name} does not report ${resource} yet`;
}

/** Whether a successor is worth keeping in place of an old member that does not work. In an outage there is no telling. */
export function mayStandIn(matched: MatchedMember, { record }: MatchedGroup, seen: Observations): boolean {
  return unreadinessOf(matched, seen) === undefined || (isOngoing(record.outage) && hasJoined(matched.member));
}

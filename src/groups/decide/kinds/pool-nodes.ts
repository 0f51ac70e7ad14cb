import type { NodeChange, NodeRecord } from "../../../cluster/types.js";
import type { GroupRecord, Member } from "../../../state/group-record.js";
import { DRAINING_TAINT, GROUP_LABEL, TO_BE_DELETED_TAINT } from "../../../support/node-marks.js";
import { nodeClaim } from "../../match/claims.js";
import type { MatchedGroup } from "../../match/match-group.js";
import type { Action } from "../../model/actions.js";
import { hasOperatorsCordon, hasTaint, isReady } from "../../model/node.js";
import { currentListing, nodesAreFresh, type Observations } from "../../model/observations.js";
import { ownUuidsOf } from "../../model/timed-listing.js";
import { equalOr, withChanges } from "../../model/with-changes.js";
import { markChange, marksAfterRemoval, mergedChange } from "../mark-change.js";
import { planEach } from "../step.js";

const CORDON_TAINT = "node.kubernetes.io/unschedulable";
// Kubernetes lifts these by itself, but a moment later. The autoscaler would meanwhile see a host that has arrived and
// cannot take the pending pods, and switch on another.
const DOWNTIME_TAINTS = ["node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"];

export function unpark(node: NodeRecord): NodeChange {
  if (!hasTaint(node, TO_BE_DELETED_TAINT)) return {};
  const removeTaintKeys = [TO_BE_DELETED_TAINT, ...DOWNTIME_TAINTS];
  if (hasOperatorsCordon(node)) return { removeTaintKeys };
  return { removeTaintKeys: [...removeTaintKeys, CORDON_TAINT], unschedulable: false };
}

/** Without the taint, the autoscaler counts the Nodes of hosts that are off as unready, and halts. */
export function parkNodes({ record, strays, members }: MatchedGroup, seen: Observations): Action[] {
  if (!nodesAreFresh(seen) || !currentListing(seen)) return [];
  const goneAt = new Map(record.tombstones.map(({ machineName, goneAt }) => [machineName, goneAt]));
  const idle = [
    ...strays
      .filter(({ machine }) => machine.state === "stopped" && !machine.disabled)
      .map(({ machine, node }) => ({ subject: machine.name, node })),
    ...members
      .filter(({ node, contested }) => !node && !contested)
      .map(({ member, candidate }) => ({ subject: member.name, node: candidate })),
  ];
  return planEach(idle, ({ subject, node }) => {
    // A Node that is Ready may be at work, whatever the listing says of its host, unless we have drained it.
    if (!node || (isReady(node) && !hasTaint(node, DRAINING_TAINT))) return undefined;
    if (seen.otherClaimant(nodeClaim(node)) !== undefined) return undefined;
    const change = parkingOf(node, seen.now - (goneAt.get(subject) ?? 0), seen);
    return change && { operation: "updateNode", subject, node, change };
  });
}

/** The autoscaler's cordon is lifted here, so that any cordon that the Node has from now on is an operator's. */
function parkingOf(node: NodeRecord, goneForMs: number, seen: Observations): NodeChange | undefined {
  const marks = markChange(node, { ...marksAfterRemoval(node, goneForMs), keepsCordon: true });
  const isParked = hasTaint(node, TO_BE_DELETED_TAINT);
  if (isParked && !marks) return undefined;
  const taint = {
    key: TO_BE_DELETED_TAINT,
    value: String(Math.floor(seen.wallTime / 1000)),
    effect: "NoSchedule",
  } as const;
  const unschedulable = node.unschedulable && !hasOperatorsCordon(node) ? false : undefined;
  return mergedChange(marks ?? {}, { addTaints: isParked ? [] : [taint], unschedulable });
}

/** Notes how the Nodes that share a host's UUID are while that host is off. A boot that is seen then is not the host's. */
export function withLookalikes({ record, strays }: MatchedGroup, seen: Observations): GroupRecord {
  const { nodes } = seen;
  const listing = currentListing(seen);
  if (!nodes || !listing || !nodesAreFresh(seen) || listing.uuidCounts.size === 0) return record;
  const known = new Map(record.lookalikes?.map((entry) => [entry.uid, entry]));
  const off = new Map(
    strays.filter(({ machine }) => machine.state === "stopped").map(({ machine, node }) => [machine, node]),
  );
  const lookalikes = listing.machines.flatMap((machine) =>
    ownUuidsOf(machine, listing)
      .flatMap((uuid) => nodes.bySystemUuid(uuid))
      .filter((node) => node.labels[GROUP_LABEL] !== seen.config.id && node.uid !== off.get(machine)?.uid)
      .flatMap((node) =>
        off.has(machine) ? { uid: node.uid, bootId: node.bootId, ready: isReady(node) } : (known.get(node.uid) ?? []),
      ),
  );
  return withChanges(record, {
    lookalikes: lookalikes.length > 0 ? equalOr(record.lookalikes, lookalikes) : undefined,
  });
}

/** A host's own Node is older than its member, so it is told from a stranger by coming up with the host. */
export function mayBeHostsNode(
  node: NodeRecord,
  isOn: boolean,
  member: Member | undefined,
  record: GroupRecord,
  seen: Observations,
): boolean {
  if (node.labels[GROUP_LABEL] === seen.config.id) return true;
  if (!isOn || !isReady(node)) return false;
  const earlier = record.lookalikes?.find(({ uid }) => uid === node.uid);
  if (earlier) return !earlier.ready && (earlier.bootId !== node.bootId || node.bootId === "");
  return !member || (member.adopted === true && !member.node) || seen.registeredAt(node) >= member.requestedAt;
}

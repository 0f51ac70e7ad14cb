import type { NodeRecord } from "../../../cluster/types.js";
import type { Machine } from "../../../drivers/contract.js";
import type { GroupRecord } from "../../../state/group-record.js";
import type { Action } from "../../model/actions.js";
import { withChanges } from "../../model/with-changes.js";
import { machineClaim, nodeClaim } from "../../match/claims.js";
import { findNode } from "../../match/find-node.js";
import { newMembers } from "../../model/member.js";
import type { MatchedGroup } from "../../match/match-group.js";
import { TO_BE_DELETED_TAINT } from "../../../support/node-marks.js";
import { currentListing, nodesAreFresh, type Observations } from "../../model/observations.js";
import { machinesRules } from "./machines.js";
import type { KindRules } from "./rules.js";

// Kubernetes lifts these by itself, but a moment later. The autoscaler would meanwhile see a host that has arrived and
// cannot take the pending pods, and switch on another.
const DOWNTIME_TAINTS = ["unschedulable", "unreachable", "not-ready"].map((name) => `node.kubernetes.io/${name}`);

/** Fixed hosts. Each power-on is a new member, while the host keeps its name and its Node. */
export const poolRules: KindRules = {
  ...machinesRules,
  reusesMachines: true,
  room: (record, seen) => freeHosts(record, seen).length,
  add: pickHosts,
  isAbsent: (machine) => machine === undefined || machine.state === "stopped",

  ownsNode(member, node, machine) {
    if (member.joinedAt !== undefined) return true;
    // A Node stays Ready for most of a minute after its host goes off, so Ready alone does not prove this boot.
    const switchedOn = member.accepted === true || (machine !== undefined && machine.state !== "stopped");
    return switchedOn && node.ready === "True" && node.reportStamp !== member.staleReport;
  },

  // On a host that was found running, a cordon without the taint is an operator's.
  nodeChangeOnJoin: (member, node) =>
    isParked(node) || (node.unschedulable && !member.adopted)
      ? { removeTaintKeys: [TO_BE_DELETED_TAINT, ...DOWNTIME_TAINTS], unschedulable: false }
      : {},

  // Only a power-on that was cancelled can still land. Any other host that comes on was switched on by a person.
  sweepsAfter: (member) => !member.ran && member.joinedAt === undefined && !member.failure,
  syncWithBackend: updateCooldowns,
  plan: (shared, group, seen) => [...shared, ...parkNodes(group, seen)],
};

function freeHosts(record: GroupRecord, seen: Observations): Machine[] {
  const taken = new Set([
    ...record.members.map(({ machineName }) => machineName),
    ...record.tombstones.filter(({ name }) => seen.attempts.isBusy(name)).map(({ machineName }) => machineName),
    ...(record.cooldowns ?? []).filter(({ until }) => until > seen.now).map(({ host }) => host),
  ]);
  return [...(seen.listing?.byName.values() ?? [])]
    .flatMap((copies) => (copies.length === 1 ? copies : []))
    .filter((host) => host.state === "stopped" && !host.disabled && !taken.has(host.name))
    .filter((host) => seen.otherClaimant(machineClaim(host.name)) === undefined);
}

function pickHosts(count: number, record: GroupRecord, seen: Observations): GroupRecord {
  const cooledUntil = new Map(record.cooldowns?.map(({ host, until }) => [host, until]));
  // A host that has failed before goes last, even once it has cooled down.
  const hosts = freeHosts(record, seen)
    .sort((a, b) => (cooledUntil.get(a.name) ?? 0) - (cooledUntil.get(b.name) ?? 0))
    .slice(0, count);
  const added = newMembers(hosts.length, record, seen).map((member, index) => {
    const host = hosts[index];
    const node = seen.nodes && findNode(seen.nodes, [], host, host?.name);
    const staleReport = node?.ready === "True" ? node.reportStamp : undefined;
    return withChanges(member, { machineName: host?.name, machineId: host?.id, staleReport });
  });
  const picked = new Set<string | undefined>(hosts.map(({ name }) => name));
  return {
    ...record,
    members: [...record.members, ...added],
    // A tombstone that no longer names the host can neither switch it off nor delete its Node.
    tombstones: record.tombstones.map((tombstone) =>
      picked.has(tombstone.machineName)
        ? { name: tombstone.name, ids: tombstone.ids, goneAt: tombstone.goneAt }
        : tombstone,
    ),
    cooldowns: record.cooldowns?.filter(({ host }) => !picked.has(host)),
  };
}

function updateCooldowns({ record }: MatchedGroup, seen: Observations): GroupRecord {
  const cooldowns = record.cooldowns ?? [];
  const cooling = new Set(cooldowns.filter(({ until }) => until > seen.now).map(({ host }) => host));
  const fresh = record.members.flatMap(({ name, machineName, deleting, failure }) => {
    // A power-off that timed out may still land, and must not hit the host's next member.
    const suspect = failure !== undefined || seen.attempts.last("stop", name)?.everTimedOut === true;
    return deleting && suspect && machineName !== undefined && !cooling.has(machineName) ? [machineName] : [];
  });
  if (fresh.length === 0 || seen.config.hostCooldownMs === 0) return record;
  const until = seen.now + seen.config.hostCooldownMs;
  return {
    ...record,
    cooldowns: [...cooldowns.filter(({ host }) => !fresh.includes(host)), ...fresh.map((host) => ({ host, until }))],
  };
}

/** Without the taint, the autoscaler counts the Nodes of hosts that are off as unready, and halts. */
function parkNodes(group: MatchedGroup, seen: Observations): Action[] {
  if (!nodesAreFresh(seen) || !currentListing(seen)) return [];
  const idle = [
    ...group.strays.flatMap(({ machine, node }) =>
      machine.state === "stopped" && !machine.disabled ? [{ subject: machine.name, node }] : [],
    ),
    ...group.members.flatMap(({ member, node, candidate, contested }) =>
      node || contested ? [] : [{ subject: member.name, node: candidate }],
    ),
  ];
  const taint = {
    key: TO_BE_DELETED_TAINT,
    value: String(Math.floor(seen.now / 1000)),
    effect: "NoSchedule",
  } as const;
  return idle.flatMap(({ subject, node }) =>
    // A Node that is Ready may be at work, whatever the listing says of its host.
    node && node.ready !== "True" && !isParked(node) && seen.otherClaimant(nodeClaim(node)) === undefined
      ? [{ operation: "updateNode", subject, node, change: { addTaints: [taint] } }]
      : [],
  );
}

function isParked(node: NodeRecord): boolean {
  return node.taints.some(({ key }) => key === TO_BE_DELETED_TAINT);
}

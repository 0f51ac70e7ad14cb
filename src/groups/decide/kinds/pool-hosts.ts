import type { GroupRecord } from "../../../state/group-record.js";
import { machineClaim } from "../../match/claims.js";
import type { MatchedGroup, Stray } from "../../match/match-group.js";
import { isLeaving, newMembers } from "../../model/member.js";
import { hasOperatorsCordon, isHeld, isReady, requestOn } from "../../model/node.js";
import { nodesMayReturn, type Observations } from "../../model/observations.js";
import { withChanges } from "../../model/with-changes.js";
import type { IdleHost } from "../../types.js";
import { oncePerPass } from "../step.js";

/** The one obstacle to a host that passes in a moment. */
export const JUST_SWITCHED_OFF = "just switched off";

/** The hosts that are no members and are not running, each with what keeps it from being switched on. */
export const idleHostsOf = oncePerPass(
  ({ record, strays }, seen): readonly (IdleHost & { readonly stray: Stray })[] => {
    const busy = new Set(record.tombstones.filter(({ name }) => seen.attempts.isBusy(name)).map((t) => t.machineName));
    const cooling = coolingHosts(record, seen);
    // A member whose name was in conflict still has its host.
    const taken = new Set(record.members.map(({ machineName }) => machineName));
    const obstacleTo = ({ machine, copies, node }: Stray): string | undefined => {
      if (machine.disabled) return "disabled";
      if (machine.state !== "stopped") return machine.state === "unknown" ? "unreachable" : machine.state;
      if (copies > 1) return "listed twice";
      if (taken.has(machine.name) || seen.otherClaimant(machineClaim(machine.name)) !== undefined) return "in use";
      if (isHeld(node)) return "held";
      if (node && hasOperatorsCordon(node)) return "cordoned";
      if (nodesMayReturn(seen) && !seen.nodesWereListed) return "its Node has not been read yet";
      if (busy.has(machine.name) || requestOn(node)) return JUST_SWITCHED_OFF;
      return cooling.has(machine.name) ? "cooling down" : undefined;
    };
    return strays
      .filter(({ machine }) => machine.disabled || (machine.state !== "running" && machine.state !== "starting"))
      .map((stray) => ({
        stray,
        name: stray.machine.name,
        nodeName: stray.node?.name,
        state: stray.machine.state,
        obstacle: obstacleTo(stray),
      }));
  },
);

/** A host that has failed before goes last, even once it has cooled down. */
export function freeHosts(group: MatchedGroup, seen: Observations): Stray[] {
  const cooledUntil = new Map(group.record.cooldowns?.map(({ host, until }) => [host, until]));
  return idleHostsOf(group, seen)
    .filter(({ obstacle }) => obstacle === undefined)
    .sort((a, b) => (cooledUntil.get(a.name) ?? 0) - (cooledUntil.get(b.name) ?? 0))
    .map(({ stray }) => stray);
}

export function addHosts(hosts: readonly Stray[], record: GroupRecord, seen: Observations): GroupRecord {
  const added = newMembers(hosts.length, record, seen).map((member, index) => {
    const { machine, node } = hosts[index] ?? {};
    const staleReport = isReady(node) ? node?.reportStamp : undefined;
    return withChanges(member, { machineName: machine?.name, machineId: machine?.id, staleReport });
  });
  const picked = new Set<string | undefined>(hosts.map(({ machine }) => machine.name));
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

export function withCooldowns(stored: GroupRecord, seen: Observations): GroupRecord {
  const until = seen.now + seen.config.hostCooldownMs;
  // One that ends later than a fresh one would was stored under another clock or configuration.
  const isTooLong = stored.cooldowns?.some((cooldown) => cooldown.until > until);
  const record = isTooLong
    ? { ...stored, cooldowns: stored.cooldowns?.map((each) => ({ ...each, until: Math.min(each.until, until) })) }
    : stored;
  const cooling = coolingHosts(record, seen);
  const broken = new Set(
    record.retirements?.filter(({ reason }) => reason === "Unhealthy").map(({ member }) => member),
  );
  const fresh = record.members.filter(isLeaving).flatMap(({ name, machineName, failure }) => {
    // A power-off that timed out may still land, and must not hit the host's next member.
    const suspect =
      failure !== undefined || broken.has(name) || seen.attempts.last("stop", name)?.everTimedOut === true;
    return suspect && machineName !== undefined && !cooling.has(machineName) ? [machineName] : [];
  });
  if (fresh.length === 0 || seen.config.hostCooldownMs === 0) return record;
  const others = (record.cooldowns ?? []).filter(({ host }) => !fresh.includes(host));
  return { ...record, cooldowns: [...others, ...fresh.map((host) => ({ host, until }))] };
}

function coolingHosts({ cooldowns = [] }: GroupRecord, { now }: Observations): Set<string> {
  return new Set(cooldowns.filter(({ until }) => until > now).map(({ host }) => host));
}

import { machineClaim } from "../../match/claims.js";
import { hasComeUp, hasJoined, hasRun, newMembers } from "../../model/member.js";
import { isReady } from "../../model/node.js";
import { soonest } from "../step.js";
import { machinesRules } from "./machines.js";
import { addHosts, freeHosts, idleHostsOf, withCooldowns } from "./pool-hosts.js";
import { mayBeHostsNode, parkNodes, unpark, withLookalikes } from "./pool-nodes.js";
import type { KindRules } from "./rules.js";

/** Fixed hosts. Each power-on is a new member, while the host keeps its name and its Node. */
export const poolRules: KindRules = {
  ...machinesRules,
  step: {
    learn: (group, seen) => withCooldowns(withLookalikes(group, seen), seen),
    plan: parkNodes,
    wakeAt: ({ record }, seen) => soonest(seen, record.cooldowns?.map(({ until }) => until) ?? []),
  },

  nodeEndsWithMember: false,
  machineClaims: (name) => [machineClaim(name)],
  ownsNode(member, node, machine) {
    if (hasJoined(member)) return true;
    // A Node stays Ready for most of a minute after its host goes off, so Ready alone does not prove this boot.
    const switchedOn = member.accepted === true || (machine !== undefined && machine.state !== "stopped");
    return switchedOn && isReady(node) && node.reportStamp !== member.staleReport;
  },
  // While a host boots, its name and its id still lead to the Node of its last boot, which belongs to no group.
  answersForMachine: hasComeUp,
  mayMatchByUuid: (node, { state }, member, record, seen) =>
    mayBeHostsNode(node, state !== "stopped", member, record, seen),

  room: (group, seen) => freeHosts(group, seen).length,
  add: (count, group, seen) => addHosts(freeHosts(group, seen).slice(0, count), group.record, seen),
  addNamed(hostName, group, seen) {
    const host = idleHostsOf(group, seen).find(({ name }) => name === hostName);
    if (!host) return "it has no such host that is off";
    return host.obstacle ?? addHosts([host.stray], group.record, seen);
  },
  idleHosts: (group, seen) => idleHostsOf(group, seen).map(({ stray, ...host }) => host),
  nodeChangeOnJoin: unpark,

  isAbsent: (machine) => machine === undefined || machine.state === "stopped",
  // A host is listed before it is switched on.
  wasThere: (member) => hasRun(member) || member.adopted === true,
  // A host that cannot be read is most likely off, whereas a machine that cannot be read does exist.
  takesRoom: ({ state }) => state !== "unknown",
  obstacleToAdoption({ machine, node }) {
    if (machine.state !== "running") return "it is not running";
    return node && !isReady(node) ? "its Node is not Ready" : undefined;
  },
  namesForAdopted: (strays, record, seen) => newMembers(strays.length, record, seen).map(({ name }) => name),

  // A broken host may never be listed as stopped. It is not picked again until it is.
  isGone: (machine) => machine === undefined || machine.state === "stopped" || machine.state === "failed",
  // Only a power-on that was cancelled can still land. Any other host that comes on was switched on by a person.
  sweepsAfter: (member) => !hasRun(member) && !member.failure,
  // After a power cut, dropping the members is what lets their hosts be switched on again.
  confirmsAbsence: ({ machine }, seen) => machine !== undefined && !seen.config.deleteNodes,

  restartCalls: () => ["switchOff", "switchOn"],
};

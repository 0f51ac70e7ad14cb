import { namePrefixOf } from "../../../drivers/runtime/driver-group.js";
import { GROUP_LABEL } from "../../../support/node-marks.js";
import { hasRun, newMembers } from "../../model/member.js";
import { withChanges } from "../../model/with-changes.js";
import type { KindRules } from "./rules.js";

const NONE = [] as const;

/** Machines that are created under the names of their members. The other kinds override these rules. */
export const machinesRules: KindRules = {
  step: {},
  holdBack: (actions) => actions,

  nodeEndsWithMember: true,
  machineClaims: () => NONE,
  ownsNode: () => true,
  answersForMachine: () => true,
  mayMatchByUuid(node, { name }, member, record, seen) {
    if (member && (member.node || !member.adopted)) return seen.registeredAt(node) >= member.requestedAt;
    if (node.labels[GROUP_LABEL] === seen.config.id) return true;
    // A machine that is taken over has an older Node. One that we made, saw boot or know another Node of, has not.
    const earlier = record.tombstones.findLast(({ machineName, node }) => machineName === name && node);
    if (earlier) return node.uid === earlier.node?.uid || seen.registeredAt(node) >= earlier.goneAt;
    const isOurs = name.startsWith(namePrefixOf(seen.owner, seen.config.id));
    return seen.registeredAt(node) >= (seen.listing?.startingAt.get(name) ?? (isOurs ? seen.loadedAt : -Infinity));
  },

  room: () => Infinity,
  add(count, { record }, seen) {
    const added = newMembers(count, record, seen).map((member) => withChanges(member, { machineName: member.name }));
    return { ...record, members: [...record.members, ...added] };
  },
  addNamed: () => "it has no fixed hosts",
  idleHosts: () => NONE,
  nodeChangeOnJoin: () => ({}),

  isAbsent: (machine) => machine === undefined,
  wasThere: (member) => hasRun(member) || member.adopted === true || member.machineState !== undefined,
  takesRoom: () => true,
  obstacleToAdoption: ({ machine }, seen) =>
    !seen.nodes && machine.state !== "running" ? "it is not running" : undefined,
  namesForAdopted: (strays) => strays.map(({ machine }) => machine.name),

  afterRemoval: (record) => record,
  isGone: (machine) => machine === undefined,
  sweepsAfter: (member) => !member.adopted,
  confirmsAbsence: () => false,
  obstacleToResize: () => "its backend keeps no size",

  restartCalls: (seen) => (seen.driver.canRestart ? ["restart"] : NONE),
};

import type { NodeRecord } from "../../../cluster/types.js";
import type { Machine } from "../../../drivers/contract.js";
import type { Tombstone } from "../../../state/group-record.js";
import { machineClaim, nodeClaim } from "../../match/claims.js";
import type { MatchedGroup } from "../../match/match-group.js";
import type { Action } from "../../model/actions.js";
import { lapseOf } from "../../model/attempts.js";
import { isReady } from "../../model/node.js";
import {
  currentListing,
  listedSince,
  nodesAreFresh,
  nodesMayReturn,
  type Observations,
} from "../../model/observations.js";
import { sameOr, withChanges } from "../../model/with-changes.js";
import { rulesOf } from "../kinds/index.js";
import { markChange, marksAfterRemoval } from "../mark-change.js";
import { planEach, type Step } from "../step.js";
import { withFreedAddresses } from "./addresses.js";

/** Removes what a member that is gone has left, or leaves later: its Node, and a create that lands late. */
export const cleanUp: Step = {
  learn(group, seen) {
    const { record } = group;
    const kept: Tombstone[] = [];
    const freed: string[] = [];
    for (const tombstone of record.tombstones) {
      const { name, sweeps, address, machineName } = tombstone;
      if (isOver(tombstone, group, seen)) {
        if (address !== undefined && machineName !== undefined && !machineOf(tombstone, seen)) freed.push(address);
      } else {
        const stopsSweeping = sweeps && (hasExpired(tombstone, seen) || lapseOf(seen.attempts.last("sweep", name)));
        kept.push(stopsSweeping ? withChanges(tombstone, { sweeps: undefined }) : tombstone);
      }
    }
    return withFreedAddresses(withChanges(record, { tombstones: sameOr(record.tombstones, kept) }), freed);
  },

  plan: (group, seen) =>
    planEach(currentListing(seen) ? group.record.tombstones : [], (tombstone) => actionFor(tombstone, group, seen)),
};

function actionFor(tombstone: Tombstone, group: MatchedGroup, seen: Observations): Action | undefined {
  const subject = tombstone.name;
  const late = lateMachineOf(tombstone, group, seen);
  if (late) return { operation: "sweep", subject, machine: { name: late.name, id: late.id } };
  const node = nodesAreFresh(seen) ? leftoverNodeOf(tombstone, group, seen) : undefined;
  if (!node) return undefined;
  if (seen.config.deleteNodes) return { operation: "deleteNode", subject, node };
  // A Node that outlasts its members is its kind's to look after.
  if (!rulesOf(group).nodeEndsWithMember) return undefined;
  const marks = marksAfterRemoval(node, seen.now - tombstone.goneAt);
  // It keeps the drain's taint for as long as it looks fit for pods.
  const change = isReady(node) ? undefined : markChange(node, marks);
  return change && { operation: "updateNode", subject, node, change };
}

function machineOf({ machineName }: Tombstone, seen: Observations): Machine | undefined {
  return machineName === undefined ? undefined : seen.listing?.byName.get(machineName)?.[0];
}

function hasExpired({ goneAt }: Tombstone, seen: Observations, by = seen.now): boolean {
  return by >= goneAt + seen.config.tombstoneTtlMs;
}

/** The machine that turned up after its member was removed. */
export function lateMachineOf(tombstone: Tombstone, group: MatchedGroup, seen: Observations): Machine | undefined {
  const machine = tombstone.sweeps && !hasExpired(tombstone, seen) ? machineOf(tombstone, seen) : undefined;
  if (!machine || rulesOf(group).isAbsent(machine) || machine.disabled || machine.state === "unknown") return undefined;
  const claim = machineClaim(machine.name);
  return group.claims.has(claim) || seen.otherClaimant(claim) !== undefined ? undefined : machine;
}

/** The Node that a machine which is gone has left behind. Only a wait of this very process may outlast the tombstone. */
export function leftoverNodeOf(tombstone: Tombstone, group: MatchedGroup, seen: Observations): NodeRecord | undefined {
  const rules = rulesOf(group);
  const node = seen.nodes?.byName(tombstone.node?.name ?? tombstone.name);
  if (!node || hasExpired(tombstone, seen, seen.loadedAt)) return undefined;
  const machine = machineOf(tombstone, seen);
  if (!rules.isAbsent(machine) || machine?.disabled) return undefined;
  // A name that we made up is no one else's, so that also covers a Node that registered at the last moment.
  const hasOwnName = !tombstone.node && tombstone.sweeps === true && tombstone.machineName === node.name;
  if (node.uid !== tombstone.node?.uid && !hasOwnName) return undefined;
  // A create that has landed late, a machine that was never deleted, or a host, may be up before a listing shows it.
  const sweep = seen.attempts.last("sweep", tombstone.name);
  const isSwept = sweep?.result.status === "ok" && listedSince(seen, sweep.endedAt);
  if (isReady(node) && ((hasOwnName && !isSwept) || tombstone.vanished || !rules.nodeEndsWithMember)) return undefined;
  if (hasOwnName && !listedSince(seen, seen.firstSeenAt(node))) return undefined;
  return group.claims.has(nodeClaim(node)) || seen.otherClaimant(nodeClaim(node)) !== undefined ? undefined : node;
}

function isOver(tombstone: Tombstone, group: MatchedGroup, seen: Observations): boolean {
  if (!hasExpired(tombstone, seen) || seen.attempts.isBusy(tombstone.name)) return false;
  if (!hasExpired(tombstone, seen, currentListing(seen)?.startedAt ?? 0) || nodesMayReturn(seen)) return false;
  if (!nodesAreFresh(seen)) return true;
  return !tombstone.holdsToken && !(seen.config.deleteNodes && leftoverNodeOf(tombstone, group, seen));
}

import type { NodeChange, NodeRecord } from "../../../cluster/types.js";
import type { Member } from "../../../state/group-record.js";
import { GROUP_LABEL, UNINITIALIZED_TAINT } from "../../../support/node-marks.js";
import type { MatchedMember } from "../../match/match-group.js";
import { hasJoined, holdsClaims, instanceIdOf, isForeign } from "../../model/member.js";
import { hasTaint, isReady } from "../../model/node.js";
import { nodesAreFresh, nodesAreStale, type Observations } from "../../model/observations.js";
import { withChanges } from "../../model/with-changes.js";
import { rulesOf } from "../kinds/index.js";
import type { KindRules } from "../kinds/rules.js";
import { mapMembers, planEach, type Step } from "../step.js";

// A kubelet knows these better than a template does.
const MEASURED_LABELS = new Set(["kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch"]);
// A driver that gives a new id in each listing must not grow the record without end.
const IDS_KEPT = 8;

/** Ties each member to its Node and its id, and gives a new Node what the template promises. */
export const join: Step = {
  learn(group, seen) {
    const rules = rulesOf(group);
    return mapMembers(group, (matched) => withId(withNode(matched, rules, seen), matched, rules, seen));
  },

  plan: (group, seen) =>
    planEach(nodesAreFresh(seen) ? group.members : [], ({ member, machine, node }) => {
      if (!node || !holdsClaims(member)) return undefined;
      // A provider id can be set only once, so the driver gets its chance to name one first.
      const needsId =
        !node.providerId &&
        machine &&
        !hasTaint(node, UNINITIALIZED_TAINT) &&
        !seen.listing?.changedIds.has(machine.name);
      const preparation = member.nodePrepared ? undefined : preparationOf(member, node, rulesOf(group), seen);
      if (!needsId && !preparation) return undefined;
      const providerId = needsId ? instanceIdOf(member, seen) : undefined;
      return { operation: "updateNode", subject: member.name, node, change: { ...preparation, providerId } };
    }),
};

function withNode({ member, node, candidate }: MatchedMember, rules: KindRules, seen: Observations): Member {
  if (!node && !isReady(candidate) && !nodesAreStale(seen)) return withChanges(member, { staleReport: undefined });
  if (!node || isForeign(member)) return member;
  const isKnown = member.node?.uid === node.uid;
  const found = isKnown
    ? member
    : withChanges(member, { node: { name: node.name, uid: node.uid }, nodePrepared: undefined });
  const joined =
    isReady(node) && !hasJoined(found) ? withChanges(found, { joinedAt: seen.now, staleReport: undefined }) : found;
  if (joined.nodePrepared) return joined;
  // Once only: a taint that someone has since lifted must not come back.
  const { action, result } = seen.attempts.last("updateNode", member.name) ?? {};
  const wasSent = action?.operation === "updateNode" && action.node.uid === node.uid && action.change.labels;
  const isPrepared = (wasSent && result?.status === "ok") || !preparationOf(joined, node, rules, seen);
  return isPrepared ? withChanges(joined, { nodePrepared: true }) : joined;
}

function withId(
  member: Member,
  { machine, node, contested }: MatchedMember,
  rules: KindRules,
  seen: Observations,
): Member {
  if (contested !== undefined || !holdsClaims(member)) return member;
  // An id that came from its Node outlasts the Node.
  const driverDecides = node !== undefined || (!member.node && rules.answersForMachine(member, seen));
  const id = node?.providerId || (driverDecides ? machine?.providerId : undefined);
  if (!id || id === instanceIdOf(member, seen)) return member;
  return withChanges(member, { ids: [...(member.ids ?? []).filter((former) => former !== id), id].slice(-IDS_KEPT) });
}

/** What a joining Node still lacks, or undefined. A kubelet may not set every label itself. */
function preparationOf(
  member: Member,
  node: NodeRecord,
  rules: KindRules,
  { config }: Observations,
): NodeChange | undefined {
  // Found again after what was known of it was lost: a taint that has been lifted since must not come back.
  const wasPrepared = node.labels[GROUP_LABEL] === config.id && member.adopted === true;
  const template = wasPrepared ? { labels: node.labels, taints: [] } : config.template;
  const labels = Object.entries({ ...template.labels, [GROUP_LABEL]: config.id }).filter(
    ([key, value]) =>
      node.labels[key] !== value &&
      !(key in node.labels && (MEASURED_LABELS.has(key) || key === config.template.suppliedLabel)),
  );
  const addTaints = template.taints.filter(
    ({ key, effect, value = "" }) =>
      !node.taints.some((taint) => taint.key === key && taint.effect === effect && (taint.value ?? "") === value),
  );
  const forKind = rules.nodeChangeOnJoin(node);
  if (labels.length + addTaints.length + Object.keys(forKind).length === 0) return undefined;
  return { labels: Object.fromEntries(labels), addTaints, ...forKind };
}

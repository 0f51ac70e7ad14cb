import type { NodeChange, NodeRecord } from "../../cluster/types.js";
import type { Member } from "../../state/group-record.js";
import { GROUP_LABEL } from "../../support/node-marks.js";
import type { KindRules } from "./kinds/rules.js";
import type { Observations } from "../model/observations.js";

// A kubelet knows these better than a template does.
const MEASURED_LABELS = new Set(["kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch"]);

/** What a joining Node still lacks, or undefined. A kubelet may not set every label itself. */
export function preparationOf(
  member: Member,
  node: NodeRecord,
  rules: KindRules,
  { config }: Observations,
): NodeChange | undefined {
  // Found again after its state was lost: a start-up taint that has been lifted since must not come back.
  const wasPrepared = member.adopted === true && node.labels[GROUP_LABEL] === config.id;
  const template = wasPrepared ? { labels: node.labels, taints: [] } : config.template;
  const labels = Object.entries({ ...template.labels, [GROUP_LABEL]: config.id }).filter(
    ([key, value]) => node.labels[key] !== value && !(MEASURED_LABELS.has(key) && key in node.labels),
  );
  const addTaints = template.taints.filter(
    ({ key, effect, value = "" }) =>
      !node.taints.some((taint) => taint.key === key && taint.effect === effect && (taint.value ?? "") === value),
  );
  const nodeChangeOnJoin = rules.nodeChangeOnJoin(member, node);
  if (labels.length + addTaints.length + Object.keys(nodeChangeOnJoin).length === 0) return undefined;
  return { labels: Object.fromEntries(labels), addTaints, ...nodeChangeOnJoin };
}

import type { NodeRecord } from "../../cluster/types.js";
import { templateLabels, templateNodeName } from "../../config/template-labels.js";
import type { GroupConfig } from "../../config/types.js";
import { TO_BE_DELETED_TAINT } from "../../support/node-marks.js";
import type { Resources } from "../../support/quantity.js";
import { lastingTaints, type Taint } from "../../support/taint.js";
import { HOSTNAME_LABEL, NAME_FIELD } from "../../workloads/pods/node-selector.js";
import type { Labels } from "../../workloads/pods/raw-pod.js";
import type { DaemonSet } from "./cluster-facts.js";
import { isDrawnTo, type NewNode } from "./misfits.js";

/** The autoscaler gives a template each of these older labels, from the one that replaced it. */
const OLDER_LABELS = {
  "beta.kubernetes.io/instance-type": "node.kubernetes.io/instance-type",
  "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
  "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
};

/** Whether the autoscaler would copy this Node to imagine a new one. */
export function isExample(node: NodeRecord | undefined): node is NodeRecord {
  return node?.ready === "True" && !node.unschedulable && !node.taints.some(({ key }) => key === TO_BE_DELETED_TAINT);
}

/** A new Node of the group as the autoscaler imagines it: a copy of a real one if there has been one, or the template. */
export function newNodeOf(
  group: GroupConfig,
  example: NodeRecord | undefined,
  daemonSets: readonly DaemonSet[],
): NewNode {
  const name = templateNodeName(group);
  const identity = { [HOSTNAME_LABEL]: name, [NAME_FIELD]: name };
  if (example) {
    const taints = lasting(example.taints, group);
    return withDaemons({ ...example.labels, ...identity }, taints, example.allocatable, daemonSets, "real");
  }
  const labels = templateLabels(group, name);
  for (const [older, newer] of Object.entries(OLDER_LABELS))
    if (labels[newer] !== undefined) labels[older] = labels[newer];
  const { taints, allocatable } = group.template;
  return withDaemons({ ...labels, ...identity }, lasting(taints, group), allocatable, daemonSets, "template");
}

/** A pool's host as it will be once it is on. Its Node, if that was kept, knows more than the template. */
export function hostNodeOf(
  group: GroupConfig,
  name: string,
  node: NodeRecord | undefined,
  daemonSets: readonly DaemonSet[],
): NewNode {
  const labels = { ...templateLabels(group, name), ...node?.labels, [NAME_FIELD]: name };
  const taints = lasting([...group.template.taints, ...(node?.taints ?? [])], group);
  const distinct = [...new Map(taints.map((taint) => [`${taint.key}:${taint.effect}`, taint])).values()];
  // A device plugin that has stopped leaves its resource at zero.
  const reported = Object.entries(node?.allocatable ?? {}).filter(([, amount]) => amount > 0);
  return withDaemons(
    labels,
    distinct,
    { ...group.template.allocatable, ...Object.fromEntries(reported) },
    daemonSets,
    "real",
  );
}

function lasting(taints: readonly Taint[], { template }: GroupConfig): Taint[] {
  return lastingTaints(taints, template.startupTaints).map(({ key, value, effect }) => ({ key, value, effect }));
}

function withDaemons(
  labels: Labels,
  taints: readonly Taint[],
  allocatable: Resources,
  daemonSets: readonly DaemonSet[],
  source: "real" | "template",
): NewNode {
  const free = { ...allocatable };
  const node = { labels, taints, free };
  for (const { shape, requestsOfPod } of daemonSets) {
    if (!isDrawnTo(shape, node)) continue;
    const requests = { ...(source === "real" ? requestsOfPod : shape.requests), pods: 1 };
    for (const [name, amount] of Object.entries(requests)) if (free[name] !== undefined) free[name] -= amount;
  }
  return node;
}

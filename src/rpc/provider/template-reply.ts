import type { GroupConfig } from "../../config/types.js";
import { NodeGroupTemplateNodeInfoResponse } from "../../generated/externalgrpc.js";
import { Node, type Quantity } from "../../generated/kubernetes.js";
import { GROUP_LABEL } from "../../support/node-marks.js";
import { formatQuantity, type Resources } from "../../support/quantity.js";
import { encode } from "../wire.js";

/** The NodeGroupTemplateNodeInfo reply. The Node goes in both fields: an autoscaler crashes if its own one is empty. */
export function templateReply(group: GroupConfig): Buffer {
  const node = templateNode(group);
  return encode(NodeGroupTemplateNodeInfoResponse, { nodeInfo: node, nodeBytes: encode(Node, node) });
}

function templateNode({ id, template }: GroupConfig): Node {
  const name = `template-node-for-${id}-0`;
  const labels = {
    // Every kubelet sets these and many pods select on them, but the autoscaler does not add them.
    "kubernetes.io/os": "linux",
    "kubernetes.io/arch": "amd64",
    "kubernetes.io/hostname": name,
    ...template.labels,
    [GROUP_LABEL]: id,
  };
  return {
    metadata: { name, namespace: "", labels },
    spec: {
      // The autoscaler copies it to the nodes that it simulates, and asks which group they are in.
      providerID: "",
      unschedulable: false,
      taints: template.taints.map(({ key, value = "", effect }) => ({ key, value, effect })),
    },
    status: {
      capacity: quantities(template.capacity),
      allocatable: quantities(template.allocatable),
      conditions: [{ type: "Ready", status: "True" }],
    },
  };
}

function quantities(resources: Resources): Record<string, Quantity> {
  return Object.fromEntries(
    Object.entries(resources).map(([name, amount]) => [name, { string: formatQuantity(name, amount) }]),
  );
}

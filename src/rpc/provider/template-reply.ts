import type { GroupConfig } from "../../config/types.js";
import { templateLabels, templateNodeName } from "../../config/template-labels.js";
import { NodeGroupTemplateNodeInfoResponse } from "../../generated/externalgrpc.js";
import { Node, type Quantity } from "../../generated/kubernetes.js";
import { formatQuantity, type Resources } from "../../support/quantity.js";
import { encode } from "../wire.js";

/** The NodeGroupTemplateNodeInfo reply. The Node goes in both fields: an autoscaler crashes if its own one is empty. */
export function templateReply(group: GroupConfig): Buffer {
  const node = templateNode(group);
  return encode(NodeGroupTemplateNodeInfoResponse, { nodeInfo: node, nodeBytes: encode(Node, node) });
}

function templateNode(group: GroupConfig): Node {
  const { template } = group;
  const name = templateNodeName(group);
  const labels = templateLabels(group, name);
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

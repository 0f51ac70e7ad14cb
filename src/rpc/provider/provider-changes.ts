import {
  NodeGroupDecreaseTargetSizeRequest,
  NodeGroupDeleteNodesRequest,
  NodeGroupIncreaseSizeRequest,
} from "../../generated/externalgrpc.js";
import type { ChangeContext, Groups } from "../../groups/types.js";
import { plainText } from "../../support/text.js";
import { checkCount, checkFraming, decode } from "../wire.js";

const FAKE_NODE_ANNOTATION = "k8s.io/cluster-autoscaler/fake-node-reason";
const NODES_FIELD = 1;
const MOST_AUDITED_NODES = 200;
const LONGEST_NAME = 253;

/** A decoded request for a change. */
export interface Change {
  /** What was asked, for the audit line. */
  readonly asked: Readonly<Record<string, unknown>>;
  apply(context: ChangeContext): Promise<void>;
}

/** The RPCs that change a group's size, by name. Whether a change is allowed is for the engine to say. */
export function providerChanges(groups: Groups): Readonly<Record<string, (request: Buffer) => Change>> {
  return {
    NodeGroupIncreaseSize(request) {
      const { id, delta } = decode(NodeGroupIncreaseSizeRequest, request);
      return { asked: { group: audited(id), delta }, apply: (context) => groups.increaseSize(id, delta, context) };
    },
    NodeGroupDecreaseTargetSize(request) {
      const { id, delta } = decode(NodeGroupDecreaseTargetSizeRequest, request);
      return {
        asked: { group: audited(id), delta },
        apply: (context) => groups.decreaseTargetSize(id, delta, context),
      };
    },
    NodeGroupDeleteNodes(request) {
      checkCount(request, [[NODES_FIELD]], "nodes");
      // A node that was read only in part could lose the annotation that protects its machine.
      checkFraming(request, NODES_FIELD);
      const { id, nodes: named } = decode(NodeGroupDeleteNodesRequest, request);
      const nodes = named.map(({ providerID, name, annotations }) => ({
        providerId: providerID,
        name,
        fake: Object.hasOwn(annotations, FAKE_NODE_ANNOTATION),
      }));
      const auditedNodes = nodes
        .slice(0, MOST_AUDITED_NODES)
        .map(({ providerId, name, fake }) => ({ providerId: audited(providerId), name: audited(name), fake }));
      return {
        asked: { group: audited(id), nodeCount: nodes.length, nodes: auditedNodes },
        apply: (context) => groups.deleteNodes(id, nodes, context),
      };
    },
  };
}

function audited(text: string): string {
  return plainText(text, LONGEST_NAME);
}

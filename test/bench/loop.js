import assert from "node:assert/strict";
import { providerMethods } from "../support/provider-client.js";
import { firstMachines } from "./stand-in/nodes.js";

const DEFAULTS = {
  scaleDownUtilizationThreshold: 0.5,
  scaleDownGpuUtilizationThreshold: 0.5,
  scaleDownUnneededDuration: { seconds: 600 },
  scaleDownUnreadyDuration: { seconds: 1200 },
  MaxNodeProvisionDuration: { seconds: 900 },
};

function call(method, request, check = () => {}) {
  return { method, request: providerMethods[method].requestSerialize(request), check };
}

/**
 * The calls of one loop of cluster-autoscaler 1.36 with nothing to scale and every node a candidate for scale-down, in
 * its order. Each has a check of the decoded reply.
 */
export function loopOf(size) {
  const machines = firstMachines(size);
  const managed = machines.filter(({ group }) => group);
  const unmanaged = machines.filter(({ group }) => !group);
  const ids = [...new Set(managed.map(({ group }) => group))];

  const groupForNode = ({ group = "", name, providerId, labels, annotations }) =>
    call("NodeGroupForNode", { node: { providerID: providerId, name, labels, annotations } }, ({ nodeGroup }) =>
      assert.equal(nodeGroup.id, group),
    );
  const options = ({ group }) =>
    call("NodeGroupGetOptions", { id: group, defaults: DEFAULTS }, (reply) =>
      assert.equal(reply.nodeGroupAutoscalingOptions, null),
    );
  const targetSizes = ids.map((id) =>
    call("NodeGroupTargetSize", { id }, ({ targetSize }) => assert.equal(targetSize, size.nodes / size.groups)),
  );
  const listed = ({ nodeGroups }) => nodeGroups.map(({ id }) => id);
  // The autoscaler remembers a node's group until the next Refresh, but asks again and again about a node with none.
  const strangers = (times) => Array(times).fill(unmanaged.map(groupForNode)).flat();
  const optionsTwice = managed.map(options).flatMap((each) => [each, each]);

  return [
    ...strangers(1),
    call("Refresh", {}),
    call("NodeGroups", {}, (reply) => assert.deepEqual(listed(reply), ids)),
    ...machines.map(groupForNode),
    ...targetSizes,
    ...strangers(2),
    ...optionsTwice,
    ...targetSizes,
    ...optionsTwice,
    ...targetSizes,
    ...strangers(3),
  ];
}

/** Throws unless every reply is right. They are in base64, by their call's place in the loop. A short one is null. */
export function checkReplies(loop, replies) {
  for (const [place, reply] of Object.entries(replies)) {
    const { method, check } = loop[place];
    check(providerMethods[method].responseDeserialize(Buffer.from(reply ?? "", "base64")));
  }
}

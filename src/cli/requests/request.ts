import type { KubeClient } from "../../cluster/api/client.js";
import { findCluster } from "../../cluster/api/find-cluster.js";
import { ignoreNotFound } from "../../cluster/api/kube-error.js";
import { nodeRecordOf, NODES_PATH, type RawNode } from "../../cluster/nodes/node-record.js";
import { nodeWriter } from "../../cluster/nodes/node-writer.js";
import type { NodeRecord } from "../../cluster/types.js";
import { systemClock as clock } from "../../support/clock.js";
import { GROUP_LABEL } from "../../support/node-marks.js";
import { plainText } from "../../support/text.js";
import { followRequests } from "./follow-requests.js";
import { requestKindOf, type Verb } from "./request-kinds.js";

const LABEL_VALUE = /^[A-Za-z0-9][\w.-]{0,62}$/;

export interface RequestFlags {
  readonly group?: string;
  readonly reason?: string;
  readonly cancel?: boolean;
  readonly wait?: boolean;
  /** In milliseconds. */
  readonly timeout?: number;
  readonly kubeconfig?: string;
  readonly context?: string;
}

/** Annotates Nodes, and changes none unless all of them can be asked for. */
export async function request(verb: Verb, names: readonly string[], flags: RequestFlags): Promise<number> {
  const kind = requestKindOf(verb, flags.cancel === true);
  // A new value is what lifts a halt.
  const reason = flags.reason || `asked at ${new Date(clock.wallTime()).toISOString()}`;
  const client = await findCluster(flags);
  try {
    const nodes = await (flags.group === undefined ? nodesNamed(client, names) : nodesOfGroup(client, flags.group));
    const strangers = nodes.filter(({ labels }) => !(GROUP_LABEL in labels));
    const faults = strangers.map(({ name }) => `${name} is no member of a group: it has no label ${GROUP_LABEL}`);
    if (kind.needsMember && faults.length > 0) throw new Error([...faults, "Nothing was changed."].join("\n"));
    for (const fault of faults) process.stderr.write(`warning: ${fault}\n`);

    for (const node of nodes) {
      await nodeWriter(client).update(node, {
        annotations: kind.annotationsFor(node, reason, flags.group !== undefined),
      });
      process.stdout.write(`${node.name}: ${kind.confirmationFor(node)}\n`);
    }
    return flags.wait ? await followRequests(client, nodes, kind, flags.timeout ?? Infinity) : 0;
  } finally {
    client.close();
  }
}

async function nodesNamed(client: KubeClient, given: readonly string[]): Promise<NodeRecord[]> {
  const nodes: NodeRecord[] = [];
  const faults: string[] = [];
  // `kubectl get nodes -o name` prints the prefix.
  for (const name of new Set(given.map((each) => each.trim().replace(/^nodes?\//, "")))) {
    const path = `${NODES_PATH}/${encodeURIComponent(name)}`;
    // An empty name, or one of dots, would address something else than a Node.
    const node = /\w/.test(name) && (await client.request<RawNode>({ method: "GET", path }).catch(ignoreNotFound));
    if (node) nodes.push(nodeRecordOf(node));
    else faults.push(`there is no Node named "${plainText(name)}"`);
  }
  if (faults.length > 0) throw new Error([...faults, "Nothing was changed."].join("\n"));
  return nodes;
}

async function nodesOfGroup(client: KubeClient, groupId: string): Promise<NodeRecord[]> {
  // Anything else would be read as more of the selector.
  if (!LABEL_VALUE.test(groupId)) throw new Error(`"${plainText(groupId)}" is not the id of a group`);
  const labelSelector = `${GROUP_LABEL}=${groupId}`;
  const { items } = await client.request<{ items: RawNode[] }>({
    method: "GET",
    path: NODES_PATH,
    query: { labelSelector },
  });
  if (items.length === 0) throw new Error(`the group ${groupId} has no Nodes: none has the label ${labelSelector}`);
  return items.map(nodeRecordOf);
}

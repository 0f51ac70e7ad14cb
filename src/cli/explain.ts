import type { NodeExplanation, PodExplanation } from "../status/explain/types.js";
import { plainText } from "../support/text.js";
import { outputFormat, type OutputFlags, type Views } from "./output/formats.js";
import { renderNodeExplanation, renderPodExplanation } from "./output/render-explanation.js";
import { wantsColour } from "./output/table.js";
import { ask, withStatusClient, type Terminal } from "./status-client.js";
import type { ConnectionFlags } from "./status-connection.js";
import { UsageError } from "./usage-error.js";

export interface ExplainFlags extends ConnectionFlags, OutputFlags {
  readonly namespace?: string;
}

const POD_VIEWS: Views<PodExplanation> = {
  table: renderPodExplanation,
  names: ({ name }) => [`pod/${name}`],
  rows: ({ groups }) => groups,
};
const NODE_VIEWS: Views<NodeExplanation> = {
  table: renderNodeExplanation,
  names: ({ name }) => [`node/${name}`],
  rows: ({ reasons }) => reasons,
};

/** Prints why a pod has no node. */
export async function explainPod(pod: string, flags: ExplainFlags, terminal: Terminal = process): Promise<number> {
  const request = readPodName(pod, flags.namespace);
  const format = outputFormat(flags, POD_VIEWS, { coloured: wantsColour(terminal.stdout, terminal.env) });
  return withStatusClient(flags, terminal, async (client) => {
    terminal.stdout.write(format.render(await ask(client.explainPod.bind(client), request)));
  });
}

/** Prints why a Node stays. */
export async function explainNode(node: string, flags: ExplainFlags, terminal: Terminal = process): Promise<number> {
  // As `kubectl get nodes -o name` prints it.
  const request = { name: node.replace(/^node\//, "") };
  const format = outputFormat(flags, NODE_VIEWS, { coloured: wantsColour(terminal.stdout, terminal.env) });
  return withStatusClient(flags, terminal, async (client) => {
    terminal.stdout.write(format.render(await ask(client.explainNode.bind(client), request)));
  });
}

function readPodName(text: string, flag: string | undefined): { namespace: string; name: string } {
  // With -n, a first part can only be the kind, as `kubectl get pods -o name` prints it.
  const [, namespace, name] =
    /^(?:([^/]+)\/)?([^/]+)$/.exec(flag === undefined ? text : text.replace(/^pod\//, "")) ?? [];
  if (name === undefined) throw new UsageError(`name the pod as NAMESPACE/NAME, not as "${plainText(text, 100)}"`);
  if (namespace !== undefined && flag !== undefined && namespace !== flag) {
    throw new UsageError(plainText(`two namespaces are given: ${namespace} and ${flag}`));
  }
  return { namespace: namespace ?? flag ?? "default", name };
}

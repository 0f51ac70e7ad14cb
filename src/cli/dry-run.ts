import { connectCluster } from "../cluster/api/connect-cluster.js";
import type { Config } from "../config/types.js";
import type { Action } from "../groups/model/actions.js";
import { describeAbandoned } from "../status/wording.js";
import { plainText } from "../support/text.js";
import { checkCredentialFiles } from "./check-credential-files.js";
import { inspect, type GroupInspection } from "../server/inspect.js";

/** Prints what `serve` would do first, and changes nothing. The exit code is 1 if some of it could not be known. */
export async function dryRun(config: Config): Promise<number> {
  await checkCredentialFiles(config);
  const client = config.kubernetes && (await connectCluster(config.kubernetes));
  const { groups, abandoned, nodes } = await inspect(config, client).finally(() => client?.close());
  const blind =
    nodes && nodes.health.state !== "fresh" ? [`cannot read Nodes: ${plainText(nodes.health.message)}`] : [];
  const left = abandoned.groups.map((group) => plainText(describeAbandoned(group), 2000));
  if (abandoned.error !== undefined) left.push(`cannot tell which groups were removed: ${abandoned.error}`);
  process.stdout.write([...blind, ...groups.flatMap(describeGroup), ...left, "Nothing was changed.", ""].join("\n"));
  return blind.length === 0 && groups.every(({ status }) => status === "ok") ? 0 : 1;
}

function describeGroup(group: GroupInspection): string[] {
  const { id, minSize, maxSize, paused } = group.config;
  if (group.status !== "ok") return [`${id}: cannot tell: ${group.error}`];
  const { view, adopted, replaced, actions } = group.preview;
  const steps = [
    ...adopted.map((name) => `would adopt ${name}`),
    ...replaced.map(({ member, node = member, reason, verb }) => `would ${verb} ${node}: ${reason}`),
    ...actions.map((action) => `would ${describeAction(action, view.kind === "pool")}`),
    ...view.unmatched.map(({ name, reason }) => `would leave ${name} unmatched: ${reason}`),
  ];
  return [
    `${id}: target size ${view.targetSize} (min ${minSize}, max ${maxSize})${paused ? ", paused" : ""}`,
    ...(steps.length > 0 ? steps : ["nothing to do"]).map((step) => `  ${plainText(step)}`),
  ];
}

function describeAction(action: Action, isPool: boolean): string {
  switch (action.operation) {
    case "start":
      return `${isPool ? "power on" : "create"} ${action.machine.name}`;
    case "stop":
    case "sweep":
      return `${isPool ? "power off" : "delete"} ${action.machine.name}`;
    case "restart":
    case "switchOff":
    case "switchOn":
      return `restart ${action.machine.name}`;
    case "examine":
      return `look at the pods of ${action.subject}`;
    case "evict":
      return `drain ${action.node.name}`;
    case "resize":
      return `resize to ${action.size}`;
    case "deleteNode":
      return `delete Node ${action.node.name}`;
    case "revokeToken":
      return `revoke the join token of ${action.subject}`;
    case "updateNode": {
      const {
        providerId,
        labels = {},
        addTaints = [],
        unschedulable,
        annotations = {},
        removeTaintKeys = [],
      } = action.change;
      const changes = [
        ...(providerId === undefined ? [] : [`provider id ${providerId}`]),
        ...Object.entries(labels).map(([key, value]) => `label ${key}=${value}`),
        ...addTaints.map(({ key, effect }) => `taint ${key}:${effect}`),
        ...removeTaintKeys.map((key) => `lift taint ${key}`),
        ...Object.entries(annotations).map(([key, value]) =>
          value === null ? `remove annotation ${key}` : `annotation ${key}`,
        ),
        ...(unschedulable === undefined ? [] : [unschedulable ? "cordon" : "uncordon"]),
      ];
      return `update Node ${action.node.name}: ${changes.join(", ")}`;
    }
  }
}

import type { NodeTemplate } from "../drivers/runtime/driver-group.js";
import { hugePagesIn, type Resources } from "../support/quantity.js";
import type { Taint } from "../support/taint.js";
import type { GroupSettings } from "./schema/settings-schema.js";

export const DEFAULT_PODS = 110;

// The only GPU that every release of the autoscaler knows. With the label and another one, a Node would never count as Ready.
const AWAITED_GPU = "nvidia.com/gpu";
// The autoscaler's own word for a GPU of no known type.
const UNNAMED_GPU_TYPE = "generic";

/** The template as it was written, with what a kubelet and the autoscaler take for granted. */
export function nodeTemplateOf(given: GroupSettings["template"], gpuLabel: string): NodeTemplate {
  const { pods = DEFAULT_PODS } = given.capacity;
  const capacity = { ...given.capacity, pods } as Resources;
  const amounts = Object.entries(capacity).filter(([, amount]) => amount !== undefined);
  const allocatable = amounts.map(([name, amount]): [string, number] => {
    const rest = amount - (given.reserved[name] ?? 0);
    // In binary, 0.3 less 0.1 is not 0.2.
    if (name === "cpu") return [name, Math.round(rest * 1000) / 1000];
    // If nothing would be left, `reserved` holds the huge pages already. That gets a warning.
    return [name, name === "memory" && rest > hugePagesIn(capacity) ? rest - hugePagesIn(capacity) : rest];
  });
  // The label makes the autoscaler wait for the device plugin. Without it, it starts another machine for the same pod.
  const lacksGpuLabel = Boolean(capacity[AWAITED_GPU]) && !Object.hasOwn(given.labels, gpuLabel);
  return {
    capacity: Object.fromEntries(amounts),
    allocatable: Object.fromEntries(allocatable),
    labels: lacksGpuLabel ? { [gpuLabel]: UNNAMED_GPU_TYPE, ...given.labels } : given.labels,
    suppliedLabel: lacksGpuLabel ? gpuLabel : undefined,
    taints: given.taints.map(withoutEmptyValue),
    startupTaints: given.startupTaints.map(withoutEmptyValue),
  };
}

function withoutEmptyValue({ key, value, effect }: Taint): Taint {
  return value ? { key, value, effect } : { key, effect };
}

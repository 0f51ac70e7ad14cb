import type { Resources } from "../../support/quantity.js";
import type { Usage } from "../types.js";

// Whole devices only. Vendors also publish slices and memory (nvidia.com/mig-1g.5gb, nvidia.com/gpumem), which do not add up.
const GPU_RESOURCE = /\/gpu$|^gpu\.intel\.com\/(?:i915|xe)$/;

/** Cores, bytes and GPUs of any vendor, out of a Node's allocatable or a pod's requests. */
export function usageOf(resources: Resources): Usage {
  let gpu = 0;
  for (const [name, amount] of Object.entries(resources)) if (GPU_RESOURCE.test(name)) gpu += amount;
  return { cpu: resources.cpu ?? 0, memory: resources.memory ?? 0, gpu };
}

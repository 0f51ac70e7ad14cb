import type { Owner } from "./top-owner.js";

/** `Kind namespace/name`. A pod with no owner is its own workload. */
export function workloadName(owner: Owner | undefined, namespace: string, podName: string): string {
  return `${owner?.kind ?? "Pod"} ${namespace}/${owner?.name ?? podName}`;
}

import { GROUP_LABEL } from "../support/node-marks.js";
import type { GroupConfig } from "./types.js";

/** Every kubelet sets these and many pods select on them, but the autoscaler does not add them. */
export const ASSUMED_LABELS = { "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64" } as const;

export function templateNodeName({ id }: GroupConfig): string {
  return `template-node-for-${id}-0`;
}

/** The labels that a new Node of the group is expected to have. */
export function templateLabels({ id, template }: GroupConfig, hostname: string): Record<string, string> {
  return {
    ...ASSUMED_LABELS,
    "kubernetes.io/hostname": hostname,
    ...template.labels,
    [GROUP_LABEL]: id,
  };
}

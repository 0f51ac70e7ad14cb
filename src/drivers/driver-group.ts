import { createHash } from "node:crypto";
import type { GroupConfig } from "../config/types.js";
import { formatResources } from "../support/quantity.js";
import type { DriverGroup } from "./contract.js";

/**
 * Cluster, group and a short hash of both. The hash tells cluster `a-b` with group `c` from cluster `a` with group
 * `b-c`. At most 57 characters, which leaves 6 of a DNS label for the random part.
 */
export function namePrefixOf(owner: string, groupId: string): string {
  const hash = createHash("sha256").update(`${owner}/${groupId}`).digest().readUInt32BE();
  return `${owner}-${groupId}-${(hash % 36 ** 4).toString(36).padStart(4, "0")}-`;
}

/** A configured group as its driver sees it. */
export function driverGroupOf(owner: string, { id, machine, template }: GroupConfig): DriverGroup {
  return {
    id,
    machine,
    namePrefix: namePrefixOf(owner, id),
    template: {
      capacity: formatResources(template.capacity),
      allocatable: formatResources(template.allocatable),
      labels: template.labels,
      taints: template.taints,
    },
  };
}

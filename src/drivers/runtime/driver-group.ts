import { createHash } from "node:crypto";
import { formatResources, type Resources } from "../../support/quantity.js";
import type { Taint } from "../../support/taint.js";
import type { DriverGroup } from "../contract.js";

export interface NodeTemplate {
  readonly capacity: Resources;
  readonly allocatable: Resources;
  /** Those that were configured, and the GPU label. The well-known os and arch labels are not defaulted here. */
  readonly labels: Readonly<Record<string, string>>;
  /** The key of a label that kubellows supplied. A Node that has it with another value keeps that. */
  readonly suppliedLabel?: string;
  readonly taints: readonly Taint[];
  /** Given to the kubelet and lifted by a daemon. They are never written to a Node, or shown to the autoscaler. */
  readonly startupTaints: readonly Taint[];
}

/**
 * Cluster, group and a short hash of both. The hash tells cluster `a-b` with group `c` from cluster `a` with group
 * `b-c`. At most 57 characters, which leaves 6 of a DNS label for the random part.
 */
export function namePrefixOf(owner: string, groupId: string): string {
  const hash = createHash("sha256").update(`${owner}/${groupId}`).digest().readUInt32BE();
  return `${owner}-${groupId}-${(hash % 36 ** 4).toString(36).padStart(4, "0")}-`;
}

/** A configured group as its driver sees it. */
export function driverGroupOf(
  owner: string,
  { id, machine, template }: { id: string; machine: unknown; template: NodeTemplate },
): DriverGroup {
  return {
    id,
    machine,
    namePrefix: namePrefixOf(owner, id),
    template: {
      capacity: formatResources(template.capacity),
      allocatable: formatResources(template.allocatable),
      labels: template.labels,
      taints: template.taints,
      ...(template.startupTaints.length > 0 && { startupTaints: template.startupTaints }),
    },
  };
}

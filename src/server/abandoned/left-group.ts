import type { Config, GroupConfig } from "../../config/types.js";
import type { DriverKind } from "../../drivers/contract.js";
import { hostNamesIn } from "../../drivers/kit/machine-conventions.js";
import type { DriverConfig, DriverIdentity } from "../../drivers/runtime/driver-config.js";
import type { GroupView } from "../../groups/types.js";
import type { StoredGroup } from "../../state/store.js";

/** What is known of a group that had members when it left the configuration. */
export interface LeftGroup {
  readonly id: string;
  readonly kind: DriverKind;
  /** Absent in state of format 1. */
  readonly backend?: DriverIdentity;
  /** The name of each machine's Node, by the machine's name. */
  readonly machines: ReadonlyMap<string, string>;
  /** Where its state is. */
  readonly place?: string;
}

/** How the group was configured, which only the process that saw it leave knows. */
export interface Origin {
  readonly group: GroupConfig;
  readonly driver: DriverConfig;
}

export function leftInStore({ id, place, record }: StoredGroup): LeftGroup | undefined {
  if (!record?.members.length) return undefined;
  const machines = record.members.map(({ machineName, node }) => ({ machineName, nodeName: node?.name }));
  return { id, kind: record.kind, backend: record.backend, machines: byMachineName(machines), place };
}

export function leftInView({ config, kind, members }: GroupView, { identity }: DriverConfig): LeftGroup | undefined {
  return members.length > 0 ? { id: config.id, kind, backend: identity, machines: byMachineName(members) } : undefined;
}

function byMachineName(members: readonly { machineName?: string; nodeName?: string }[]): Map<string, string> {
  return new Map(
    members.flatMap(({ machineName, nodeName }) => (machineName ? [[machineName, nodeName ?? machineName]] : [])),
  );
}

/** The machines that the configured groups look after or report. A renamed pool's hosts are among them. */
export function claimedMachines({ groups }: Config, views: readonly GroupView[]): Set<string> {
  const configured = new Set(groups.map(({ id }) => id));
  const listed = views
    .filter(({ config }) => configured.has(config.id))
    .flatMap(({ members, unmatched, idleHosts }) => [
      ...members.flatMap(({ machineName }) => machineName ?? []),
      ...[...unmatched, ...idleHosts].map(({ name }) => name),
    ]);
  return new Set([...listed, ...groups.flatMap(({ machine }) => hostNamesIn(machine).map(({ name }) => name))]);
}

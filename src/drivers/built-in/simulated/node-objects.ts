import type { V1Node } from "@kubernetes/client-node";
import type { DriverGroup } from "../../contract.js";
import type { MachineSpec } from "./schemas.js";
import { providerIdOf, type SimulatedMachine } from "./simulated-machine.js";

const GROUP_ANNOTATION = "kubellows.dev/simulated-group";
/** Put on a Node by hand, it makes that one machine hang: with `forever` past a restart, else until one. */
export const HANG_ANNOTATION = "kubellows.dev/simulated-hang";
const LEASE_SECONDS = 40;

export interface SeenNode {
  readonly uid: string;
  /** Set only on a Node that a simulated machine registered. */
  readonly groupKey?: string;
  readonly bootId?: string;
  readonly ready?: string;
  readonly hang?: string;
  readonly taintKeys: readonly string[];
}

export function seenNodeOf({ metadata, spec, status }: V1Node): SeenNode {
  return {
    uid: metadata?.uid ?? "",
    groupKey: metadata?.annotations?.[GROUP_ANNOTATION],
    hang: metadata?.annotations?.[HANG_ANNOTATION],
    taintKeys: spec?.taints?.map(({ key }) => key) ?? [],
    bootId: status?.nodeInfo?.bootID,
    ready: status?.conditions?.find(({ type }) => type === "Ready")?.status,
  };
}

export function newNode(machine: SimulatedMachine, group: DriverGroup<MachineSpec>, now: number): object {
  const providerIds = { same: providerIdOf(machine.name), empty: undefined, other: `other://${machine.systemUuid}` };
  return {
    metadata: {
      name: machine.name,
      labels: labelsOf(machine, group),
      annotations: { [GROUP_ANNOTATION]: machine.groupKey },
    },
    spec: {
      providerID: providerIds[group.machine.nodeProviderId],
      taints: [...group.template.taints, ...(group.template.startupTaints ?? [])],
    },
    status: readyStatus(machine, group, now),
  };
}

export function readyStatus(machine: SimulatedMachine, group: DriverGroup<MachineSpec>, now: number): object {
  const time = new Date(now).toISOString();
  const labels = labelsOf(machine, group);
  const condition = (type: string, status: string, reason: string): object => ({
    type,
    status,
    reason,
    message: "reported by a simulated kubelet",
    lastHeartbeatTime: time,
    lastTransitionTime: time,
  });
  return {
    capacity: group.template.capacity,
    allocatable: group.template.allocatable,
    addresses: [
      ...(machine.address ? [{ type: "InternalIP", address: machine.address }] : []),
      { type: "Hostname", address: machine.name },
    ],
    nodeInfo: {
      systemUUID: machine.systemUuid,
      bootID: machine.bootId,
      operatingSystem: labels["kubernetes.io/os"],
      architecture: labels["kubernetes.io/arch"],
      osImage: machine.image ?? "simulated",
    },
    conditions: [
      condition("MemoryPressure", "False", "KubeletHasSufficientMemory"),
      condition("DiskPressure", "False", "KubeletHasNoDiskPressure"),
      condition("PIDPressure", "False", "KubeletHasSufficientPID"),
      condition("Ready", "True", "KubeletReady"),
    ],
  };
}

/** What the node controller would write a minute later. Like that, it leaves the last heartbeat as it was. */
export function silentStatus(now: number): object {
  const lastTransitionTime = new Date(now).toISOString();
  const message = "the simulated machine is off or hangs";
  return {
    conditions: [{ type: "Ready", status: "Unknown", reason: "NodeStatusUnknown", message, lastTransitionTime }],
  };
}

export function nodeLease(name: string, nodeUid: string, now: number): object {
  return {
    apiVersion: "coordination.k8s.io/v1",
    kind: "Lease",
    metadata: ownedByNode(name, nodeUid),
    spec: {
      holderIdentity: name,
      leaseDurationSeconds: LEASE_SECONDS,
      // The API takes this time with microseconds only.
      renewTime: new Date(now).toISOString().replace("Z", "000Z"),
    },
  };
}

/** A real kubelet makes one too. With CSI-aware scheduling, the autoscaler does nothing while a Node lacks it. */
export function csiNode(name: string, nodeUid: string): object {
  return {
    apiVersion: "storage.k8s.io/v1",
    kind: "CSINode",
    metadata: ownedByNode(name, nodeUid),
    spec: { drivers: [] },
  };
}

function ownedByNode(name: string, uid: string): object {
  return { name, ownerReferences: [{ apiVersion: "v1", kind: "Node", name, uid }] };
}

function labelsOf({ name }: SimulatedMachine, { template }: DriverGroup<MachineSpec>): Record<string, string> {
  return {
    "kubernetes.io/os": "linux",
    "kubernetes.io/arch": "amd64",
    ...template.labels,
    "kubernetes.io/hostname": name,
  };
}

import type { V1Node } from "@kubernetes/client-node";
import type { DriverGroup } from "../../contract.js";
import type { MachineSpec } from "./schemas.js";
import { providerIdOf, type SimulatedMachine } from "./simulated-machine.js";

const GROUP_ANNOTATION = "kubellows.dev/simulated-group";
const LEASE_SECONDS = 40;

export interface SeenNode {
  readonly uid: string;
  /** Set only on a Node that a simulated machine registered. */
  readonly groupKey?: string;
  readonly bootId?: string;
  readonly ready?: string;
}

export function seenNodeOf({ metadata, status }: V1Node): SeenNode {
  return {
    uid: metadata?.uid ?? "",
    groupKey: metadata?.annotations?.[GROUP_ANNOTATION],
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
    addresses: [{ type: "Hostname", address: machine.name }],
    nodeInfo: {
      systemUUID: machine.systemUuid,
      bootID: machine.bootId,
      operatingSystem: labels["kubernetes.io/os"],
      architecture: labels["kubernetes.io/arch"],
      osImage: "simulated",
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
  const message = "the simulated machine is off";
  return {
    conditions: [{ type: "Ready", status: "Unknown", reason: "NodeStatusUnknown", message, lastTransitionTime }],
  };
}

export function nodeLease(name: string, nodeUid: string, now: number): object {
  return {
    apiVersion: "coordination.k8s.io/v1",
    kind: "Lease",
    metadata: { name, ownerReferences: [{ apiVersion: "v1", kind: "Node", name, uid: nodeUid }] },
    spec: {
      holderIdentity: name,
      leaseDurationSeconds: LEASE_SECONDS,
      // The API takes this time with microseconds only.
      renewTime: new Date(now).toISOString().replace("Z", "000Z"),
    },
  };
}

function labelsOf({ name }: SimulatedMachine, { template }: DriverGroup<MachineSpec>): Record<string, string> {
  return {
    "kubernetes.io/os": "linux",
    "kubernetes.io/arch": "amd64",
    ...template.labels,
    "kubernetes.io/hostname": name,
  };
}

import type { DriverKind, MachineError, MachineState } from "../drivers/contract.js";
import type { DriverIdentity } from "../drivers/runtime/driver-config.js";

// These types are the stored format. Times are milliseconds since the epoch.

export interface NodeRef {
  readonly name: string;
  readonly uid: string;
}

/** One unit of a group's target size, from the moment it is asked for until its machine is gone. */
export interface Member {
  /** Never reused. Its placeholder id is made from it. */
  readonly name: string;
  /** What the driver calls its machine. Absent while a scaling group has not supplied one. */
  readonly machineName?: string;
  readonly requestedAt: number;
  /** The hash that format 1 goes by. Absent on a member that was adopted. */
  readonly revision?: string;
  /** What its machine was made from, with the version of the hash. Absent while that is not known. */
  readonly stamp?: string;
  readonly address?: string;
  readonly adopted?: boolean;
  /** The backend accepted its create or power-on. */
  readonly accepted?: boolean;
  /** The backend's own handle. */
  readonly machineId?: string;
  /** As last listed. Absent until it has been listed. */
  readonly machineState?: MachineState;
  /** Its machine has been seen running. Never cleared. */
  readonly ran?: boolean;
  /** When its Node was first seen Ready. Never cleared. */
  readonly joinedAt?: number;
  /** The ids that it has had besides its placeholder. The last one is its instance id. */
  readonly ids?: readonly string[];
  /** Its Node as last seen. */
  readonly node?: NodeRef;
  /** That Node has been given the template's labels and taints. */
  readonly nodePrepared?: boolean;
  /** In a pool: the report stamp of a Node that was still Ready at power-on, from the boot before. */
  readonly staleReport?: string;
  /** A bootstrap token may exist for it. */
  readonly holdsToken?: boolean;
  readonly failure?: MachineError;
  readonly deleting?: boolean;
  /** Absent for a removal that an earlier release saved. */
  readonly removal?: Removal;
  /** The bad conditions that its Node has been seen with, by type. */
  readonly unwell?: Readonly<Record<string, Episode>>;
  /** When a repair last restarted it. */
  readonly restartedAt?: number;
  /** Its drain stuck and was undone. It is not tried again before `until`. */
  readonly postponed?: { readonly until: number; readonly message: string };
  /** A halt has answered the operator's request that is on its Node, so that request does not lift the halt. */
  readonly requestAnswered?: boolean;
}

/** What was true when a member's removal was asked for, to tell later whether the request still holds. */
export interface Removal {
  /** Absent if the clock has made it meaningless. */
  readonly askedAt?: number;
  /** It was asked for in the belief that the member had no Node. */
  readonly undrained?: boolean;
  readonly bootId?: string;
  /** Its Node had the taint of a drain. */
  readonly tainted?: boolean;
  /** Its machine was missing from the listings already, so they cannot show that the delete worked. */
  readonly unlisted?: boolean;
}

/** Something that began, and may have ended not long ago. */
export interface Episode {
  readonly since: number;
  readonly endedAt?: number;
}

export type RetireReason = "Outdated" | "Expired" | "Unhealthy" | "Requested";

/** One replacement, repair or removal that kubellows carries out by itself. */
export interface Retirement {
  /** The member that is to go, or to be restarted. */
  readonly member: string;
  readonly reason: RetireReason;
  /**
   * - `surge`: launching, draining, soaking, deleting.
   * - `in-place`: draining, deleting, launching, soaking.
   * - `remove`: draining, deleting.
   * - `roll-back`, of a successor that is not wanted after all: spare, draining, deleting.
   * - `restart`: stopping (only where that takes two calls), restarting, recovering.
   */
  readonly way: "surge" | "in-place" | "remove" | "roll-back" | "restart";
  readonly step: "launching" | "draining" | "soaking" | "deleting" | "spare" | "stopping" | "restarting" | "recovering";
  /** When the step began. */
  readonly since: number;
  readonly successor?: string;
  /** In a roll-back, the old member. While that cannot take the pods back, this one stays as a spare. */
  readonly returnsTo?: string;
  /** The member's stamp, which outlasts it. */
  readonly stamp?: string;
  /**
   * The workloads on its Node that were well before the drain. Absent until they have been looked at. In a roll-back,
   * those whose broken pods are still to be fetched back from other new members.
   */
  readonly workloads?: readonly string[];
  /** The fewest pods that its Node has had in this drain, and since when. */
  readonly progress?: { readonly pods: number; readonly at: number };
  /** Since when its successor or, in a roll-back, the member itself, which was fit for pods, no longer is. */
  readonly unfitSince?: number;
  /** When each unwell pod of those workloads was first seen so, by UID. */
  readonly suspects?: Readonly<Record<string, number>>;
}

export interface Rollout {
  /** Successors that have failed in a row. */
  readonly failures?: number;
  /** No successor is added before this. */
  readonly notBefore?: number;
  /** The backend was full, so until then members are replaced in place. */
  readonly fullUntil?: number;
  /** It holds for as long as the group has that stamp. */
  readonly halted?: { readonly stamp: string; readonly message: string };
  /** The stamp whose members broke a workload. It outlasts the halt for as long as one of them is left. */
  readonly faultyStamp?: string;
}

/** What is kept of a member that is gone. */
export interface Tombstone {
  readonly name: string;
  readonly machineName?: string;
  readonly ids?: readonly string[];
  readonly goneAt: number;
  /** A machine of that name which turns up is the late result of our own call, and is removed. */
  readonly sweeps?: boolean;
  /** The Node that it had. */
  readonly node?: NodeRef;
  readonly holdsToken?: boolean;
  /** Its machine went missing, and was never deleted. */
  readonly vanished?: boolean;
  /** Kept from other members, because its machine may still exist. */
  readonly address?: string;
}

/** All that is durable about one group. */
export interface GroupRecord {
  readonly kind: DriverKind;
  /** The driver that its machines were made by. */
  readonly backend?: DriverIdentity;
  readonly members: readonly Member[];
  readonly tombstones: readonly Tombstone[];
  /** In a pool: hosts that are passed over until the given time. */
  readonly cooldowns?: readonly { readonly host: string; readonly until: number }[];
  /** In a scaling group: the backend has yet to be told of a change in size. */
  readonly resizePending?: boolean;
  /** In a scaling group: machines that no member asked for, so that none takes them for its own later. */
  readonly strangers?: readonly string[];
  /** In a pool: Nodes with the system UUID of a host, as they were while that host was off. */
  readonly lookalikes?: readonly { readonly uid: string; readonly bootId: string; readonly ready: boolean }[];
  readonly retirements?: readonly Retirement[];
  readonly rollout?: Rollout;
  /** Most of the group was missing or unready together. */
  readonly outage?: Episode;
  /** More of the group was unwell than `repair.maxUnhealthy` allows. */
  readonly breaker?: Episode;
  /** The addresses that have been given back, the longest free first. */
  readonly freedAddresses?: readonly string[];
  /** `setup` stands for the configuration that it happened under. */
  readonly lastFailure?: MachineError & { readonly setup: string };
}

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
  /** The group's revision when it was asked for. Absent on a member that was adopted. */
  readonly revision?: string;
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
}

import type { BoundPod, DrainObstacle, NodeChange, PodRef, UnwellPod } from "../../cluster/types.js";
import type { MachineRef } from "../../drivers/contract.js";
import type { NodeRef } from "../../state/group-record.js";

/**
 * One call to the driver or the cluster. `subject` names the member, tombstone or host that it is for.
 *
 * `start` and `stop` begin and end a member's life, and `sweep` removes what turns up after it. `restart`, `switchOff`
 * and `switchOn` are a repair's.
 */
export type Action = { readonly subject: string } & (
  | { readonly operation: "start"; readonly machine: MachineRef; readonly address?: string }
  | { readonly operation: "stop" | "sweep" | "restart" | "switchOff" | "switchOn"; readonly machine: MachineRef }
  | { readonly operation: "resize"; readonly size: number }
  | { readonly operation: "updateNode"; readonly node: NodeRef; readonly change: NodeChange }
  | { readonly operation: "deleteNode"; readonly node: NodeRef }
  | { readonly operation: "revokeToken" }
  // With no `workloads`, those of the Node's own pods are looked at.
  | { readonly operation: "examine"; readonly node?: NodeRef; readonly workloads?: readonly string[] }
  | {
      readonly operation: "evict";
      readonly node: NodeRef;
      readonly pods: readonly (PodRef & Pick<BoundPod, "ready">)[];
      /** Which pods are deleted if a budget refuses their eviction. */
      readonly override: "none" | "unready" | "all";
    }
);

export type Operation = Action["operation"];

/** What an `examine` found. */
export interface Examination {
  readonly pods: readonly BoundPod[];
  readonly obstacles: readonly DrainObstacle[];
  readonly unwell: readonly UnwellPod[];
}

/** What a call that succeeded has to tell. */
export interface Answer {
  readonly machineId?: string;
  readonly examination?: Examination;
  /** Why an eviction was refused. */
  readonly refusal?: string;
}

/** The subject of an action that is for the whole group. No member has this name. */
export const WHOLE_GROUP = "";

/** Each lane has a limit of its own, so that calls which hang in one hold up no other. */
export type Lane = "create" | "driver" | "write" | "read";

/** `repeatAfterMs` is the wait after a success: an action is still wanted until a listing or the watch shows its effect. */
export const OPERATIONS: Readonly<Record<Operation, { readonly lane: Lane; readonly repeatAfterMs: number }>> = {
  start: { lane: "create", repeatAfterMs: 30_000 },
  stop: { lane: "driver", repeatAfterMs: 30_000 },
  sweep: { lane: "driver", repeatAfterMs: 30_000 },
  restart: { lane: "driver", repeatAfterMs: 30_000 },
  switchOff: { lane: "driver", repeatAfterMs: 30_000 },
  switchOn: { lane: "driver", repeatAfterMs: 30_000 },
  resize: { lane: "driver", repeatAfterMs: 1000 },
  updateNode: { lane: "write", repeatAfterMs: 2000 },
  deleteNode: { lane: "write", repeatAfterMs: 5000 },
  revokeToken: { lane: "write", repeatAfterMs: 5000 },
  evict: { lane: "write", repeatAfterMs: 1000 },
  examine: { lane: "read", repeatAfterMs: 100 },
};

export function callsDriver(operation: Operation): boolean {
  const { lane } = OPERATIONS[operation];
  return lane === "create" || lane === "driver";
}

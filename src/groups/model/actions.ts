import type { NodeChange } from "../../cluster/types.js";
import type { MachineRef } from "../../drivers/contract.js";
import type { NodeRef } from "../../state/group-record.js";

/** One call to the driver or the cluster. `subject` names the member, tombstone or host that it is for. */
export type Action = { readonly subject: string } & (
  | { readonly operation: "start" | "stop" | "sweep"; readonly machine: MachineRef }
  | { readonly operation: "resize"; readonly size: number }
  | { readonly operation: "updateNode"; readonly node: NodeRef; readonly change: NodeChange }
  | { readonly operation: "deleteNode"; readonly node: NodeRef }
  | { readonly operation: "revokeToken" }
);

export type Operation = Action["operation"];

/** The subject of an action that is for the whole group. No member has this name. */
export const WHOLE_GROUP = "";

export function callsDriver(operation: Operation): boolean {
  return operation === "start" || operation === "stop" || operation === "sweep" || operation === "resize";
}

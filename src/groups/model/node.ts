import type { NodeRecord } from "../../cluster/types.js";
import {
  DRAINING_TAINT,
  HOLD_ANNOTATION,
  OWN_MARKS_ANNOTATION,
  PROGRESS_ANNOTATION,
  REMOVE_ANNOTATION,
  REPLACE_ANNOTATION,
  REQUESTED_FOR_ANNOTATION,
  TO_BE_DELETED_TAINT,
} from "../../support/node-marks.js";

/**
 * What kubellows notes on a Node about marks that others set too. The first three say that it set that mark itself.
 * `keep-cordon` says that a cordon on this Node is an operator's, even beside the autoscaler's taint.
 */
export type OwnMark = "cordon" | "scale-down-disabled" | "out-of-service" | "keep-cordon";

export function isReady(node: NodeRecord | undefined): boolean {
  return node?.ready === "True";
}

export function hasTaint(node: NodeRecord, key: string): boolean {
  return node.taints.some((taint) => taint.key === key);
}

/** The autoscaler's or ours. */
export function hasDrainTaint(node: NodeRecord): boolean {
  return hasTaint(node, TO_BE_DELETED_TAINT) || hasTaint(node, DRAINING_TAINT);
}

export function ownMarksOf(node: NodeRecord): readonly string[] {
  return node.annotations[OWN_MARKS_ANNOTATION]?.split(",") ?? [];
}

/** Whether an operator has been told that its machine is being removed. */
export function saysDeleting(node: NodeRecord | undefined): boolean {
  return node?.annotations[PROGRESS_ANNOTATION]?.startsWith("Deleting") === true;
}

export function isHeld(node: NodeRecord | undefined): boolean {
  return node?.annotations[HOLD_ANNOTATION] !== undefined;
}

/** What an operator has asked for. Of both, a replacement is the one that leaves pods a place. */
export function requestOn(node: NodeRecord | undefined): "replace" | "remove" | undefined {
  if (node?.annotations[REPLACE_ANNOTATION] !== undefined) return "replace";
  return node?.annotations[REMOVE_ANNOTATION] === undefined ? undefined : "remove";
}

export function isRequestedByName(node: NodeRecord | undefined): boolean {
  return requestOn(node) !== undefined && node?.annotations[REQUESTED_FOR_ANNOTATION] === undefined;
}

/** The autoscaler cordons and taints in one write, so a cordon on its own is not the autoscaler's. */
export function hasOperatorsCordon(node: NodeRecord): boolean {
  const marks = node.unschedulable ? ownMarksOf(node) : undefined;
  if (!marks || marks.includes("cordon")) return false;
  return marks.includes("keep-cordon") || !hasTaint(node, TO_BE_DELETED_TAINT);
}

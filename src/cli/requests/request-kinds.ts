import type { NodeRecord } from "../../cluster/types.js";
import { saysDeleting } from "../../groups/model/node.js";
import {
  HOLD_ANNOTATION,
  OWN_MARKS_ANNOTATION,
  PROGRESS_ANNOTATION,
  REMOVE_ANNOTATION,
  REPLACE_ANNOTATION,
  REQUESTED_FOR_ANNOTATION,
} from "../../support/node-marks.js";

export type Verb = "replace" | "remove" | "hold" | "release";

/** Where a request stands, as far as its Node shows. */
interface Progress {
  readonly state: "waiting" | "done" | "halted" | "failed";
  /** Empty until kubellows has said something. */
  readonly text: string;
}

export interface RequestKind {
  /** The line that confirms it, for the Node as it was before. */
  confirmationFor(node: NodeRecord): string;
  /** Only a member can be replaced or removed, but a pool's host can be held before it has ever been one. */
  readonly needsMember: boolean;
  annotationsFor(node: NodeRecord, reason: string, isForGroup: boolean): Record<string, string | null>;
  /** `node` is undefined once it has been deleted. */
  progressOf(node: NodeRecord | undefined): Progress;
}

const HAS_ENDED = /^(Done|Halted)\b/;

function caveatFor(node: NodeRecord): string {
  return saysDeleting(node) ? ", but its delete may have gone out already, and then the machine still goes" : "";
}

function retirement(key: string, otherKey: string, noun: string): RequestKind {
  return {
    confirmationFor: ({ annotations }) =>
      `${noun} requested${HOLD_ANNOTATION in annotations ? ", for when its hold is released" : ""}`,
    needsMember: true,
    annotationsFor: ({ annotations }, reason, isForGroup) => ({
      [key]: reason,
      [otherKey]: null,
      [REQUESTED_FOR_ANNOTATION]: isForGroup ? "group" : null,
      // Or the end of an earlier request would be taken for this one's.
      ...(HAS_ENDED.test(annotations[PROGRESS_ANNOTATION] ?? "") && { [PROGRESS_ANNOTATION]: null }),
    }),
    progressOf(node) {
      if (!node) return { state: "done", text: "Done" };
      const text = node.annotations[PROGRESS_ANNOTATION] ?? "";
      if (text.startsWith("Halted")) return { state: "halted", text };
      // A delete may have gone out before the request was called off.
      if (key in node.annotations || saysDeleting(node)) return { state: "waiting", text };
      if (text.startsWith("Done")) return { state: "done", text };
      return { state: "failed", text: "the request was called off" };
    },
  };
}

function cancellation(key: string, noun: string): RequestKind {
  return {
    confirmationFor: (node) =>
      key in node.annotations ? `${noun} called off${caveatFor(node)}` : `no ${noun} had been requested`,
    needsMember: false,
    annotationsFor: ({ annotations }) => ({
      [key]: null,
      ...(key in annotations && { [REQUESTED_FOR_ANNOTATION]: null }),
    }),
    progressOf(node) {
      if (!node) return { state: "failed", text: "too late: the Node is gone" };
      const text = node.annotations[PROGRESS_ANNOTATION] ?? "";
      return text === "" || HAS_ENDED.test(text) ? { state: "done", text: "Done" } : { state: "waiting", text };
    },
  };
}

const hold: RequestKind = {
  confirmationFor: (node) => `held${caveatFor(node)}`,
  needsMember: false,
  annotationsFor: (_node, reason) => ({ [HOLD_ANNOTATION]: reason }),
  progressOf(node) {
    if (!node) return { state: "failed", text: "too late: the Node is gone" };
    if (!(HOLD_ANNOTATION in node.annotations)) return { state: "failed", text: "someone has released it" };
    if (saysDeleting(node)) return { state: "waiting", text: "Deleting" };
    // A host that is off is no member, so there is no drain to keep the autoscaler from.
    const isInForce = node.scaleDownDisabled || node.ready === "Unknown";
    return isInForce ? { state: "done", text: "Done" } : { state: "waiting", text: "" };
  },
};

const release: RequestKind = {
  confirmationFor: ({ annotations }) => (HOLD_ANNOTATION in annotations ? "released" : "it was not held"),
  needsMember: false,
  annotationsFor: () => ({ [HOLD_ANNOTATION]: null }),
  progressOf: (node) =>
    node?.annotations[OWN_MARKS_ANNOTATION]?.includes("scale-down-disabled")
      ? { state: "waiting", text: node.annotations[PROGRESS_ANNOTATION] ?? "" }
      : { state: "done", text: "Done" },
};

export function requestKindOf(verb: Verb, cancel: boolean): RequestKind {
  if (verb === "hold") return hold;
  if (verb === "release") return release;
  const [key, otherKey, noun] =
    verb === "replace"
      ? [REPLACE_ANNOTATION, REMOVE_ANNOTATION, "replacement"]
      : [REMOVE_ANNOTATION, REPLACE_ANNOTATION, "removal"];
  return cancel ? cancellation(key, noun) : retirement(key, otherKey, noun);
}

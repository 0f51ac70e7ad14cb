import type { NodeChange, NodeRecord } from "../../cluster/types.js";
import {
  DRAINING_TAINT,
  OUT_OF_SERVICE_TAINT,
  OUTDATED_TAINT,
  OWN_MARKS_ANNOTATION,
  PROGRESS_ANNOTATION,
  REMOVE_ANNOTATION,
  REPLACE_ANNOTATION,
  REQUESTED_FOR_ANNOTATION,
  REVISION_ANNOTATION,
  SCALE_DOWN_DISABLED_ANNOTATION,
} from "../../support/node-marks.js";
import type { Taint } from "../../support/taint.js";
import { hasTaint, ownMarksOf, requestOn, saysDeleting, type OwnMark } from "../model/node.js";

/** The marks that a Node should have. Any of ours that is not asked for is lifted, but the revision stays. */
export interface WantedMarks {
  readonly draining?: boolean;
  /** Pods should go elsewhere if they can. */
  readonly steered?: boolean;
  readonly held?: boolean;
  readonly outOfService?: boolean;
  readonly keepsCordon?: boolean;
  readonly progress?: string;
  readonly revision?: string;
  /** The annotations of requests that have been dealt with. */
  readonly answered?: readonly string[];
}

const DRAINING: Taint = { key: DRAINING_TAINT, effect: "NoSchedule" };
const STEERED: Taint = { key: OUTDATED_TAINT, effect: "PreferNoSchedule" };
const OUT_OF_SERVICE: Taint = { key: OUT_OF_SERVICE_TAINT, value: "nodeshutdown", effect: "NoExecute" };

/** The change that gives the Node those marks, or undefined. A mark that someone else has set is never lifted. */
export function markChange(node: NodeRecord, wanted: WantedMarks): NodeChange | undefined {
  const before = ownMarksOf(node);
  const marks: OwnMark[] = wanted.keepsCordon ? ["keep-cordon"] : [];
  /** True to set the shared mark, false to lift it, and undefined to leave it. */
  const shared = (mark: OwnMark, isWanted: boolean | undefined, isSet: boolean): boolean | undefined => {
    const isOurs = before.includes(mark);
    if (isWanted && (isOurs || !isSet)) marks.push(mark);
    if (isWanted) return isSet ? undefined : true;
    return isOurs && isSet ? false : undefined;
  };
  const own = (isWanted: boolean | undefined, { key }: Taint): boolean | undefined =>
    Boolean(isWanted) === hasTaint(node, key) ? undefined : Boolean(isWanted);

  const unschedulable = shared("cordon", wanted.draining, node.unschedulable);
  const scaleDownDisabled = shared("scale-down-disabled", wanted.held, node.scaleDownDisabled);
  const taints = [
    [DRAINING, own(wanted.draining, DRAINING)],
    [STEERED, own(wanted.steered, STEERED)],
    [OUT_OF_SERVICE, shared("out-of-service", wanted.outOfService, hasTaint(node, OUT_OF_SERVICE_TAINT))],
  ] as const;

  const annotations: Record<string, string | null> = {};
  const annotate = (key: string, value: string | undefined): void => {
    if (node.annotations[key] !== value) annotations[key] = value ?? null;
  };
  annotate(OWN_MARKS_ANNOTATION, marks.join(",") || undefined);
  annotate(PROGRESS_ANNOTATION, wanted.progress);
  if (wanted.revision !== undefined) annotate(REVISION_ANNOTATION, wanted.revision);
  for (const key of wanted.answered ?? []) annotate(key, undefined);
  if (wanted.answered || !requestOn(node)) annotate(REQUESTED_FOR_ANNOTATION, undefined);
  if (scaleDownDisabled !== undefined) annotations[SCALE_DOWN_DISABLED_ANNOTATION] = scaleDownDisabled ? "true" : null;

  const isUnchanged = unschedulable === undefined && taints.every(([, isSet]) => isSet === undefined);
  if (isUnchanged && Object.keys(annotations).length === 0) return undefined;
  return {
    annotations,
    unschedulable,
    addTaints: taints.flatMap(([taint, isSet]) => (isSet ? [taint] : [])),
    removeTaintKeys: taints.flatMap(([{ key }, isSet]) => (isSet === false ? [key] : [])),
    onlyIf:
      OWN_MARKS_ANNOTATION in annotations
        ? { unschedulable: node.unschedulable, scaleDownDisabled: node.scaleDownDisabled }
        : undefined,
  };
}

// Long enough for a command that waits for it to see it.
const DONE_SHOWS_FOR_MS = 60_000;

/** The marks of a Node that stays after its member has gone, which answers any request that is on it. */
export function marksAfterRemoval(node: NodeRecord, goneForMs: number): WantedMarks {
  const saysDone = node.annotations[PROGRESS_ANNOTATION] === "Done" && goneForMs < DONE_SHOWS_FOR_MS;
  return {
    answered: [REPLACE_ANNOTATION, REMOVE_ANNOTATION],
    progress: requestOn(node) || saysDeleting(node) || saysDone ? "Done" : undefined,
  };
}

/** One write in place of two. Where both set the same thing, the second wins. */
export function mergedChange(first: NodeChange, second: NodeChange): NodeChange {
  return {
    providerId: second.providerId ?? first.providerId,
    labels: second.labels ?? first.labels,
    annotations: { ...first.annotations, ...second.annotations },
    addTaints: [...(first.addTaints ?? []), ...(second.addTaints ?? [])],
    removeTaintKeys: [...(first.removeTaintKeys ?? []), ...(second.removeTaintKeys ?? [])],
    unschedulable: second.unschedulable ?? first.unschedulable,
    onlyIf: second.onlyIf ?? first.onlyIf,
  };
}

import type { WatchHealth } from "../../cluster/types.js";
import type { Clock } from "../../support/clock.js";
import type { AggregatedChange, WorkloadAggregator } from "../summary/aggregator.js";
import { EMPTY_SUMMARY } from "../summary/empty-summary.js";
import type { Problem, WorkloadSummary } from "../types.js";

const PAUSE_MS = 500;

interface Unsent {
  readonly groupIds: Set<string>;
  readonly nodeNames: Set<string>;
  readonly waitingKeys: Set<string>;
  unscheduled: boolean;
  health: boolean;
}

/** What changed in an aggregator, for a `WorkloadMirror` on another thread. */
export interface WorkloadReport {
  /** Only the parts that changed, so that the others keep their identity. */
  readonly groups: ReadonlyMap<string, Partial<WorkloadSummary>>;
  /** As JSON, which is cheap to pass on and seldom read. Undefined for a Node with no pods. */
  readonly nodes: ReadonlyMap<string, string | undefined>;
  /** For the same Nodes. */
  readonly movable: ReadonlyMap<string, number>;
  readonly unscheduled?: readonly Problem[];
  /** By shape, so that each is copied once. Under undefined are the pods that no longer wait. */
  readonly waiting?: ReadonlyMap<string | undefined, readonly string[]>;
  readonly health?: { readonly pods: WatchHealth; readonly budgets: WatchHealth };
}

/**
 * Reports a new warning or error, and a change of health, at once. All else waits for a pause to end, since it changes
 * all the time and each report costs the thread that answers RPCs. Returns a function that reports some groups now,
 * changed or not.
 */
export function reportChanges(
  aggregator: WorkloadAggregator,
  clock: Clock,
  send: (report: WorkloadReport) => void,
): (groupIds: ReadonlySet<string>) => void {
  const sent = new Map<string, WorkloadSummary>();
  let unsent: Unsent | undefined;
  let cancelPause: (() => void) | undefined;

  function report(): void {
    cancelPause?.();
    cancelPause = undefined;
    if (!unsent) return;
    const { groupIds, nodeNames, waitingKeys, unscheduled, health } = unsent;
    unsent = undefined;
    cancelPause = clock.after(PAUSE_MS, report);
    send({
      groups: new Map([...groupIds].map((id) => [id, changedParts(id)])),
      nodes: new Map([...nodeNames].map((name) => [name, jsonOf(aggregator.ofNode(name))])),
      movable: new Map([...nodeNames].map((name) => [name, aggregator.movableOn(name)])),
      unscheduled: unscheduled ? aggregator.unscheduled() : undefined,
      waiting: waitingKeys.size > 0 ? byShape(waitingKeys) : undefined,
      health: health ? { pods: aggregator.health, budgets: aggregator.budgetsHealth } : undefined,
    });
  }

  function byShape(podKeys: Iterable<string>): Map<string | undefined, string[]> {
    const shapes = new Map<string | undefined, string[]>();
    for (const key of podKeys) {
      const shape = aggregator.waitingPods().get(key);
      const alike = shapes.get(shape);
      if (alike) alike.push(key);
      else shapes.set(shape, [key]);
    }
    return shapes;
  }

  function changedParts(groupId: string): Partial<WorkloadSummary> {
    const before = sent.get(groupId) ?? EMPTY_SUMMARY;
    const after = aggregator.ofGroup(groupId);
    if (after === EMPTY_SUMMARY) sent.delete(groupId);
    else sent.set(groupId, after);
    const { pods, requested, problems, blockers } = after;
    return {
      pods,
      requested,
      ...(problems !== before.problems && { problems }),
      ...(blockers !== before.blockers && { blockers }),
    };
  }

  // The aggregator keeps a problem's object for as long as it stays the same.
  function hasNews(groupId: string): boolean {
    const known = sent.get(groupId)?.problems;
    if (!known) return true;
    const urgent = aggregator.ofGroup(groupId).problems.filter(({ severity }) => severity !== "info");
    return urgent.some((problem, i) => problem !== known[i]);
  }

  function note(change: AggregatedChange): void {
    unsent ??= { groupIds: new Set(), nodeNames: new Set(), waitingKeys: new Set(), unscheduled: false, health: false };
    for (const id of change.groupIds) unsent.groupIds.add(id);
    for (const name of change.nodeNames) unsent.nodeNames.add(name);
    for (const key of change.waitingKeys) unsent.waitingKeys.add(key);
    unsent.unscheduled ||= change.unscheduled;
    unsent.health ||= change.health;
  }

  aggregator.subscribe((change) => {
    note(change);
    if (!cancelPause || change.health || [...change.groupIds].some(hasNews)) report();
  });
  return (groupIds) => {
    note({ groupIds, nodeNames: new Set(), waitingKeys: new Set(), unscheduled: false, health: false });
    // The end of the first list brings a report anyway.
    if (aggregator.health.state === "unsynced") return;
    aggregator.tell();
    report();
  };
}

function jsonOf(summary: WorkloadSummary): string | undefined {
  return isEmpty(summary) ? undefined : JSON.stringify(summary);
}

export function isEmpty({ pods, requested, problems, blockers }: WorkloadSummary): boolean {
  return pods.total + requested.cpu + requested.memory + requested.gpu + problems.length + blockers.length === 0;
}

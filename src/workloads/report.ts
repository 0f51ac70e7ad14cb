import type { WatchHealth } from "../cluster/types.js";
import type { WorkloadAggregator } from "./aggregator.js";
import { EMPTY_SUMMARY } from "./empty-summary.js";
import type { Problem, WorkloadSummary } from "./types.js";

/** What changed in an aggregator, for a `WorkloadMirror` on another thread. */
export interface WorkloadReport {
  /** Only the parts that changed, so that the others keep their identity. */
  readonly groups: ReadonlyMap<string, Partial<WorkloadSummary>>;
  /** As JSON, which is cheap to pass on and seldom read. Undefined for a Node with no pods. */
  readonly nodes: ReadonlyMap<string, string | undefined>;
  readonly unscheduled?: readonly Problem[];
  readonly health?: { readonly pods: WatchHealth; readonly budgets: WatchHealth };
}

export function reportChanges(aggregator: WorkloadAggregator, send: (report: WorkloadReport) => void): void {
  const sent = new Map<string, WorkloadSummary>();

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

  function jsonOf(nodeName: string): string | undefined {
    const summary = aggregator.ofNode(nodeName);
    return isEmpty(summary) ? undefined : JSON.stringify(summary);
  }

  aggregator.subscribe((change) =>
    send({
      groups: new Map([...change.groupIds].map((id) => [id, changedParts(id)])),
      nodes: new Map([...change.nodeNames].map((name) => [name, jsonOf(name)])),
      unscheduled: change.unscheduled ? aggregator.unscheduled() : undefined,
      health: change.health ? { pods: aggregator.health, budgets: aggregator.budgetsHealth } : undefined,
    }),
  );
}

export function isEmpty({ pods, requested, problems, blockers }: WorkloadSummary): boolean {
  return pods.total + requested.cpu + requested.memory + requested.gpu + problems.length + blockers.length === 0;
}

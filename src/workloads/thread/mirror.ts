import type { WatchHealth } from "../../cluster/types.js";
import { EMPTY_SUMMARY } from "../summary/empty-summary.js";
import { isEmpty, type WorkloadReport } from "./report.js";
import type { Problem, WorkloadChange, WorkloadSummary } from "../types.js";

/** The summaries of an aggregator on another thread, as of its last report. */
export class WorkloadMirror {
  health: { readonly pods: WatchHealth; readonly budgets: WatchHealth };
  unscheduled: readonly Problem[] = EMPTY_SUMMARY.problems;
  readonly waitingPods = new Map<string, string>();
  readonly #groups = new Map<string, WorkloadSummary>();
  /** JSON until it is first read. */
  readonly #nodes = new Map<string, WorkloadSummary | string>();
  readonly #movable = new Map<string, number>();

  constructor(health: WatchHealth) {
    this.health = { pods: health, budgets: health };
  }

  apply({ groups, nodes, movable, unscheduled, waiting, health }: WorkloadReport): WorkloadChange {
    for (const [groupId, parts] of groups) {
      const summary = { ...this.ofGroup(groupId), ...parts };
      if (isEmpty(summary)) this.#groups.delete(groupId);
      else this.#groups.set(groupId, summary);
    }
    for (const [name, json] of nodes) {
      if (json === undefined) this.#nodes.delete(name);
      else this.#nodes.set(name, json);
    }
    for (const [shape, podKeys] of waiting ?? []) {
      for (const key of podKeys) {
        if (shape === undefined) this.waitingPods.delete(key);
        else this.waitingPods.set(key, shape);
      }
    }
    for (const [name, count] of movable) {
      if (count === 0) this.#movable.delete(name);
      else this.#movable.set(name, count);
    }
    this.unscheduled = unscheduled ?? this.unscheduled;
    this.health = health ?? this.health;
    return {
      groupIds: new Set(groups.keys()),
      unscheduled: unscheduled !== undefined,
      waiting: waiting && true,
      health: health !== undefined,
    };
  }

  ofGroup(groupId: string): WorkloadSummary {
    return this.#groups.get(groupId) ?? EMPTY_SUMMARY;
  }

  movableOn(nodeName: string): number {
    return this.#movable.get(nodeName) ?? 0;
  }

  ofNode(nodeName: string): WorkloadSummary {
    const stored = this.#nodes.get(nodeName) ?? EMPTY_SUMMARY;
    if (typeof stored !== "string") return stored;
    const summary = JSON.parse(stored) as WorkloadSummary;
    this.#nodes.set(nodeName, summary);
    return summary;
  }
}

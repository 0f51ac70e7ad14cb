import type { WatchHealth } from "../cluster/types.js";
import { EMPTY_SUMMARY } from "./summary/empty-summary.js";
import type { Workloads } from "./types.js";

/** Stands in where no pods are watched. The message says why, and ends up in the Unknown conditions. */
export function unwatchedWorkloads(message: string): Workloads {
  const health: WatchHealth = { state: "off", message };
  return {
    health,
    budgetsHealth: health,
    assignNodes: () => {},
    ofGroup: () => EMPTY_SUMMARY,
    ofNode: () => EMPTY_SUMMARY,
    unscheduled: () => EMPTY_SUMMARY.problems,
    waitingPods: () => new Map(),
    subscribe: () => () => {},
  };
}

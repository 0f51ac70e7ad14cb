import type { WorkloadSummary } from "../types.js";

export const EMPTY_SUMMARY: WorkloadSummary = {
  pods: { total: 0, ready: 0 },
  requested: { cpu: 0, memory: 0, gpu: 0 },
  problems: [],
  blockers: [],
};

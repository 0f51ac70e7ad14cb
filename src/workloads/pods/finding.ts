import type { Severity } from "../types.js";

/** One thing that is the matter with one pod. */
export interface Finding {
  readonly class: string;
  readonly severity: Severity;
  /** Empty when the cause is the pod's as a whole. */
  readonly container: string;
  readonly message: string;
}

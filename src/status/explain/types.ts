import type { GroupVerdict } from "../types.js";

export interface PodExplanation {
  readonly namespace: string;
  readonly name: string;
  /** One sentence. */
  readonly summary: string;
  /** Set if it does not wait. */
  readonly nodeName?: string;
  /** The scheduler's reasons against the Nodes that there are, or the pod's scheduling gates. */
  readonly schedulerMessage: string;
  /** Every group, the most promising first. */
  readonly groups: readonly GroupVerdict[];
  readonly notJudged: readonly string[];
  readonly advice: readonly string[];
}

export interface StayReason {
  readonly reason: string;
  readonly message: string;
}

export interface NodeExplanation {
  readonly name: string;
  readonly summary: string;
  readonly group?: string;
  readonly member?: string;
  readonly reasons: readonly StayReason[];
  readonly notJudged: readonly string[];
  readonly advice: readonly string[];
}

// The public shape of /api/history and of the History RPC. The page shares it.
import type { Finding } from "../types.js";

export type WaitingWorkload = Pick<Finding, "workload" | "count">;

export interface HistoryEntry {
  /** RFC 3339, with milliseconds. */
  readonly time: string;
  /** Empty for what concerns the service as a whole. */
  readonly group: string;
  /** One of the engine's events, such as `Scaled` or `MemberJoined`, or `Started`, `Reloaded` or `ReloadRefused`. */
  readonly type: string;
  /** For `Scaled`, who asked. For a failure, its code. */
  readonly reason: string;
  readonly message: string;
  readonly member?: string;
  readonly node?: string;
  /** For `MemberRetiring`. */
  readonly step?: string;
  /** For `Scaled`, like `waiting`. */
  readonly size?: { readonly from: number; readonly to: number };
  readonly waiting: readonly WaitingWorkload[];
  /** For `Reloaded`. */
  readonly keys: readonly string[];
  /** More than 1 where it stands for the rest of a burst. It then has the first one's time, member and message. */
  readonly count: number;
}

export interface HistoryQuery {
  /** Default: every group, and the service. */
  readonly group?: string;
  /** An age, a date or a time. Default: all that is kept. */
  readonly since?: string;
  readonly limit?: number;
}

export interface HistoryAnswer {
  /** Oldest first. */
  readonly entries: readonly HistoryEntry[];
  /** How many older ones the limit left out. */
  readonly omitted: number;
  /** Why the history may be incomplete, or may not outlive this process. */
  readonly warnings: readonly string[];
}

/** A group's size from `at` (milliseconds since the epoch) until the next sample. */
export interface SizeSample {
  readonly at: number;
  readonly target: number;
  readonly ready: number;
}

// The public shape of the Report RPC and of `kubellows report -o json`.

/** Machine time, and what it cost. */
export interface Spend {
  readonly nodeHours: number;
  readonly cost: number;
}

export interface Totals extends Spend {
  /** The part that no pod requested. */
  readonly idleNodeHours: number;
  readonly idleCost: number;
  /** The part for which the pods were not known. */
  readonly unattributedNodeHours: number;
  readonly unattributedCost: number;
  /** For a pool: the time that its hosts were switched off. */
  readonly hostHoursOff: number;
}

export interface ReportedTotals extends Totals {
  /** The idle part of the cost for which the pods were known, from 0 to 1. Absent if they never were. */
  readonly idleShare?: number;
}

/** How the hours of a period were counted. */
export interface Coverage {
  readonly measuredHours: number;
  /** No kubellows was counting, and the last known machines were assumed to run on. */
  readonly estimatedHours: number;
  /** No kubellows was counting, and nothing was assumed. */
  readonly missingHours: number;
}

/** Each is an age, a date or a time. The report covers the days in UTC that have a moment from one to just before the other. */
export interface ReportQuery {
  readonly since?: string;
  readonly until?: string;
}

export interface Report extends Coverage {
  /** Most costly first, like `namespaces`. Groups that have left the configuration are among them. */
  readonly groups: readonly (ReportedTotals & { readonly id: string })[];
  readonly total: ReportedTotals;
  /** `share` is of the total cost, from 0 to 1. */
  readonly namespaces: readonly (Spend & { readonly name: string; readonly share: number })[];
  /** The days in UTC that were added up, oldest first. */
  readonly days: readonly (ReportedTotals & { readonly date: string })[];
  /** Why the totals may be incomplete, or may not outlive this process. */
  readonly warnings: readonly string[];
}

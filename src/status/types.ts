// The public shape of /api/status and of kubellows.v1.Status. It imports nothing, so that the page can share it.

export interface Condition {
  readonly type: string;
  readonly status: "True" | "False" | "Unknown";
  readonly reason: string;
  readonly message: string;
  /** RFC 3339, in whole seconds. It moves only when `status` does. */
  readonly lastTransitionTime: string;
}

/** What a problem and a blocker have in common. */
export interface Finding {
  readonly workload: { readonly kind: string; readonly namespace: string; readonly name: string };
  readonly count: number;
  readonly message: string;
  readonly examplePods: readonly string[];
}

export interface ProblemStatus extends Finding {
  readonly class: string;
  readonly severity: "info" | "warning" | "error";
  readonly container: string;
}

export interface BlockerStatus extends Finding {
  readonly reason: string;
}

export interface Readiness {
  readonly total: number;
  readonly ready: number;
}

/** Cores, bytes and devices. */
export interface Amounts {
  readonly cpu: number;
  readonly memory: number;
  readonly gpu: number;
}

/** What runs on a member or a group. */
export interface Load {
  readonly pods: Readiness;
  readonly requested: Amounts;
  readonly allocatable: Amounts;
  /** Worst first. */
  readonly problems: readonly ProblemStatus[];
  readonly blockers: readonly BlockerStatus[];
}

export interface MemberStatus extends Load {
  readonly name: string;
  readonly phase: "requested" | "starting" | "running" | "joined" | "failed" | "deleting";
  /** Its Node is Ready or, with no cluster to ask, its machine runs. */
  readonly ready: boolean;
  readonly instanceId: string;
  readonly machineName?: string;
  readonly machineState?: string;
  readonly nodeName?: string;
  readonly requestedAt: string;
  readonly joinedAt?: string;
  readonly outdated: boolean;
  readonly failure?: { readonly code: string; readonly message: string };
  readonly trouble?: string;
}

export interface GroupSummary extends Load {
  readonly id: string;
  readonly driver: string;
  readonly kind: string;
  readonly minSize: number;
  readonly maxSize: number;
  readonly targetSize: number;
  readonly paused: boolean;
  /** Why the group's size is not known yet. */
  readonly notLoaded?: string;
  readonly conditions: readonly Condition[];
  /** The members that are not being deleted. */
  readonly nodes: Readiness;
  /** How many of those were made from an older `machine` or `userData`. */
  readonly outdated: number;
  readonly unmatched: readonly { readonly name: string; readonly state: string; readonly reason: string }[];
}

export interface GroupStatus extends GroupSummary {
  readonly members: readonly MemberStatus[];
}

export interface Status {
  readonly groups: readonly GroupStatus[];
  readonly unscheduled: readonly ProblemStatus[];
}

/** What differs from the previous update of a watch. The first one holds everything. */
export interface StatusUpdate<Group = GroupStatus> {
  readonly groups: readonly Group[];
  readonly removedGroups: readonly string[];
  readonly unscheduled?: { readonly problems: readonly ProblemStatus[] };
}

/** A group's size from `at` (milliseconds since the epoch) until the next sample. */
export interface SizeSample {
  readonly at: number;
  readonly target: number;
  readonly ready: number;
}

/** A member's phase and health in one word. */
export type MemberState = "ready" | "degraded" | "coming" | "not-ready" | "failed" | "deleting";

/** A group as the page's event stream carries it: the page asks for a member's details only when it shows them. */
export interface PageGroup extends GroupSummary {
  readonly tiles: readonly { readonly name: string; readonly state: MemberState }[];
  readonly history: readonly SizeSample[];
}

export interface PageUpdate extends StatusUpdate<PageGroup> {
  /** The server's time, which the history is measured in. */
  readonly now: number;
}

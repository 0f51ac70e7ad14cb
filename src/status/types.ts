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

/** Whether a new node of one group would take a waiting pod. */
export interface GroupVerdict {
  readonly id: string;
  /** `Fits`, `Taint`, `NodeSelector`, `TooLarge`, `Volume`, `AtMaxSize`, `Paused` or `Failing`. */
  readonly reason: string;
  readonly message: string;
}

/** The pods of one workload that have no node. */
export interface UnscheduledStatus extends ProblemStatus {
  /** For the first of `examplePods`, the most promising group first. Empty until it has been judged. */
  readonly groups: readonly GroupVerdict[];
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
  /** An operator has put `kubellows.dev/hold` on its Node. */
  readonly held: boolean;
  readonly cordoned: boolean;
  /** Set while kubellows replaces, repairs or removes it. The message says what it waits for. */
  readonly retiring?: { readonly reason: string; readonly step: string; readonly message?: string };
  /** Its static address. */
  readonly address?: string;
  readonly failure?: { readonly code: string; readonly message: string };
  readonly trouble?: string;
}

/** A pool's host that is no member and is not running. */
export interface IdleHostStatus {
  readonly name: string;
  readonly nodeName?: string;
  readonly state: string;
  /** Why it would not be switched on. */
  readonly obstacle?: string;
}

export interface GroupSummary extends Load {
  readonly id: string;
  readonly driver: string;
  readonly kind: string;
  /** The minimum in force: the configured one, or a schedule's. */
  readonly minSize: number;
  /** The configured maximum, less when hosts or addresses are short, and more during a surge. */
  readonly maxSize: number;
  /** Set while a schedule raises the minimum. */
  readonly scheduledMinSize?: number;
  /** What keeps `maxSize` below the configured one: `Hosts`, `Addresses` or `UnmatchedMachines`. */
  readonly maxSizeLimitedBy?: string;
  readonly aboveMaxSize: boolean;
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
  readonly idleHosts: readonly IdleHostStatus[];
  /** How many pods without a node would fit on a new one of this group. */
  readonly waitingPods: number;
}

export interface GroupStatus extends GroupSummary {
  readonly members: readonly MemberStatus[];
}

/** A group that was removed or renamed while it had machines. Nothing manages them. */
export interface AbandonedGroup {
  readonly id: string;
  readonly machineCount: number;
  /** The first 100 by name. */
  readonly machines: readonly string[];
  /** Whether the driver has just listed them. If not, they are the last that were known. */
  readonly listed: boolean;
  readonly message: string;
  /** The file or ConfigMap with its state. Deleting that ends the report. */
  readonly storedIn?: string;
}

export interface Abandoned {
  readonly groups: readonly AbandonedGroup[];
  /** Why there may be more. */
  readonly error?: string;
}

export interface Status {
  readonly groups: readonly GroupStatus[];
  readonly unscheduled: readonly UnscheduledStatus[];
  /** Absent when there is nothing to report. */
  readonly abandoned?: Abandoned;
}

/** What differs from the previous update of a watch. The first one holds everything. */
export interface StatusUpdate<Group = GroupStatus> {
  readonly groups: readonly Group[];
  readonly removedGroups: readonly string[];
  /** Left out of the first one too if there is nothing to report. */
  readonly abandoned?: Abandoned;
  readonly unscheduled?: { readonly problems: readonly UnscheduledStatus[] };
}

/** A member's phase and health in one word. */
export type MemberState = "ready" | "degraded" | "coming" | "not-ready" | "failed" | "deleting";

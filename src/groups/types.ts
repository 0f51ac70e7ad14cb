import type { GroupConfig } from "../config/types.js";
import type { DriverKind, MachineError, MachineState } from "../drivers/contract.js";
import type { RetireReason } from "../state/group-record.js";

export type MemberPhase = "requested" | "starting" | "running" | "joined" | "failed" | "deleting";

export type { RetireReason };

export interface Retiring {
  readonly reason: RetireReason;
  readonly step: "Waiting" | "Restarting" | "Surging" | "Draining" | "Soaking" | "Deleting";
  /** What it waits for, or what blocks it. */
  readonly message?: string;
}

/** The makings of a condition that is False. The reason is one word in camel case. */
export interface Obstacle {
  readonly reason: string;
  readonly message: string;
}

/** A pool's host that is no member and is not running. */
export interface IdleHost {
  readonly name: string;
  readonly nodeName?: string;
  readonly state: MachineState;
  /** Why it would not be switched on: disabled, held, cordoned, unreachable or cooling down. */
  readonly obstacle?: string;
}

/** A turning point in a group's life. It is announced once it is saved. */
export interface GroupEvent {
  readonly groupId: string;
  /** Wall time. */
  readonly at: number;
  readonly type:
    | "Scaled"
    | "MemberAdded"
    | "MemberAdopted"
    | "MemberJoined"
    | "MemberFailed"
    | "MemberRetiring"
    | "RetirementCancelled"
    | "RemovalCancelled"
    | "MemberRemoved"
    | "RolloutHalted"
    | "RolloutResumed";
  /** For `Scaled`, who asked: `Autoscaler`, `Minimum`, `Schedule`, `Replacement` and so on. For a failure, its code. */
  readonly reason: string;
  readonly message: string;
  readonly member?: string;
  readonly node?: { readonly name: string; readonly uid: string };
  /** For `Scaled`. */
  readonly size?: { readonly from: number; readonly to: number };
  /** For `MemberRetiring`. */
  readonly step?: Retiring["step"];
}

export interface MemberView {
  readonly name: string;
  readonly phase: MemberPhase;
  readonly instanceId: string;
  readonly instanceState: "creating" | "running" | "deleting";
  /** Only in the phase `failed`. The code is one of a small set, such as `out-of-capacity` or `provision-timeout`. */
  readonly failure?: MachineError;
  readonly machineName?: string;
  readonly machineState?: MachineState;
  /** Set while it has a Node. */
  readonly nodeName?: string;
  readonly nodeReady: boolean;
  readonly requestedAt: number;
  readonly joinedAt?: number;
  /** Made from an older `machine` or `userData`. */
  readonly outdated: boolean;
  /** An operator has put `kubellows.dev/hold` on its Node. */
  readonly held: boolean;
  readonly cordoned: boolean;
  /** Set while it is being replaced, repaired or removed by kubellows itself. */
  readonly retiring?: Retiring;
  /** Its static address. */
  readonly address?: string;
  /** What is wrong short of a failure: a call that is being retried, a missing machine, a contested Node. */
  readonly trouble?: string;
}

/** A listed machine that is no member. It is never deleted. */
export interface UnmatchedMachine {
  readonly name: string;
  readonly state: MachineState;
  readonly reason: string;
}

export type DriverHealth =
  { readonly state: "unknown" | "reachable" } | { readonly state: "failing"; readonly message: string };

/** A snapshot of one group. It is replaced, never changed, and only when something in it differs. */
export interface GroupView {
  readonly config: GroupConfig;
  readonly kind: DriverKind;
  /** Why the group's size is not known yet. Such a group shows in status, but is hidden from the autoscaler. */
  readonly notLoaded?: string;
  readonly targetSize: number;
  /** As the autoscaler is told: raised by a schedule, a replacement or a pause, and never above `maxSize`. */
  readonly minSize: number;
  /** As the autoscaler is told: less when hosts or addresses are short, and more by the members of a surge. */
  readonly maxSize: number;
  /** The minimum that the group is held at: the configured one, or a schedule's. */
  readonly heldMinimum: number;
  /** Why it cannot grow: `Paused`, `AtMaxSize`, `AboveMaxSize`, `NoHosts`, `NoAddresses`, `DriverFailing`, `StateFull`. */
  readonly growthObstacle?: Obstacle;
  /** The last failure of a new member, until a machine joins or the configuration changes. It survives a restart. */
  readonly lastFailure?: MachineError;
  /** Why it is not up to date: `Outdated`, `Replacing`, `Blocked`, `OutsideWindow` or `Halted`. */
  readonly rollout?: Obstacle;
  /** What kubellows cannot do or has stopped doing: `SaveFailing`, `CallsFailing`, `Outage`, `RepairSuspended`... */
  readonly stalled?: Obstacle;
  readonly idleHosts: readonly IdleHost[];
  /** A member that did not change is the same object as in the previous view. */
  readonly members: readonly MemberView[];
  readonly unmatched: readonly UnmatchedMachine[];
  readonly driver: DriverHealth;
}

/** A node as the autoscaler names it. */
export interface NodeIdentity {
  readonly providerId: string;
  readonly name: string;
}

export interface NodeToDelete extends NodeIdentity {
  /** The autoscaler made it up for an instance that it believes has no Node, and has drained nothing. */
  readonly fake: boolean;
}

export interface ChangeContext {
  /** A change that is not yet saved when this is aborted is not made, or is taken back. */
  readonly signal?: AbortSignal;
}

/** The engine's read side. Everything answers from memory. */
export interface GroupReader {
  /** Every group, loaded or not, in the order of the configuration. */
  views(): readonly GroupView[];
  view(groupId: string): GroupView | undefined;
  /** The loaded group that the node belongs to. It has no side effects. */
  groupOfNode(node: NodeIdentity): GroupView | undefined;
  /** Calls back after a group's view was replaced, added or removed. Returns a function that ends the subscription. */
  subscribe(listener: (groupId: string) => void): () => void;
  /** The same for events. */
  onEvent(listener: (event: GroupEvent) => void): () => void;
}

/** The engine as the protocol sees it. A change resolves once it is saved, or rejects with a `Refusal`. */
export interface Groups extends GroupReader {
  /** Forgets the groups that have left the configuration. Throws a `Refusal` while no group has loaded. */
  refresh(): void;
  increaseSize(groupId: string, delta: number, context: ChangeContext): Promise<void>;
  /** Grows a pool by that very host, for a pod that can run nowhere else. */
  wakeHost(groupId: string, hostName: string, context: ChangeContext): Promise<void>;
  decreaseTargetSize(groupId: string, delta: number, context: ChangeContext): Promise<void>;
  deleteNodes(groupId: string, nodes: readonly NodeToDelete[], context: ChangeContext): Promise<void>;
}

import type { GroupConfig } from "../config/types.js";
import type { DriverKind, MachineError, MachineState } from "../drivers/contract.js";

export type MemberPhase = "requested" | "starting" | "running" | "joined" | "failed" | "deleting";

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
  /** The configured maximum, or less in a pool that is short of usable hosts. */
  readonly maxSize: number;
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
}

/** The engine as the protocol sees it. A change resolves once it is saved, or rejects with a `Refusal`. */
export interface Groups extends GroupReader {
  /** Forgets the groups that have left the configuration. Throws a `Refusal` while no group has loaded. */
  refresh(): void;
  increaseSize(groupId: string, delta: number, context: ChangeContext): Promise<void>;
  decreaseTargetSize(groupId: string, delta: number, context: ChangeContext): Promise<void>;
  deleteNodes(groupId: string, nodes: readonly NodeToDelete[], context: ChangeContext): Promise<void>;
}

import type { HistoryEntry, SizeSample } from "../history/types.js";
import type { Abandoned, GroupSummary, MemberState, MemberStatus, UnscheduledStatus } from "../types.js";

/** A group without its members' details, which the page asks for only when it shows them. */
export interface PageGroup extends GroupSummary {
  readonly tiles: readonly { readonly name: string; readonly state: MemberState }[];
  readonly history: readonly SizeSample[];
}

/** What the page can find a member by, and say about it in a line. It changes far less often than its pods do. */
export interface MemberFacts {
  readonly name: string;
  /** Its other names: of its Node, machine, instance and address. */
  readonly aliases: readonly string[];
  /** Its failure, trouble, retirement, hold and cordon. */
  readonly notes: readonly string[];
  readonly marks: readonly ("troubled" | "retiring" | "held" | "cordoned" | "outdated")[];
  /** Example pods, by the `findingKey` of each problem and blocker that it has. */
  readonly pods: Readonly<Record<string, readonly string[]>>;
}

/** What has changed since a cursor. With no cursor, or one of another process, it is everything. */
export interface PageChanges {
  readonly cursor: string;
  /** How long to wait before asking again. */
  readonly pauseMs: number;
  /** The server's time, which the charts are measured in. */
  readonly now: number;
  /** All of them, in the order of the configuration. */
  readonly groupIds: readonly string[];
  /** Those among them that have left the configuration. */
  readonly leavingIds: readonly string[];
  /** Each with the facts of those members that have changed. */
  readonly groups: readonly (PageGroup & { readonly facts: readonly MemberFacts[] })[];
  readonly unscheduled?: Unscheduled;
  readonly abandoned?: Abandoned;
  /** Why Nodes or pods cannot be seen, if they cannot. */
  readonly blindness?: string;
  /** Differs when the history does. */
  readonly historyMark: string;
}

export interface Unscheduled {
  /** The first few hundred. */
  readonly shown: readonly UnscheduledStatus[];
  readonly omitted: number;
  readonly pods: number;
}

export interface MemberDetails {
  /** Absent once it is gone. */
  readonly member?: MemberStatus;
  readonly podsKnown: boolean;
  readonly entries: readonly HistoryEntry[];
}

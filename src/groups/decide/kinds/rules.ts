import type { NodeChange, NodeRecord } from "../../../cluster/types.js";
import type { Machine } from "../../../drivers/contract.js";
import type { GroupRecord, Member } from "../../../state/group-record.js";
import type { Action } from "../../model/actions.js";
import type { MatchedGroup } from "../../match/match-group.js";
import type { Observations } from "../../model/observations.js";

/** What differs between the kinds of driver. All of it is pure. */
export interface KindRules {
  /** Whether a machine keeps its name and its Node from one member to the next. */
  readonly reusesMachines: boolean;
  /** How many members can be added, whatever `maxSize` says. */
  room(record: GroupRecord, seen: Observations): number;
  /** Adds members. `count` is at most `room`. */
  add(count: number, record: GroupRecord, seen: Observations): GroupRecord;
  /** Follows a request that has marked members as deleting. */
  afterRemoval(record: GroupRecord): GroupRecord;
  /** Whether this entry of a listing, or the lack of one, means that a member has no machine. */
  isAbsent(machine: Machine | undefined): boolean;
  /** Whether a Node that matches the member's machine is the member's, and not left from an earlier one. */
  ownsNode(member: Member, node: NodeRecord, machine: Machine | undefined): boolean;
  /** What the member's Node needs on joining, besides the template's labels and taints. */
  nodeChangeOnJoin(member: Member, node: NodeRecord): NodeChange;
  /** Whether a machine of a removed member that turns up later must be the late result of our own call. */
  sweepsAfter(member: Member): boolean;
  /** How long a machine must have been missing before its member is dropped. */
  vanishGraceMs(group: MatchedGroup, seen: Observations): number;
  /** The kind's own step of reconciling. It runs before the steps that all kinds share. */
  syncWithBackend(group: MatchedGroup, seen: Observations): GroupRecord;
  /** Adds the kind's own actions to those that all kinds share, or holds some back. */
  plan(shared: readonly Action[], group: MatchedGroup, seen: Observations): readonly Action[];
}

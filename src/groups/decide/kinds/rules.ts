import type { NodeChange, NodeRecord } from "../../../cluster/types.js";
import type { Machine } from "../../../drivers/contract.js";
import type { GroupRecord, Member } from "../../../state/group-record.js";
import type { MatchedGroup, MatchedMember, Stray } from "../../match/match-group.js";
import type { MatchRules } from "../../match/rules.js";
import type { Action } from "../../model/actions.js";
import type { Observations } from "../../model/observations.js";
import type { IdleHost } from "../../types.js";
import type { Step } from "../step.js";

/** What differs between the kinds of driver. All of it is pure. */
export interface KindRules extends MatchRules {
  /** The kind's own step. Its update comes before those that all kinds share. */
  readonly step: Step;
  /** Leaves out the actions that must not go out now. */
  holdBack(actions: readonly Action[], seen: Observations): readonly Action[];

  /** How many members the backend has machines for. */
  room(group: MatchedGroup, seen: Observations): number;
  /** Appends members. `count` is at most `room`. */
  add(count: number, group: MatchedGroup, seen: Observations): GroupRecord;
  /** Appends a member for that machine, or says why not. */
  addNamed(machineName: string, group: MatchedGroup, seen: Observations): GroupRecord | string;
  idleHosts(group: MatchedGroup, seen: Observations): readonly IdleHost[];
  /** What the member's Node needs on joining, besides the template's labels and taints. */
  nodeChangeOnJoin(node: NodeRecord): NodeChange;

  /** Whether this entry of a listing, or the lack of one, means that a member has no machine. */
  isAbsent(machine: Machine | undefined): boolean;
  /** Whether the member's machine has been there, so that its absence is not just lateness. */
  wasThere(member: Member): boolean;
  /** Whether a machine that is no member counts towards the group's limits. */
  takesRoom(machine: Machine): boolean;
  /** What the kind asks of a machine before it is adopted, if it lacks that. */
  obstacleToAdoption(stray: Stray, seen: Observations): string | undefined;
  namesForAdopted(strays: readonly Stray[], record: GroupRecord, seen: Observations): readonly string[];

  /** Follows a change that has marked members as deleting. */
  afterRemoval(record: GroupRecord): GroupRecord;
  /** Whether the entry bears out a delete that succeeded. */
  isGone(machine: Machine | undefined): boolean;
  /** Whether a machine of a removed member that turns up later must be the late result of our own call. */
  sweepsAfter(member: Member): boolean;
  /** Whether the backend itself vouches for an absence, so that it is believed even in an outage. */
  confirmsAbsence(matched: MatchedMember, seen: Observations): boolean;
  /** Why the backend must not be given that size now. */
  obstacleToResize(size: number, record: GroupRecord, seen: Observations): string | undefined;

  /** The calls that restart a machine. Empty if the driver cannot. */
  restartCalls(seen: Observations): readonly ("restart" | "switchOff" | "switchOn")[];
}

import type { NodeRecord } from "../../cluster/types.js";
import type { Machine } from "../../drivers/contract.js";
import type { GroupRecord, Member } from "../../state/group-record.js";
import type { Observations } from "../model/observations.js";

/** The part of a kind's rules that says which machine and Node is whose. */
export interface MatchRules {
  /** Whether a Node ends with its member. It is then never another's, and the autoscaler may still name it for a while. */
  readonly nodeEndsWithMember: boolean;
  /** What having that machine keeps from other groups. */
  machineClaims(machineName: string): readonly string[];
  /** Whether a Node that matches the member's machine is the member's, and not left from an earlier one. */
  ownsNode(member: Member, node: NodeRecord, machine: Machine | undefined): boolean;
  /** Whether the name and the id of its machine stand for this member yet. */
  answersForMachine(member: Member, seen: Observations): boolean;
  /** Whether a Node that has nothing in common with the machine but a system UUID can be its own. */
  mayMatchByUuid(
    node: NodeRecord,
    machine: Machine,
    member: Member | undefined,
    record: GroupRecord,
    seen: Observations,
  ): boolean;
}

import type { Member, Retirement } from "../../../../state/group-record.js";
import type { MatchedGroup, MatchedMember } from "../../../match/match-group.js";
import type { Action } from "../../../model/actions.js";
import { timeIsUpAt, type Observations } from "../../../model/observations.js";
import { canTakePods, mayStandIn } from "./fitness.js";

/** One retirement with all that it is about. */
export interface Case {
  readonly retirement: Retirement;
  /** Absent once its member has gone. */
  readonly old?: MatchedMember;
  readonly successor?: MatchedMember;
  readonly group: MatchedGroup;
  readonly seen: Observations;
}

/** What becomes of a retirement in one pass. An empty turn leaves it as it is. */
export interface Turn {
  /** What takes its place. Empty when it is over. */
  readonly next?: readonly Retirement[];
  readonly changed?: Member;
  /** Its successor came up, or failed to. */
  readonly launched?: true | { readonly code?: string; readonly message: string };
  /** Why the group must halt. */
  readonly halt?: string;
  readonly action?: Action;
  /** What it waits for, for status. */
  readonly message?: string;
  /** Whether that is more than the normal course of things. */
  readonly isBlocked?: boolean;
  readonly wakeAt?: number;
}

export function toStep({ retirement, seen }: Case, step: Retirement["step"], since = seen.now): Turn {
  return { next: [{ ...retirement, step, since, progress: undefined, unfitSince: undefined, suspects: undefined }] };
}

/**
 * Returns the old member to service, and gets rid of its successor: at once, or as a spare after other members have
 * had a chance to take it over. If the old member cannot take the pods back, the successor stands in for it.
 */
export function undo(
  { retirement, old, successor, group, seen }: Case,
  step: "draining" | "spare",
): readonly Retirement[] {
  if (!successor || retirement.way !== "surge") return [];
  const standsIn = old && !canTakePods(old) && mayStandIn(successor, group, seen);
  const about = { member: successor.member.name, reason: retirement.reason, returnsTo: old?.member.name };
  return [{ ...about, way: "roll-back", step: standsIn ? "spare" : step, since: seen.now }];
}

/** A deadline counts from this process's start at the earliest, so that time in which nothing was tried does not. */
export function deadlineOf(since: number, limitMs: number, { loadedAt, nodesBackAt }: Observations): number {
  return timeIsUpAt(Math.max(since, loadedAt), limitMs, nodesBackAt);
}

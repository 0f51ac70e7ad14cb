import type { GroupRecord, Member } from "../../state/group-record.js";
import type { MatchedGroup, MatchedMember } from "../match/match-group.js";
import type { Action } from "../model/actions.js";
import type { Observations } from "../model/observations.js";
import { sameOr, withChanges } from "../model/with-changes.js";

/**
 * One concern of a member's life, such as launching it or holding the group at its minimum. Every function is pure, and
 * returns the very same record if it has nothing to change.
 *
 * The launch step, for example, learns that a create was accepted, plans a create for each member that still lacks one,
 * and expects the listing to change until their machines run. `steps/index.ts` lists the steps in their orders.
 */
export interface Step {
  /** Notes what could be found out again after a crash. It is acted on at once, and saved soon. */
  readonly learn?: (group: MatchedGroup, seen: Observations) => GroupRecord;
  /** Notes an intention. It is saved before anything is done about it. */
  readonly update?: (group: MatchedGroup, seen: Observations) => GroupRecord;
  /** The calls that are still needed. Pacing and repeating them is not the step's concern. */
  readonly plan?: (group: MatchedGroup, seen: Observations) => readonly Action[];
  /** When something falls due with no event to say so. */
  readonly wakeAt?: (group: MatchedGroup, seen: Observations) => number | undefined;
  /** Whether machines are coming or going, so that the next listing is wanted soon. */
  readonly expectsChange?: (group: MatchedGroup, seen: Observations) => boolean;
  /** Who a change of the target size by this step is put down to. */
  readonly cause?: string;
}

export function mapMembers({ record, members }: MatchedGroup, change: (matched: MatchedMember) => Member): GroupRecord {
  return withChanges(record, { members: sameOr(record.members, members.map(change)) });
}

/** The actions of those items that have one. */
export function planEach<Item>(items: readonly Item[], plan: (item: Item) => Action | false | undefined): Action[] {
  const actions: Action[] = [];
  for (const item of items) {
    const action = plan(item);
    if (action) actions.push(action);
  }
  return actions;
}

/** The first of the times that is still to come. */
export function soonest({ now }: Observations, times: readonly (number | undefined)[]): number | undefined {
  let first: number | undefined;
  for (const time of times) if (time !== undefined && time > now && (first === undefined || time < first)) first = time;
  return first;
}

/** Works out the answer once for each group and its observations, however many steps ask. */
export function oncePerPass<Result>(compute: (group: MatchedGroup, seen: Observations) => Result): typeof compute {
  const known = new WeakMap<MatchedGroup, { readonly seen: Observations; readonly result: Result }>();
  return (group, seen) => {
    const entry = known.get(group);
    if (entry?.seen === seen) return entry.result;
    const result = compute(group, seen);
    known.set(group, { seen, result });
    return result;
  };
}

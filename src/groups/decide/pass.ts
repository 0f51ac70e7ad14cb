import type { GroupRecord } from "../../state/group-record.js";
import { rematch, type MatchedGroup } from "../match/match-group.js";
import type { Action } from "../model/actions.js";
import { cameUp, memberChanges } from "../model/member-changes.js";
import { targetSizeOf } from "../model/member.js";
import type { Observations } from "../model/observations.js";
import { stampOf } from "../model/revision.js";
import { withChanges } from "../model/with-changes.js";
import { rulesOf } from "./kinds/index.js";
import { mergedChange } from "./mark-change.js";
import { soonest, type Step } from "./step.js";
import { FIRST_TO_ACT, PREPARING_STEPS, stepsOf } from "./steps/index.js";

export interface SizeChange {
  readonly cause: string;
  readonly from: number;
  readonly to: number;
}

/** A group after some steps, with what they did to its target size. */
export interface Stepped {
  readonly group: MatchedGroup;
  readonly resized: readonly SizeChange[];
}

/** The group with all that has been learnt, and then with all that is now intended. Each is the same object if nothing changed. */
export function nextRecord(group: MatchedGroup, seen: Observations): { learnt: Stepped; intended: Stepped } {
  const steps = stepsOf(rulesOf(group));
  const learnt = withLastFailure(run(steps, "learn", { group, resized: [] }, seen), group.record, seen);
  let intended = run(steps, "update", learnt, seen);
  if (intended.group.record.members !== learnt.group.record.members) {
    // Members that were just adopted or bound have machines and Nodes to learn from.
    intended = run(PREPARING_STEPS, "update", run(steps, "learn", intended, seen), seen);
  }
  return { learnt, intended: withLastFailure(intended, learnt.group.record, seen) };
}

/** The group as a request has left it, ready for its first calls. */
export function afterRequest(group: MatchedGroup, record: GroupRecord, cause: string, seen: Observations): Stepped {
  const requested = run([{ cause, update: () => record }], "update", { group, resized: [] }, seen);
  return record.members.length > group.record.members.length
    ? run(PREPARING_STEPS, "update", requested, seen)
    : requested;
}

/** The calls that would bring the backend and the cluster into line with the record. */
export function plan(group: MatchedGroup, seen: Observations): readonly Action[] {
  if (seen.config.paused) return [];
  const rules = rulesOf(group);
  const steps = new Set([...FIRST_TO_ACT, ...stepsOf(rules)]);
  return rules.holdBack(withOneWriteEach([...steps].flatMap((step) => step.plan?.(group, seen) ?? [])), seen);
}

export function wakeAt(group: MatchedGroup, seen: Observations): number | undefined {
  return soonest(
    seen,
    stepsOf(rulesOf(group)).map((step) => step.wakeAt?.(group, seen)),
  );
}

export function expectsChange(group: MatchedGroup, seen: Observations): boolean {
  return !seen.config.paused && stepsOf(rulesOf(group)).some((step) => step.expectsChange?.(group, seen));
}

function run(steps: readonly Step[], phase: "learn" | "update", start: Stepped, seen: Observations): Stepped {
  let { group, resized } = start;
  for (const step of steps) {
    const record = step[phase]?.(group, seen) ?? group.record;
    if (step.cause !== undefined && record.members !== group.record.members) {
      const [from, to] = [targetSizeOf(group.record), targetSizeOf(record)];
      if (from !== to) resized = [...resized, { cause: step.cause, from, to }];
    }
    group = rematch(group, record, rulesOf(group), seen);
  }
  return { group, resized };
}

/** The autoscaler deletes a failed member within a second, so its failure is kept until one comes up. */
function withLastFailure(stepped: Stepped, before: GroupRecord, seen: Observations): Stepped {
  const { group } = stepped;
  const { record } = group;
  const changes = memberChanges(before, record);
  const failure = changes.findLast(({ before, after }) => after?.failure && !before?.failure)?.after?.failure;
  if (!failure && !record.lastFailure) return stepped;
  const setup = `${stampOf(seen.config)} ${seen.driver.identity.digest}`;
  const isOver =
    seen.wasReconfigured ||
    record.lastFailure?.setup !== setup ||
    cameUp(changes, seen).some(({ adopted }) => !adopted);
  const next = withChanges(record, {
    lastFailure: failure ? { ...failure, setup } : isOver ? undefined : record.lastFailure,
  });
  return { ...stepped, group: rematch(group, next, rulesOf(group), seen) };
}

/** Steps that write the same Node share one write. A conditional one may be dropped, so it waits for its own turn. */
function withOneWriteEach(actions: Action[]): Action[] {
  const writes = new Map<string, number>();
  const merged: Action[] = [];
  for (const action of actions) {
    const index = action.operation === "updateNode" ? writes.get(action.node.uid) : undefined;
    const first = index === undefined ? undefined : merged[index];
    if (action.operation === "updateNode" && index !== undefined && first?.operation === "updateNode") {
      if (!action.change.onlyIf) merged[index] = { ...first, change: mergedChange(first.change, action.change) };
      continue;
    }
    if (action.operation === "updateNode") writes.set(action.node.uid, merged.length);
    merged.push(action);
  }
  return merged;
}

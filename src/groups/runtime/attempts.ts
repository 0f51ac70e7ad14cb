import { isDeepStrictEqual } from "node:util";
import type { Listing } from "../../drivers/listing.js";
import type { GroupRecord } from "../../state/group-record.js";
import { backoffMs } from "../../support/clock.js";
import { callsDriver, OPERATIONS, WHOLE_GROUP, type Action, type Operation } from "../model/actions.js";
import { definiteFailureOf, type Attempt, type AttemptLog, type Outcome } from "../model/attempts.js";
import type { MemberChange } from "../model/member-changes.js";
import { withChanges } from "../model/with-changes.js";

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 60_000;
// What the gate waits for usually comes with the next listing.
const FIRST_WITHHELD_MS = 250;
const LONGEST_WITHHELD_MS = 5000;
const SUBJECTS_TO_SPARE = 10;

/**
 * What this process has tried for one group. It is not stored: after a restart, every member that has no machine
 * counts as one whose create had an unknown outcome, which saves a write before each call.
 */
export class Attempts implements AttemptLog {
  runningDriverCalls = 0;
  lastDriverCallAt = -Infinity;
  readonly running = new Map<string, { readonly action: Action; readonly startedAt: number }>();
  readonly #last = new Map<string, Partial<Record<Operation, Attempt>>>();
  readonly #untried = new Set<string>();

  last(operation: Operation, subject: string): Attempt | undefined {
    return this.#last.get(subject)?.[operation];
  }

  isBusy(subject: string): boolean {
    return this.running.has(subject);
  }

  isUntried(memberName: string): boolean {
    return this.#untried.has(memberName);
  }

  /** Must come just before the backend is called. */
  markTried({ operation, subject }: Action): void {
    if (operation === "resize") this.#untried.clear();
    else if (operation === "start") this.#untried.delete(subject);
  }

  /** Whoever had the group before may have had a call in flight until now. */
  inherit(now: number): void {
    this.lastDriverCallAt = now;
    this.#untried.clear();
  }

  dueAt(action: Action): number {
    const last = this.last(action.operation, action.subject);
    if (!last) return -Infinity;
    // Only a repeat has to wait for the watch to show the first write.
    const isNewWrite =
      action.operation === "updateNode" &&
      last.action.operation === "updateNode" &&
      last.result.status === "ok" &&
      !isDeepStrictEqual(last.action.change, action.change);
    return isNewWrite ? last.endedAt : last.retryAt;
  }

  begin(action: Action, now: number): void {
    this.running.set(action.subject, { action, startedAt: now });
    if (callsDriver(action.operation)) this.runningDriverCalls += 1;
  }

  /** With no result, the call was never made. */
  end(action: Action, result: Outcome | undefined, now: number): void {
    const { operation, subject } = action;
    const startedAt = this.running.get(subject)?.startedAt ?? now;
    this.running.delete(subject);
    if (callsDriver(operation)) this.runningDriverCalls -= 1;
    if (!result) return;
    const previous = this.last(operation, subject);
    const failures = result.status === "ok" ? 0 : (previous?.failures ?? 0) + Number(result.status === "failed");
    let repeats: number;
    let waitMs: number;
    if (result.status === "withheld") {
      repeats = previous?.result.status === "withheld" ? previous.repeats + 1 : 0;
      waitMs = backoffMs(repeats + 1, FIRST_WITHHELD_MS, LONGEST_WITHHELD_MS);
    } else {
      // The very same call again, with no other in between: the backend says yes and does nothing.
      const isRepeat =
        callsDriver(operation) &&
        previous?.endedAt === this.lastDriverCallAt &&
        isDeepStrictEqual(previous.action, action);
      repeats = isRepeat ? previous.repeats + 1 : 0;
      if (callsDriver(operation)) this.lastDriverCallAt = now;
      waitMs =
        failures > 0
          ? backoffMs(failures, FIRST_RETRY_MS, LONGEST_RETRY_MS)
          : backoffMs(repeats + 1, OPERATIONS[operation].repeatAfterMs, LONGEST_RETRY_MS);
    }
    const everTimedOut = previous?.everTimedOut === true || (result.status === "failed" && result.code === "timeout");
    const mayBeTaken = result.status === "failed" ? !result.code || result.code === "timeout" : result.status === "ok";
    const attempt = {
      action: withNodeRef(action),
      result,
      startedAt,
      endedAt: now,
      retryAt: now + waitMs,
      failures,
      repeats,
      everTimedOut,
      everInDoubt: false,
      takenAt: mayBeTaken ? now : previous?.takenAt,
    };
    attempt.everInDoubt = previous?.everInDoubt === true || (result.status === "failed" && !definiteFailureOf(attempt));
    this.#last.set(subject, withChanges(this.#last.get(subject) ?? {}, { [operation]: attempt }));
  }

  noteNewMembers(changes: readonly MemberChange[]): void {
    for (const { before, after } of changes) {
      if (!after) this.#untried.delete(before.name);
      else if (after.accepted) this.#untried.delete(after.name);
      else if (!before && !after.adopted) this.#untried.add(after.name);
    }
  }

  /** Forgets the subjects that are no more. */
  prune(record: GroupRecord, listing: Listing | undefined): void {
    const lists = [record.members, record.tombstones, listing?.machines ?? []];
    const known = record.members.length + record.tombstones.length;
    const prunesLast = this.#last.size > known + SUBJECTS_TO_SPARE;
    // Members that are being saved are untried, and not yet in the record, so this is done seldom.
    const prunesUntried = this.#untried.size > 2 * lists.reduce((sum, { length }) => sum + length, 1);
    if (!prunesLast && !prunesUntried) return;
    const subjects = new Set([WHOLE_GROUP, ...lists.flat().map(({ name }) => name)]);
    for (const subject of this.#last.keys()) if (!subjects.has(subject)) this.#last.delete(subject);
    if (prunesUntried) for (const subject of this.#untried) if (!subjects.has(subject)) this.#untried.delete(subject);
  }
}

/** Steps pass a Node's whole record, which an attempt would keep alive long after the watch has replaced it. */
function withNodeRef(action: Action): Action {
  return "node" in action && action.node
    ? { ...action, node: { name: action.node.name, uid: action.node.uid } }
    : action;
}

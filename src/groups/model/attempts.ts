import { isDeepStrictEqual } from "node:util";
import type { CallFailure, CallResult } from "../../drivers/runtime/guarded-driver.js";
import type { Listing } from "../../drivers/listing.js";
import type { GroupRecord } from "../../state/group-record.js";
import { backoffMs } from "../../support/clock.js";
import { callsDriver, WHOLE_GROUP, type Action, type Operation } from "./actions.js";
import type { MemberChange } from "./member-changes.js";

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 60_000;

// An action that succeeded is still wanted until a listing or the watch shows its effect.
const REPEAT_AFTER_MS: Readonly<Record<Operation, number>> = {
  start: 30_000,
  stop: 30_000,
  sweep: 30_000,
  resize: 1000,
  updateNode: 2000,
  deleteNode: 5000,
  revokeToken: 5000,
};

/** How the latest call of one operation for one subject ended. */
export interface Attempt {
  readonly action: Action;
  readonly result: { readonly status: "ok"; readonly value: string | undefined } | CallFailure;
  readonly startedAt: number;
  readonly endedAt: number;
  readonly retryAt: number;
  /** In a row, this one included. */
  readonly failures: number;
  /** How often the very same call went just before it. */
  readonly repeats: number;
  /** This call or an earlier one was given up on, and may still take effect. */
  readonly everTimedOut: boolean;
}

export type AttemptLog = Pick<Attempts, "last" | "isBusy" | "isUntried" | "runningDriverCalls" | "lastDriverCallAt">;

/**
 * What this process has tried for one group. It is not stored: after a restart, every member that has no machine
 * counts as one whose create had an unknown outcome, which saves a write before each call.
 */
export class Attempts {
  readonly #last = new Map<string, Partial<Record<Operation, Attempt>>>();
  readonly #running = new Map<string, { readonly action: Action; readonly startedAt: number }>();
  readonly #untried = new Set<string>();
  #lastDriverCallAt = -Infinity;

  /** When the latest call that changes the backend ended. */
  get lastDriverCallAt(): number {
    return this.#lastDriverCallAt;
  }

  get runningCalls(): number {
    return this.#running.size;
  }

  runningDriverCalls(): number {
    return [...this.#running.values()].filter(({ action }) => callsDriver(action.operation)).length;
  }

  last(operation: Operation, subject: string): Attempt | undefined {
    return this.#last.get(subject)?.[operation];
  }

  /** A subject has one action at a time, so that a delete cannot overtake its create. */
  isBusy(subject: string): boolean {
    return this.#running.has(subject);
  }

  /** Whether it is certain that the backend has never heard of this member. */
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
    this.#lastDriverCallAt = now;
    this.#untried.clear();
  }

  isDue({ operation, subject }: Action, now: number): boolean {
    return !this.isBusy(subject) && now >= (this.last(operation, subject)?.retryAt ?? now);
  }

  begin(action: Action, now: number): void {
    this.#running.set(action.subject, { action, startedAt: now });
  }

  end(action: Action, result: CallResult<string | undefined>, now: number): void {
    const { operation, subject } = action;
    const startedAt = this.#running.get(subject)?.startedAt ?? now;
    this.#running.delete(subject);
    if (result.status === "skipped") return;
    const previous = this.last(operation, subject);
    // The very same call again, with no other in between: the backend says yes and does nothing.
    const isRepeat = previous?.endedAt === this.#lastDriverCallAt && isDeepStrictEqual(previous.action, action);
    const repeats = isRepeat ? previous.repeats + 1 : 0;
    if (callsDriver(operation)) this.#lastDriverCallAt = now;
    const failures = result.status === "ok" ? 0 : (previous?.failures ?? 0) + 1;
    const waitMs =
      failures === 0
        ? backoffMs(repeats + 1, REPEAT_AFTER_MS[operation], LONGEST_RETRY_MS)
        : backoffMs(failures, FIRST_RETRY_MS, LONGEST_RETRY_MS);
    const everTimedOut = previous?.everTimedOut === true || (result.status === "failed" && result.code === "timeout");
    const attempt = { action, result, startedAt, endedAt: now, retryAt: now + waitMs, failures, repeats, everTimedOut };
    this.#last.set(subject, { ...this.#last.get(subject), [operation]: attempt });
  }

  /** Takes note of new members, and forgets the subjects that are no more. */
  follow(record: GroupRecord, changes: readonly MemberChange[], listing: Listing | undefined): void {
    for (const { before, after } of changes) {
      if (!after) continue;
      if (after.accepted) this.#untried.delete(after.name);
      else if (!before && !after.adopted) this.#untried.add(after.name);
    }
    const named = [...record.members, ...record.tombstones, ...(listing?.machines ?? [])];
    const subjects = new Set([WHOLE_GROUP, ...named.map(({ name }) => name)]);
    for (const subject of this.#last.keys()) if (!subjects.has(subject)) this.#last.delete(subject);
    for (const subject of this.#untried) if (!subjects.has(subject)) this.#untried.delete(subject);
  }
}

/** The failure of a call that certainly did nothing and will not be retried. */
export function definiteFailureOf(attempt: Attempt | undefined): { code: string; message: string } | undefined {
  if (attempt?.result.status !== "failed") return undefined;
  const { code, message } = attempt.result;
  return code === "out-of-capacity" || code === "rejected" || code === "conflict" ? { code, message } : undefined;
}

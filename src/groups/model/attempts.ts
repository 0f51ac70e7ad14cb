import type { CallFailure } from "../../drivers/runtime/guarded-driver.js";
import type { Action, Answer, Operation } from "./actions.js";

/** The gate did not let a call out. If its request has `lapsed`, it never will. */
export interface Withheld {
  readonly status: "withheld";
  readonly lapsed: boolean;
  readonly message: string;
}

export const wait = (message: string): Withheld => ({ status: "withheld", lapsed: false, message });
export const lapse = (message: string): Withheld => ({ status: "withheld", lapsed: true, message });

export type Outcome = { readonly status: "ok"; readonly value?: Answer } | CallFailure | Withheld;

/** How the latest call of one operation for one subject ended. */
export interface Attempt {
  readonly action: Action;
  readonly result: Outcome;
  readonly startedAt: number;
  readonly endedAt: number;
  readonly retryAt: number;
  /** In a row, this one included. */
  readonly failures: number;
  /** How often the very same call went, or was withheld, just before it. */
  readonly repeats: number;
  /** This call or an earlier one was given up on, and may still take effect. */
  readonly everTimedOut: boolean;
  /** The same for any failure whose outcome is unknown. */
  readonly everInDoubt: boolean;
  /** When the last call that the backend may have taken ended, be it this one or an earlier one. */
  readonly takenAt?: number;
}

/** What this process has tried for one group. */
export interface AttemptLog {
  last(operation: Operation, subject: string): Attempt | undefined;
  /** A subject has one action at a time, so that a delete cannot overtake its create. */
  isBusy(subject: string): boolean;
  /** Whether it is certain that the backend has never heard of this member. */
  isUntried(memberName: string): boolean;
  readonly runningDriverCalls: number;
  /** When the latest call that changes the backend ended. */
  readonly lastDriverCallAt: number;
}

/** The failure of a call that certainly did nothing and will not be retried. */
export function definiteFailureOf(attempt: Attempt | undefined): { code: string; message: string } | undefined {
  if (attempt?.result.status !== "failed") return undefined;
  const { code, message } = attempt.result;
  return code === "out-of-capacity" || code === "rejected" || code === "conflict" ? { code, message } : undefined;
}

export function answerOf(attempt: Attempt | undefined): Answer | undefined {
  return attempt?.result.status === "ok" ? attempt.result.value : undefined;
}

/** Why the gate found that the request behind the call no longer holds. */
export function lapseOf(attempt: Attempt | undefined): string | undefined {
  return attempt?.result.status === "withheld" && attempt.result.lapsed ? attempt.result.message : undefined;
}

import type { Clock } from "./clock.js";
import { formatDuration } from "./duration.js";

/** What a deadline's signal aborts with when its time is up, as opposed to a caller giving up. */
export class DeadlineError extends Error {
  override readonly name = "DeadlineError";
}

interface DeadlineOptions {
  /** Its abort is passed on, with its reason. */
  readonly signal?: AbortSignal;
  /** Default: "no answer within 5s". */
  readonly message?: string;
}

export interface Deadline {
  readonly signal: AbortSignal;
  readonly abort: (reason?: unknown) => void;
  /** Gives the whole time again, for a limit on silence. */
  readonly restart: () => void;
  /** Drops the timer and the link to the outer signal, and aborts nothing. Call it in `finally`. */
  readonly end: () => void;
}

/** A signal that aborts after `limitMs`, which may be Infinity. Where one promise is all the work, use `withDeadline`. */
export function startDeadline(clock: Clock, limitMs: number, options: DeadlineOptions = {}): Deadline {
  const { signal: outer, message } = options;
  const controller = new AbortController();
  let cancelTimer: (() => void) | undefined;
  let hasEnded = false;
  const end = (): void => {
    hasEnded = true;
    cancelTimer?.();
    outer?.removeEventListener("abort", follow);
  };
  const abort = (reason?: unknown): void => {
    end();
    controller.abort(reason);
  };
  const follow = (): void => abort(outer?.reason);
  const expire = (): void => abort(new DeadlineError(message ?? `no answer within ${formatDuration(limitMs)}`));
  const restart = (): void => {
    cancelTimer?.();
    if (!hasEnded && limitMs !== Infinity) cancelTimer = clock.after(limitMs, expire);
  };
  // Not AbortSignal.any, whose signals a long-lived outer one keeps alive on Node 20.
  if (outer?.aborted) follow();
  else outer?.addEventListener("abort", follow);
  restart();
  return { signal: controller.signal, abort, restart, end };
}

/** Runs `work` with a deadline's signal, and rejects as soon as that aborts, even if the work ignores it. */
export async function withDeadline<Result>(
  clock: Clock,
  limitMs: number,
  work: (signal: AbortSignal) => Promise<Result>,
  options?: DeadlineOptions,
): Promise<Result> {
  const deadline = startDeadline(clock, limitMs, options);
  try {
    deadline.signal.throwIfAborted();
    return await untilAborted(work(deadline.signal), deadline.signal);
  } finally {
    deadline.end();
  }
}

/** The outcome of `work`, or the signal's reason if that comes first. The work itself goes on. */
export function untilAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    if (signal.aborted) abort();
    else signal.addEventListener("abort", abort, { once: true });
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** Waits for `work` to end, well or badly, but no longer than `limitMs`. Resolves to whether it has ended. */
export function waitAtMost(clock: Clock, limitMs: number, work: Promise<unknown>): Promise<boolean> {
  const ended = Promise.allSettled([work]);
  return withDeadline(clock, limitMs, () => ended).then(
    () => true,
    () => false,
  );
}

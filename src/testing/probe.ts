import type { CallContext, DriverKind, Machine } from "../drivers/contract.js";
import { driverCodeOf } from "../drivers/driver-error.js";
import { parseListing, type Listing } from "../drivers/listing.js";
import { backoffMs, sleep, systemClock } from "../support/clock.js";
import { startDeadline, untilAborted } from "../support/deadline.js";
import { formatDuration } from "../support/duration.js";
import { messageOf } from "../support/text.js";

/** Whose call it is. */
export type Scope = Omit<CallContext, "signal">;

export interface Limits {
  readonly callTimeoutMs: number;
  readonly settleTimeoutMs: number;
  readonly listLagMs: number;
  readonly concurrency: number;
  readonly requestsPerSecond?: number;
}

interface ProbeOptions {
  readonly kind: DriverKind;
  readonly backend: { list(context: CallContext): Promise<unknown> };
  readonly scope: Scope;
  readonly limits: Limits;
  readonly signal: AbortSignal;
  readonly onWaiting: (message: string) => void;
}

/** A reason to look again. It turns into the failure once the wait has lasted `limitMs`. */
export interface Pending {
  readonly complaint: string;
  readonly limitMs: number;
}

const LONGEST_PATIENCE_MS = 20_000;
const FIRST_POLL_MS = 20;
const LONGEST_POLL_MS = 5000;
const WAITING_NOTE_INTERVAL_MS = 10_000;
const LIST_ATTEMPTS = 3;

/** Calls a backend as the server does: within its limits, again after `unavailable`, and trusting nothing it returns. */
export class Probe {
  readonly scope: Scope;
  readonly limits: Limits;
  /** How long to wait for something that should follow at once, such as a change showing in the listing. */
  readonly patienceMs: number;
  /** Ends every call and wait. The clean-up gets a new one. */
  signal: AbortSignal;
  /** How far listings were seen to lag, if that is more than `listLag` admits. */
  seenLagMs = 0;
  readonly #options: ProbeOptions;
  readonly #inFlight = new Set<Promise<unknown>>();
  #nextCallAt = 0;
  #lastNoteAt = systemClock.now();

  constructor(options: ProbeOptions) {
    this.#options = options;
    this.scope = options.scope;
    this.limits = options.limits;
    this.signal = options.signal;
    this.patienceMs = Math.min(options.limits.settleTimeoutMs, LONGEST_PATIENCE_MS);
  }

  /** One attempt. The driver's signal also follows `abort`, but then the call is left to end by itself. */
  async callOnce<T>(run: (context: CallContext) => Promise<T>, scope = this.scope, abort?: AbortSignal): Promise<T> {
    const { callTimeoutMs, requestsPerSecond = Infinity } = this.limits;
    const waitMs = Math.max(this.#nextCallAt - systemClock.now(), 0);
    this.#nextCallAt = systemClock.now() + waitMs + 1000 / requestsPerSecond;
    if (waitMs > 0) await this.pause(waitMs);
    const { signal } = this;
    signal.throwIfAborted();

    const controller = new AbortController();
    const context = { ...scope, signal: abort ? AbortSignal.any([controller.signal, abort]) : controller.signal };
    const result = (async () => run(context))();
    const ended: Promise<unknown> = result.catch(() => {}).then(() => this.#inFlight.delete(ended));
    this.#inFlight.add(ended);
    if (await endsWithin(ended, callTimeoutMs, signal)) return result;
    controller.abort(signal.aborted ? signal.reason : new Error(`no answer in ${formatDuration(callTimeoutMs)}`));
    throw controller.signal.reason;
  }

  /** A failure names the call, and has the driver's own error as its cause. */
  async call<T>(
    label: string,
    run: (context: CallContext) => Promise<T>,
    scope = this.scope,
    retryForMs = this.limits.settleTimeoutMs,
  ): Promise<T> {
    const deadline = systemClock.now() + retryForMs;
    for (let failures = 1; ; failures++) {
      try {
        return await this.callOnce(run, scope);
      } catch (cause) {
        const code = driverCodeOf(cause);
        const message = `${label} failed${code ? ` with ${code}` : ""}: ${messageOf(cause)}`;
        if (code !== "unavailable" || systemClock.now() > deadline) throw new Error(message, { cause });
        const askedMs = Number((cause as { retryAfterMs?: unknown }).retryAfterMs) || 0;
        if (askedMs > this.limits.settleTimeoutMs) throw new Error(message, { cause });
        this.#note(message);
        await this.pause(Math.max(askedMs, backoffMs(failures, FIRST_POLL_MS, LONGEST_POLL_MS)));
      }
    }
  }

  /** Runs the tasks at once, unless the driver is configured for one call at a time, and waits for all of them. */
  async together<T>(...tasks: (() => Promise<T>)[]): Promise<PromiseSettledResult<T>[]> {
    if (this.limits.concurrency > 1) return Promise.allSettled(tasks.map((task) => task()));
    const results = [];
    for (const task of tasks) results.push(...(await Promise.allSettled([task()])));
    return results;
  }

  /** The server shrugs off a failed listing, so a few in a row are tolerated here too. */
  async list(scope = this.scope): Promise<Listing> {
    const { kind, backend } = this.#options;
    for (let attempt = 1; ; attempt++) {
      let returned;
      try {
        returned = await this.call("list", (context) => backend.list(context), scope, this.patienceMs);
      } catch (error) {
        if (attempt === LIST_ATTEMPTS || driverCodeOf((error as Error).cause)) throw error;
        await this.pause(FIRST_POLL_MS * attempt);
        continue;
      }
      return parseListing(kind, returned);
    }
  }

  /** A listing that was asked for with an aborted signal, or undefined if the driver threw, as it should. */
  async listAborted(): Promise<Listing | undefined> {
    const { kind, backend } = this.#options;
    const outcome = await this.callAborted("list", (context) => backend.list(context), 0);
    return outcome && parseListing(kind, outcome.returned);
  }

  /** Aborts the call `afterMs` into it, and throws if it then goes on. Gives undefined if the call threw. */
  async callAborted<T>(
    label: string,
    run: (context: CallContext) => Promise<T>,
    afterMs: number,
  ): Promise<{ returned: T } | undefined> {
    const controller = new AbortController();
    const abort = (): void => controller.abort(new Error("aborted by the driver test"));
    let cancel = (): void => {};
    const start = (context: CallContext): Promise<T> => {
      if (afterMs > 0) cancel = systemClock.after(afterMs, abort);
      else abort();
      return run(context);
    };
    const outcome = this.callOnce(start, this.scope, controller.signal).then(
      (returned) => ({ returned }),
      () => undefined,
    );
    await endsWithin(outcome, Infinity, controller.signal);
    cancel();
    const ended = await endsWithin(outcome, this.patienceMs, this.signal);
    this.signal.throwIfAborted();
    if (ended) return outcome;
    throw new Error(`${label} was still running ${formatDuration(this.patienceMs)} after its signal was aborted`);
  }

  /** Lists until `inspect` has nothing pending. Only a listing that began after the limit can fail the wait. */
  async until(
    inspect: (listing: Listing) => Pending | undefined | Promise<Pending | undefined>,
    scope = this.scope,
  ): Promise<Listing> {
    const start = systemClock.now();
    for (let round = 1; ; round++) {
      const waitedMs = systemClock.now() - start;
      const listing = await this.list(scope);
      const pending = await inspect(listing);
      if (!pending) return listing;
      if (waitedMs >= pending.limitMs)
        throw new Error(`after ${formatDuration(pending.limitMs)}, ${pending.complaint}`);
      this.#note(pending.complaint);
      await this.pause(Math.min(backoffMs(round, FIRST_POLL_MS, LONGEST_POLL_MS), pending.limitMs - waitedMs));
    }
  }

  /** For what needs only the listing to catch up. */
  soon(complaint: string): Pending {
    return { complaint, limitMs: this.limits.listLagMs + this.patienceMs };
  }

  /** For what takes as long as a machine takes to start or stop. */
  inTime(complaint: string): Pending {
    return { complaint, limitMs: this.limits.listLagMs + this.limits.settleTimeoutMs };
  }

  /** Comes before a check that something did not happen, which a stale listing would pass. */
  async outwaitLag(): Promise<void> {
    const lagMs = Math.max(this.limits.listLagMs, this.seenLagMs);
    if (lagMs === 0) return;
    this.#note(`listings lag by ${formatDuration(lagMs)}`);
    // A timer may fire a millisecond early.
    await this.pause(lagMs + 1);
  }

  /** Gives abandoned calls a chance to end, so that none lands after the clean-up. Says whether all did. */
  drain(): Promise<boolean> {
    return endsWithin(Promise.all(this.#inFlight), this.patienceMs, this.signal);
  }

  get busy(): boolean {
    return this.#inFlight.size > 0;
  }

  pause(delayMs: number): Promise<void> {
    return sleep(systemClock, delayMs, this.signal);
  }

  #note(message: string): void {
    if (systemClock.now() - this.#lastNoteAt < WAITING_NOTE_INTERVAL_MS) return;
    this.#lastNoteAt = systemClock.now();
    this.#options.onWaiting(message);
  }
}

/** False once the time is up or the signal is aborted. */
export async function endsWithin(work: Promise<unknown>, limitMs: number, signal?: AbortSignal): Promise<boolean> {
  const deadline = startDeadline(systemClock, limitMs, { signal });
  try {
    await untilAborted(work, deadline.signal);
    return true;
  } catch (error) {
    if (deadline.signal.aborted) return false;
    throw error;
  } finally {
    deadline.end();
  }
}

export function named({ machines }: Listing, name: string): Machine[] {
  return machines.filter((machine) => machine.name === name);
}

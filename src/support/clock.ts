/** Time is injected, so that tests can move it by hand. */
export interface Clock {
  /** For durations. It starts at the wall time, and then ignores every step of the system's clock. */
  now(): number;
  /** Milliseconds since the epoch, for calendars, expiry dates and whatever is compared with another host's times. */
  wallTime(): number;
  /** Calls back once after `delayMs`. Returns a function that cancels the call. */
  after(delayMs: number, callback: () => void): () => void;
}

// Node fires a longer timer at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Math.floor(performance.timeOrigin + performance.now()),
  wallTime: () => Date.now(),
  after(delayMs, callback) {
    const timer = setTimeout(callback, Math.min(Math.max(delayMs, 0), LONGEST_TIMER_MS));
    return () => clearTimeout(timer);
  },
};

/** One moment on both clocks, for proof that must expire even while the machine is suspended. */
export interface Instant {
  readonly monotonic: number;
  readonly wall: number;
}

export function instantOf(clock: Clock): Instant {
  return { monotonic: clock.now(), wall: clock.wallTime() };
}

/** The longer of the two answers: the wall clock can be set back, and the monotonic one stands still in a suspend. */
export function timeSince(clock: Clock, { monotonic, wall }: Instant): number {
  return Math.max(clock.now() - monotonic, clock.wallTime() - wall);
}

/** Resolves after the delay, or rejects with the signal's reason. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      cancel();
      reject(signal?.reason as Error);
    };
    const cancel = clock.after(delayMs, () => {
      signal?.removeEventListener("abort", abort);
      resolve();
    });
    signal?.addEventListener("abort", abort, { once: true });
  });
}

/** The wait after `failures` failures in a row: it starts at `firstMs` and doubles up to `longestMs`. */
export function backoffMs(failures: number, firstMs: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** Math.max(failures - 1, 0), longestMs);
}

/** How far the wall clock has been stepped since `now()` began, in whole seconds so that it does not jitter. */
export function wallOffsetOf(clock: Clock): number {
  return Math.round((clock.wallTime() - clock.now()) / 1000) * 1000 || 0;
}

import type { Clock } from "../support/clock.js";

/** Resolves once the condition holds, checking it at every event, or after `limitMs` whether it holds or not. */
export function waitUntil(
  holds: () => boolean,
  subscribe: (listener: () => void) => () => void,
  clock: Clock,
  limitMs: number,
): Promise<void> {
  if (holds()) return Promise.resolve();
  return new Promise((resolve) => {
    const finish = (): void => {
      unsubscribe();
      cancel();
      resolve();
    };
    const unsubscribe = subscribe(() => {
      if (holds()) finish();
    });
    const cancel = clock.after(limitMs, finish);
  });
}

import type { Clock } from "../../support/clock.js";

/**
 * A clock whose callbacks each get a turn of the event loop to themselves. Groups tend to wake together, and a hundred
 * passes in a row would keep an RPC waiting.
 */
export function staggered(clock: Clock): Clock {
  const due = new Set<{ callback: () => void }>();
  let isTurnTaken = false;

  function runNext(): void {
    const [next] = due;
    isTurnTaken = next !== undefined;
    if (!next) return;
    due.delete(next);
    clock.after(0, runNext);
    next.callback();
  }

  return {
    now: () => clock.now(),
    wallTime: () => clock.wallTime(),
    after(delayMs, callback) {
      const timer = { callback };
      const cancel = clock.after(delayMs, () => {
        due.add(timer);
        if (!isTurnTaken) runNext();
      });
      return () => {
        cancel();
        due.delete(timer);
      };
    },
  };
}

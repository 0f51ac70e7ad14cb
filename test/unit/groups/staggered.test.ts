import { expect, test } from "@jest/globals";
import { staggered } from "../../../src/groups/runtime/staggered.js";
import type { Clock } from "../../../src/support/clock.js";

/** Like the event loop, `turn` runs all the timers that were set before it. */
function start() {
  const timers = new Set<() => void>();
  const base: Clock = { now: () => 0, after: (_delayMs, run) => (timers.add(run), () => timers.delete(run)) };
  const turn = () => [...timers].forEach((run) => timers.delete(run) && run());
  const ran: string[] = [];
  const clock = staggered(base);
  return { turn, ran, timers, set: (name: string) => clock.after(0, () => ran.push(name)) };
}

test("callbacks that fall due together run one a turn, in order", () => {
  const { turn, ran, timers, set } = start();
  ["a", "b", "c"].forEach(set);
  for (const expected of [["a"], ["a", "b"], ["a", "b", "c"], ["a", "b", "c"]]) {
    turn();
    expect(ran).toEqual(expected);
  }
  expect(timers.size).toBe(0);
});

test("a callback can be cancelled while it waits for its turn", () => {
  const { turn, ran, set } = start();
  const [, cancelB] = ["a", "b", "c"].map(set);
  turn();
  cancelB();
  turn();
  turn();
  expect(ran).toEqual(["a", "c"]);
});

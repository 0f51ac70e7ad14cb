import { getEventListeners } from "node:events";
import { expect, test } from "@jest/globals";
import { DeadlineError, startDeadline, untilAborted, waitAtMost, withDeadline } from "../../../src/support/deadline.js";
import { FakeClock } from "../../support/fake-clock.js";

const never = () => new Promise<never>(() => {});

test("work that ignores its signal is given up at the deadline", async () => {
  const clock = new FakeClock();
  const outcome = withDeadline(clock, 5000, never).catch((error) => error);
  await clock.advance(5000);
  expect(await outcome).toEqual(new DeadlineError("no answer within 5s"));
});

test("an outer abort is passed on with its reason, and work does not begin after it", async () => {
  const outer = new AbortController();
  const running = withDeadline(new FakeClock(), Infinity, never, { signal: outer.signal });
  outer.abort(new Error("stopping"));
  await expect(running).rejects.toThrow("stopping");
  await expect(withDeadline(new FakeClock(), 1, async () => 1, { signal: outer.signal })).rejects.toThrow("stopping");
  await expect(untilAborted(never(), outer.signal)).rejects.toThrow("stopping");
});

test("finished work leaves no timer, and no listener on the outer signal", async () => {
  const clock = new FakeClock();
  const { signal } = new AbortController();
  const inner = await withDeadline(clock, 1000, async (given) => given, { signal });
  await clock.advance(1000);
  expect([inner.aborted, getEventListeners(signal, "abort")]).toEqual([false, []]);
});

test("a restart gives the whole time again", async () => {
  const clock = new FakeClock();
  const deadline = startDeadline(clock, 1000, { message: "silence" });
  await clock.advance(900);
  deadline.restart();
  await clock.advance(999);
  expect(deadline.signal.aborted).toBe(false);
  await clock.advance(1);
  expect(deadline.signal.reason.message).toBe("silence");
});

test("a bounded wait says whether the work ended, well or badly", async () => {
  const clock = new FakeClock();
  const waits = [never(), Promise.reject(new Error("no"))].map((work) => waitAtMost(clock, 10, work));
  await clock.advance(10);
  expect(await Promise.all(waits)).toEqual([false, true]);
});

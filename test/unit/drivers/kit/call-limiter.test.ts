import { expect, test } from "@jest/globals";
import { CallLimiter, type CallLimits } from "../../../../src/drivers/kit/call-limiter.js";
import { sleep } from "../../../../src/support/clock.js";
import { FakeClock } from "../../../support/fake-clock.js";

function backend(limits: CallLimits) {
  const clock = new FakeClock();
  const limiter = new CallLimiter(limits, clock);
  const seen = { started: [] as string[], running: 0, most: 0 };
  const call = (operation: string, group: string, durationMs: number, times = 1) => {
    for (let count = 0; count < times; count++) {
      void limiter.acquire({ operation, group, isUrgent: operation === "list" }).then(async (release) => {
        seen.started.push(`${operation} ${group}`);
        seen.most = Math.max(seen.most, ++seen.running);
        await sleep(clock, durationMs);
        seen.running--;
        release(true);
      });
    }
  };
  return { clock, limiter, seen, call };
}

test.each([1, 10])("with %i creates hung, listings, deletes and other groups go on", async (concurrency) => {
  const { clock, seen, call } = backend({ concurrency });
  call("create", "a", Infinity, 2 * concurrency);
  call("list", "a", 100);
  call("delete", "a", 100, 2);
  call("create", "b", 100, 2);
  await clock.advance(6000);
  expect(seen.started.slice(concurrency).sort()).toEqual(["create b", "create b", "delete a", "delete a", "list a"]);
});

test("when a second group hangs too, a third still goes on", async () => {
  const { clock, seen, call } = backend({ concurrency: 1 });
  for (const group of ["a", "b"]) call("create", group, Infinity, 3);
  call("create", "c", 100);
  await clock.advance(11_000);
  expect(seen.started).toEqual(["create a", "create b", "create c"]);
});

test("a long queue of healthy calls keeps to the limit", async () => {
  const { clock, seen, call } = backend({ concurrency: 2 });
  for (const group of ["a", "b", "c"]) for (const operation of ["create", "list"]) call(operation, group, 4000, 3);
  await clock.advance(36_000);
  expect([seen.started.length, seen.most]).toEqual([18, 2]);
});

test("so does a backend whose creates are known to be slow", async () => {
  const { clock, seen, call } = backend({ concurrency: 1 });
  call("create", "a", 60_000);
  await clock.advance(60_000);
  for (const group of ["a", "b"]) call("create", group, 90_000);
  await clock.advance(180_000);
  expect([seen.started.length, seen.most]).toEqual([3, 1]);
});

test("a spare turn waits out a rate limit too", async () => {
  const { clock, limiter, seen, call } = backend({ concurrency: 1 });
  call("create", "a", Infinity);
  limiter.holdFor(60_000);
  call("list", "a", 100);
  await clock.advance(59_999);
  expect(seen.started).toEqual(["create a"]);
  await clock.advance(1);
  expect(seen.started).toEqual(["create a", "list a"]);
});

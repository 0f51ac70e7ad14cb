import { expect, test } from "@jest/globals";
import { DriverError, driverCodeOf } from "../../../../src/drivers/driver-error.js";
import { pollTask } from "../../../../src/drivers/kit/poll-task.js";
import { systemClock, type Clock } from "../../../../src/support/clock.js";

const hastyClock: Clock = { ...systemClock, after: (_delayMs, callback) => systemClock.after(0, callback) };
const down = new DriverError("unavailable", "no route");

function poll(reads: unknown[], signal = new AbortController().signal) {
  const read = () =>
    reads[0] instanceof Error ? Promise.reject(reads.shift() as Error) : Promise.resolve(reads.shift());
  return pollTask("the clone", signal, read, hastyClock);
}

test("a task is followed through reads that fail now and then", async () => {
  expect(await poll([down, down, down, down, undefined, down, down, down, down, false])).toBe(false);
});

test("five failed reads in a row leave the outcome unknown", async () => {
  const error = await poll([down, down, down, down, down, true]).catch((error: unknown) => error);
  expect(error).toMatchObject({ message: "lost sight of the clone: no route" });
  expect(driverCodeOf(error)).toBeUndefined();
});

test("an abort ends the wait", async () => {
  await expect(poll([undefined, true], AbortSignal.abort(new Error("too late")))).rejects.toThrow("too late");
});

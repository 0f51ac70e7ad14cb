import { setImmediate } from "node:timers/promises";
import { expect, it } from "@jest/globals";
import { Turns } from "../../../../src/drivers/kit/turns.js";

it("keeps a key's jobs apart even when one between them gives up, and lets other keys pass", async () => {
  const turns = new Turns();
  const { signal } = new AbortController();
  const ran: string[] = [];
  const job = (name: string) => async () => void ran.push(name);
  let fail: (error: Error) => void = () => {};
  const first = turns.take("a", signal, () => new Promise((_resolve, reject) => (fail = reject)));
  const impatient = new AbortController();
  const second = turns.take("a", impatient.signal, job("second"));
  const third = turns.take("a", signal, job("third"));

  impatient.abort(new Error("gave up"));
  await expect(second).rejects.toThrow("gave up");
  await turns.take("b", signal, job("other"));
  await setImmediate();
  expect(ran).toEqual(["other"]);

  fail(new Error("failed"));
  await expect(first).rejects.toThrow("failed");
  await third;
  expect(ran).toEqual(["other", "third"]);
});

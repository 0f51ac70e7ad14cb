import { describe, expect, it } from "@jest/globals";
import fc from "fast-check";
import { Deadlines } from "../../../src/workloads/summary/deadlines.js";
import { FakeClock } from "../../support/fake-clock.js";

describe("deadlines", () => {
  it("fire each item once, at its latest deadline", async () => {
    const settings = fc.array(fc.tuple(fc.nat(20), fc.oneof(fc.nat(1000), fc.constant(Infinity))), {
      maxLength: 60,
      size: "max",
    });
    const property = fc.asyncProperty(settings, async (all) => {
      const clock = new FakeClock(0);
      const fired: [number, number][] = [];
      const deadlines = new Deadlines<number>(clock, (item) => fired.push([item, clock.now()]));
      for (const [item, at] of all) deadlines.set(item, at);
      await clock.advance(1000);
      expect(fired.sort()).toEqual([...new Map(all)].filter(([, at]) => at !== Infinity).sort());
    });
    await fc.assert(property);
  }, 60_000);
});

import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { elasticScripts, standingScripts } from "./harm/script.js";
import { Trial } from "./harm/trial.js";
import { KINDS } from "./lab/fleet.js";
import { SECOND } from "./lab/lab.js";

const SEED = Number(process.env.KUBELLOWS_SEED ?? 20_300_101);
const RUNS = Number(process.env.KUBELLOWS_RUNS ?? 40);

const cases = KINDS.flatMap((kind) => [
  {
    kind,
    isStanding: false,
    claim: "beside an autoscaler, no fault harms a machine or a Node that is at work, or leaks one",
  },
  { kind, isStanding: true, claim: "in a standing fleet, upkeep keeps to its budgets, ends, and leaves no mark" },
]);

test.each(cases)(
  "with a $kind driver $claim",
  async ({ kind, isStanding }) => {
    let faults = 0;
    const property = fc.asyncProperty(isStanding ? standingScripts : elasticScripts, async (script) => {
      const trial = new Trial(kind, isStanding, script);
      await trial.run();
      faults += trial.faults;
    });
    await fc.assert(property, { seed: SEED, numRuns: RUNS, endOnFailure: process.env.KUBELLOWS_SHRINK !== "1" });
    expect(faults).toBeGreaterThan(RUNS);
    if (process.env.KUBELLOWS_RUNS)
      process.stderr.write(`${kind}, ${isStanding ? "standing" : "elastic"}: ${faults} faults in ${RUNS} runs\n`);
  },
  (RUNS + 60) * 5 * SECOND,
);

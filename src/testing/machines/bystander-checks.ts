import type { MachineRef } from "../../drivers/contract.js";
import { completeListingCheck, expectSoundIdentities, expectUnharmed, IDENTITY_PROMISE } from "../expectations.js";
import { named } from "../probe.js";
import type { Check } from "../suite.js";
import { awaitListed, type MachinesRun } from "./machines-run.js";

/** Two more machines, which the deletes of the first must leave alone. */
export function bystanderChecks(run: MachinesRun): Check[] {
  const { probe, machines, first, pair, seen } = run;
  let firstRef: MachineRef = { name: first };
  return [
    {
      id: "concurrent-create",
      promise: "creates that overlap each make their own machine",
      remedy:
        "Share no file or counter between calls. If the backend hands out the next free id, retry when it is taken. " +
        "As a last resort, set the driver's concurrency to 1.",
      async run() {
        for (const result of await probe.together(...pair.map((name) => () => machines.create(name)))) {
          if (result.status === "rejected") throw result.reason;
          seen.push(result.value);
        }
        for (const name of pair) await awaitListed(run, name);
      },
    },
    {
      ...IDENTITY_PROMISE,
      async run() {
        const listed = (await probe.list()).machines;
        // A machine that was made twice has been reported, and naturally has two ids.
        const single = listed.filter(({ name }) => named({ machines: listed }, name).length === 1);
        expectSoundIdentities(single, seen);
        firstRef = single.find(({ name }) => name === first) ?? firstRef;
      },
    },
    completeListingCheck(probe, () => [first, ...pair]),
    {
      id: "delete-unknown",
      promise: "deleting a name that was never created succeeds, and changes nothing",
      remedy: "Treat the backend's `not found` as a success. The server also deletes members whose create failed.",
      async run() {
        await machines.delete({ name: machines.freshName() });
        await expectUnharmed(probe, [first, ...pair], "the delete");
      },
    },
    {
      id: "delete",
      promise: "a deleted machine leaves the listing",
      remedy:
        "Destroy every machine of that name: stopping it is not enough. List it as `stopping` while it goes, " +
        "and leave out terminated machines that the backend still shows.",
      async run() {
        await machines.delete(firstRef);
        await machines.awaitGone(first);
      },
    },
    {
      id: "delete-only-named",
      promise: "delete removes no machine but the named one",
      remedy: "Find the machine by its whole name, not by a prefix, a mark or its place in a list.",
      run: async () => void (await expectUnharmed(probe, pair, `the delete of ${first}`)),
    },
    {
      id: "repeated-delete",
      promise: "a repeated delete succeeds, and changes nothing",
      remedy: "Treat a machine that is gone, or going, as a success.",
      async run() {
        await machines.delete(firstRef);
        await expectUnharmed(probe, pair, `the second delete of ${first}`);
      },
    },
  ];
}

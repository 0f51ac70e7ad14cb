import type { MachineRef } from "../../drivers/contract.js";
import { driverCodeOf } from "../../drivers/driver-error.js";
import { named } from "../probe.js";
import type { Check } from "../suite.js";
import { awaitListed, expectOnlyOne, type MachinesRun } from "./machines-run.js";

const LATEST_ABORT_MS = 5000;

/** What the server does after a timeout or a crash. */
export function retryChecks(run: MachinesRun): Check[] {
  const { probe, machines, raced } = run;
  const createHalfway = async (): Promise<string> => {
    const name = machines.freshName();
    const halfwayMs = Math.min(Math.max(machines.createMs / 2, 1), LATEST_ABORT_MS);
    await probe.callAborted("create", (context) => machines.sendCreate(name, probe.scope, context), halfwayMs);
    await machines.outwaitCreates();
    return name;
  };
  return [
    {
      id: "racing-create",
      promise: "a create that overlaps its own retry makes one machine",
      remedy:
        "Looking first is not enough here: let the backend decide, by a unique name or a request token, and take " +
        "`already exists` as a success. If it has neither, set the driver's listLag.",
      async run() {
        const create = (): Promise<MachineRef> => machines.create(raced);
        const results = await probe.together(create, create);
        const errors = results.flatMap((result) => (result.status === "rejected" ? [result.reason as Error] : []));
        // The loser may fail as long as it has no code, for then the server looks before it gives the member up.
        const fault = errors.find((error) => errors.length === results.length || driverCodeOf(error.cause));
        if (fault) throw fault;
        await awaitListed(run, raced);
        await expectOnlyOne(run, raced);
      },
    },
    {
      id: "delete-by-name",
      promise: "delete needs no id, and does not wait for the machine to be up",
      remedy:
        "Look the machine up by name when `id` is absent, as it is when the answer to a create was lost. " +
        "If the backend cannot delete it yet, throw `unavailable`.",
      async run() {
        await machines.delete({ name: raced });
        await machines.awaitGone(raced);
      },
    },
    {
      id: "abort",
      promise: "an aborted create ends, and delete removes what it left",
      remedy:
        "Pass `signal` to every request, program and wait in create. " +
        "Have delete remove each part that exists, however far create got.",
      async run() {
        const name = await createHalfway();
        // The create may land between a delete and the listing. The server then deletes again.
        await machines.delete({ name });
        await probe.outwaitLag();
        if (named(await probe.list(), name).length > 0) await machines.delete({ name });
        await machines.awaitGone(name);
      },
    },
    {
      id: "interrupted-create",
      promise: "the retry of an aborted create ends in one machine, with the owner's mark",
      remedy:
        "Set the marks in the request that makes the machine, not in a second one. " +
        "Have create finish what an earlier create of the name began.",
      async run() {
        const name = await createHalfway();
        await machines.create(name);
        await awaitListed(run, name);
        await expectOnlyOne(run, name);
      },
    },
  ];
}

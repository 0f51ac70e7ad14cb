import type { Machine, MachineRef, MachinesBackend } from "../drivers/contract.js";
import { driverCodeOf } from "../drivers/driver-error.js";
import { formatDuration } from "../support/duration.js";
import { messageOf } from "../support/text.js";
import {
  completeListingCheck,
  expectSoundIdentities,
  expectUnharmed,
  IDENTITY_PROMISE,
  namesOf,
  pendingRunning,
} from "./expectations.js";
import { named, type Probe, type Scope } from "./probe.js";
import { otherGroup, otherOwner } from "./scopes.js";
import { LISTING_PROMISE, MissingSafeguard, type Check, type Suite } from "./suite.js";
import { TestMachines } from "./test-machines.js";

const LATEST_ABORT_MS = 5000;

/** What the checks of one run share. */
interface Run {
  readonly probe: Probe;
  readonly machines: TestMachines;
  readonly first: string;
  /** Created together, and the bystanders when the first is deleted. */
  readonly pair: readonly [string, string];
  readonly raced: string;
  /** What create and list have said about each machine so far. */
  readonly seen: Partial<Machine>[];
}

/** Six machines in all, three at a time. */
export function machinesSuite(probe: Probe, backend: MachinesBackend, userData: string | undefined): Suite {
  const machines = new TestMachines(probe, backend, userData);
  const fresh = (): string => machines.freshName();
  const run: Run = { probe, machines, first: fresh(), pair: [fresh(), fresh()], raced: fresh(), seen: [] };
  return {
    checks: [...firstMachineChecks(run), ...bystanderChecks(run), ...safeguardChecks(run), ...retryChecks(run)],
    cleanUp: () => machines.cleanUp(),
    leftovers: () => machines.leftovers(),
  };
}

function firstMachineChecks(run: Run): Check[] {
  const { probe, machines, first, seen } = run;
  let before: readonly Machine[] = [];
  const expectHiddenFrom = async (scope: Scope, whom: string): Promise<void> => {
    const listing = await probe.list(scope).catch((error: unknown) => {
      throw new MissingSafeguard(`this could not be checked, because for ${whom}, ${messageOf(error)}`);
    });
    if (named(listing, first).length > 0) throw new Error(`${first} is also listed for ${whom}`);
  };
  const ownerRemedy =
    "Mark each machine with `owner` in create, and compare the whole mark in list. " +
    "Without tags, list the names that start with `group.namePrefix`.";
  return [
    { ...LISTING_PROMISE, run: async () => void (before = (await probe.list()).machines) },
    {
      id: "empty-start",
      promise: "a new owner has no machines",
      remedy: ownerRemedy,
      run: () =>
        before.length === 0 ? Promise.resolve() : Promise.reject(new Error(`list returned ${namesOf(before)}`)),
    },
    {
      id: "create",
      promise: "a created machine is listed under its name, within listLag",
      remedy:
        "Use the given name unchanged, set the owner and group marks in the same call, and list machines that are " +
        "still starting. If the backend's listings lag, raise the driver's listLag.",
      async run() {
        seen.push(await machines.create(first));
        const createdAt = Date.now();
        await probe.outwaitLag();
        if (named(await probe.list(), first).length > 0) return;
        await awaitListed(run, first);
        // Or stale listings would hide what the later checks look for.
        probe.seenLagMs = Date.now() - createdAt;
        throw new MissingSafeguard(`${first} took longer than ${formatDuration(probe.limits.listLagMs)} to be listed`);
      },
    },
    {
      id: "running",
      promise: "a created machine comes to be running",
      remedy: "Have create start the machine, and map the backend's state for a machine that is up to `running`.",
      run: async () =>
        void seen.push(...(await probe.until((listing) => pendingRunning(probe, listing, first))).machines),
    },
    {
      id: "owner-isolation",
      promise: "list shows no other owner's machines",
      remedy: ownerRemedy,
      run: () => expectHiddenFrom(otherOwner(probe.scope), "another owner"),
    },
    {
      id: "group-isolation",
      promise: "list shows no other group's machines",
      remedy: "Mark each machine with `group.id` too, and compare the whole mark, or list by `group.namePrefix`.",
      run: () => expectHiddenFrom(otherGroup(probe.scope), "another group"),
    },
    {
      id: "repeated-create",
      promise: "a repeated create succeeds, and makes no second machine",
      remedy:
        "Send the name as the backend's unique name or request token, or look for it first. " +
        "A machine of that name with this owner's mark is a success, not a conflict.",
      async run() {
        seen.push(await machines.create(first));
        await expectOnlyOne(run, first);
      },
    },
  ];
}

function bystanderChecks(run: Run): Check[] {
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

/** Each has one of the pair to itself, since a driver without the safeguard destroys it. */
function safeguardChecks({ probe, machines, pair }: Run): Check[] {
  const expectSpared = (name: string, call: string): Promise<unknown> =>
    expectUnharmed(probe, [name], call).catch((error: unknown) => {
      throw new MissingSafeguard(messageOf(error));
    });
  // Refusing is as good as doing nothing.
  const ignore = (): void => {};
  return [
    {
      id: "foreign-machine",
      promise: "another owner's create or delete of the same name leaves the machine alone",
      remedy:
        "Check the owner mark, or that the name starts with `group.namePrefix`, before you reuse or delete a machine. " +
        "If it is someone else's, throw `conflict` from create, and do nothing in delete.",
      async run() {
        const stranger = otherOwner(probe.scope);
        await machines.create(pair[0], stranger).catch(ignore);
        await machines.delete({ name: pair[0] }, stranger).catch(ignore);
        await expectSpared(pair[0], "another owner's create and delete");
      },
    },
    {
      id: "reused-id",
      promise: "delete spares a machine that has the given id but another name",
      remedy: "Compare the name before you delete by id. This matters if the backend ever hands out an id again.",
      async run() {
        const id = named(await probe.list(), pair[1])[0]?.id;
        if (id === undefined) return;
        await machines.delete({ name: machines.freshName(), id }).catch(ignore);
        await expectSpared(pair[1], `a delete of another name with the id ${id}`);
      },
    },
  ];
}

/** What the server does after a timeout or a crash. */
function retryChecks(run: Run): Check[] {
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

async function awaitListed({ probe }: Run, name: string): Promise<void> {
  await probe.until((listing) => {
    if (named(listing, name).length > 0) return undefined;
    return probe.soon(`${name} is not listed (the listing has ${namesOf(listing.machines) || "nothing"})`);
  });
}

async function expectOnlyOne({ probe }: Run, name: string): Promise<void> {
  const { length } = named(await expectUnharmed(probe, [name], "the second create"), name);
  if (length === 1) return;
  const found = `there are ${length} machines named ${name}`;
  // Setting listLag is how a driver says that its backend cannot keep this promise.
  throw probe.limits.listLagMs > 0 ? new MissingSafeguard(found) : new Error(found);
}

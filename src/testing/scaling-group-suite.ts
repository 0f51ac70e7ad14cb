import type { Machine, MachineRef, ScalingGroupBackend } from "../drivers/contract.js";
import type { Listing } from "../drivers/listing.js";
import { systemClock } from "../support/clock.js";
import { messageOf, plural } from "../support/text.js";
import {
  completeListingCheck,
  expectSoundIdentities,
  expectUnharmed,
  IDENTITY_PROMISE,
  namesOf,
  pendingGone,
  pendingRunning,
} from "./expectations.js";
import { named, type Pending, type Probe, type Scope } from "./probe.js";
import { restartChecks, uncheckedRestart } from "./restart-checks.js";
import { otherGroup, otherOwner, randomText } from "./scopes.js";
import {
  LISTING_PROMISE,
  MissingSafeguard,
  PAGING_PROMISE,
  TestRefused,
  uncheckedPaging,
  type Check,
  type Suite,
} from "./suite.js";

const SIZE = 2;

/** Grows an empty group to two machines, then to `count` if that is given, and empties it again. */
export function scalingGroupSuite(probe: Probe, backend: ScalingGroupBackend, count?: number): Suite {
  let members: readonly Machine[] = [];
  /** The last that was seen of a group that the test has resized and not yet emptied. */
  let remains: Listing | undefined;
  const names = (): string[] => members.map(({ name }) => name);
  const victim = (): MachineRef => members[0] ?? { name: "" };

  const resize = (size: number): Promise<void> =>
    probe.call(`resize to ${size}`, (context) => backend.resize(size, context));
  const remove = ({ name, id }: MachineRef): Promise<void> =>
    probe.call(`delete of ${name}`, (context) => backend.delete(id === undefined ? { name } : { name, id }, context));
  const pendingSize = ({ desiredSize }: Listing, size: number): Pending | undefined =>
    desiredSize === size ? undefined : probe.soon(`desiredSize is ${desiredSize}, not ${size}`);
  const expectGroup = async (survivors: readonly string[], call: string): Promise<void> => {
    const { desiredSize } = await expectUnharmed(probe, survivors, call);
    if (desiredSize === survivors.length) return;
    throw new Error(`after ${call}, desiredSize is ${desiredSize}, not ${survivors.length}`);
  };
  const isolationCheck = (what: "owner" | "group", scope: Scope): Check => ({
    id: `${what}-isolation`,
    promise: `list shows no other ${what}'s machines`,
    remedy:
      "Name the backend's group after `group.namePrefix`, or check its marks. If `machine` names it instead, " +
      "nothing but care keeps two groups or clusters from sharing it.",
    async run() {
      // Refusing is as good as showing nothing.
      const listing = await probe.list(scope).catch(() => undefined);
      const shared = members.filter(({ name }) => listing && named(listing, name).length > 0);
      if (shared.length === 0) return;
      const found = `another ${what} is also shown ${namesOf(shared)}`;
      // The neighbour was given the same `machine`, which may name the backend's group. An empty one cannot.
      throw Object.keys(scope.group.machine ?? {}).length === 0 ? new Error(found) : new MissingSafeguard(found);
    },
  });

  const pagingCheck = (size: number): Check => ({
    ...PAGING_PROMISE,
    async run() {
      await resize(size);
      await probe.until((listing) => {
        remains = listing;
        const { machines, error } = listing;
        const listed = new Set(machines.map(({ name }) => name)).size;
        if (listed >= size) return undefined;
        if (error) throw new Error(`the listing reports ${error.code}: ${error.message}`, { cause: error });
        return probe.inTime(`only ${listed} of ${size} machines are listed`);
      });
    },
  });

  const checks: Check[] = [
    {
      ...LISTING_PROMISE,
      remedy: `Return { desiredSize, machines }. ${LISTING_PROMISE.remedy}`,
      async run() {
        const { desiredSize, machines } = await probe.list();
        if (desiredSize === 0 && machines.length === 0) return;
        throw new TestRefused(
          `the group is in use: under a new owner it has a desired size of ${desiredSize} and ` +
            `${plural(machines.length, "machine")}. Point \`machine\` at an empty group that nothing else scales, ` +
            "or have the driver keep a group for each `group.namePrefix`",
        );
      },
    },
    {
      id: "resize",
      promise: "resize sets the desired size, and that many machines come to be running",
      remedy: "Report the backend's own desired size, and map its state for a machine that is up to `running`.",
      async run() {
        remains = { desiredSize: SIZE, machines: [] };
        await resize(SIZE);
        const listing = await probe.until((current) => {
          remains = current;
          const { machines, error } = current;
          if (machines.length === SIZE) {
            const waits = machines.map(({ name }) => pendingRunning(probe, current, name));
            return pendingSize(current, SIZE) ?? waits.find(Boolean);
          }
          if (error) throw new Error(`the listing reports ${error.code}: ${error.message}`, { cause: error });
          return pendingSize(current, SIZE) ?? probe.inTime(`the listing has ${plural(machines.length, "machine")}`);
        });
        members = listing.machines;
      },
    },
    {
      id: "repeated-resize",
      promise: "resize is absolute, so repeating it changes nothing",
      remedy: "Set the desired size to the argument. Do not add to it.",
      async run() {
        await resize(SIZE);
        await expectGroup(names(), `a second resize to ${SIZE}`);
      },
    },
    {
      ...IDENTITY_PROMISE,
      async run() {
        if (new Set(names()).size < SIZE) throw new Error(`both machines are named ${victim().name}`);
        expectSoundIdentities((await probe.list()).machines, members);
      },
    },
    isolationCheck("owner", otherOwner(probe.scope)),
    isolationCheck("group", otherGroup(probe.scope)),
    completeListingCheck(probe, names),
    ...restartChecks(probe, backend, () => victim().name),
    {
      id: "resize-never-terminates",
      promise: "resize rejects a size below the number of live machines",
      remedy:
        "Count the live machines afresh in resize, and throw `rejected` if there are more than the new size. " +
        "Otherwise the backend picks a victim that nobody has drained.",
      async run() {
        const shrink = probe.callOnce((context) => backend.resize(SIZE - 1, context));
        const accepted = await shrink.then(
          () => true,
          () => false,
        );
        await expectGroup(names(), `a resize to ${SIZE - 1}`);
        if (accepted) throw new Error(`a resize to ${SIZE - 1} succeeded while ${SIZE} machines were running`);
      },
    },
    {
      id: "delete-unknown",
      promise: "deleting a machine that is not in the group succeeds, and changes nothing",
      remedy: "Treat the backend's `not found` as a success, and lower the desired size only along with a termination.",
      async run() {
        await remove({ name: probe.scope.group.namePrefix + randomText(6) });
        await expectGroup(names(), "the delete");
      },
    },
    {
      id: "abort",
      promise: "an aborted call ends",
      remedy: "Pass `signal` to every request, program and wait.",
      async run() {
        // It asks for the size that the group has, but must not land after the delete below.
        const start = systemClock.now();
        await resize(SIZE);
        const resizeMs = systemClock.now() - start;
        await probe.callAborted("resize", (context) => backend.resize(SIZE, context), 1);
        await probe.pause(resizeMs * 2);
        await resize(SIZE);
      },
    },
    {
      id: "delete",
      promise: "delete terminates the named machine, and lowers the desired size by one",
      remedy:
        "Use the backend's call that terminates one machine and lowers the size together, or it makes a replacement. " +
        "List the machine as `stopping` while it goes.",
      async run() {
        await remove(victim());
        await probe.until((listing) => {
          const unmoved = named(listing, victim().name).filter(({ state }) => state !== "stopping");
          return pendingSize(listing, SIZE - 1) ?? pendingGone(probe, unmoved);
        });
        await expectGroup(names().slice(1), `the delete of ${victim().name}`);
      },
    },
    {
      id: "single-decrement",
      promise: "a repeated delete succeeds, and lowers the desired size no further",
      remedy: "Do nothing for a machine that is gone, or is being terminated already.",
      async run() {
        await remove(victim());
        await expectGroup(names().slice(1), `a second delete of ${victim().name}`);
        await probe.until((listing) => pendingGone(probe, named(listing, victim().name)));
        await remove(victim());
        await expectGroup(names().slice(1), `a delete of ${victim().name} once it was gone`);
      },
    },
  ];

  return {
    checks: count === undefined ? checks : [...checks, pagingCheck(count)],
    notChecked: () => [
      uncheckedPaging(Math.max(count ?? 0, SIZE)),
      uncheckedRestart(backend),
      "that a full backend is reported as out-of-capacity",
    ],
    async cleanUp() {
      if (!remains) return;
      const asked = new Set<string>();
      let failure = "";
      const note = (error: unknown): void => void (failure = `: ${messageOf(error)}`);
      await probe.outwaitLag();
      await probe.until(async (listing) => {
        remains = listing;
        const live = listing.machines.filter(({ name, state }) => state !== "stopping" && !asked.has(name));
        for (const machine of live) {
          asked.add(machine.name);
          await remove(machine).catch(note);
        }
        // This cancels machines that were never made, and stops a backend from replacing the deleted ones.
        if (listing.desiredSize !== 0) await probe.callOnce((context) => backend.resize(0, context)).catch(note);
        const pending = pendingGone(probe, listing.machines) ?? pendingSize(listing, 0);
        return pending && { ...pending, complaint: pending.complaint + failure };
      });
      if (!probe.busy) remains = undefined;
    },
    leftovers: () =>
      remains
        ? [
            `the backend's group for ${probe.scope.group.namePrefix} (last seen with a desired size of ${remains.desiredSize})`,
            ...remains.machines.map(({ name }) => name),
          ]
        : [],
  };
}

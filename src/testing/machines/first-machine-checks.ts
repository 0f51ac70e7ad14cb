import type { Machine } from "../../drivers/contract.js";
import { systemClock } from "../../support/clock.js";
import { formatDuration } from "../../support/duration.js";
import { messageOf } from "../../support/text.js";
import { namesOf, pendingRunning } from "../expectations.js";
import { named, type Scope } from "../probe.js";
import { otherGroup, otherOwner } from "../scopes.js";
import { LISTING_PROMISE, MissingSafeguard, type Check } from "../suite.js";
import { awaitListed, expectOnlyOne, type MachinesRun } from "./machines-run.js";

/** One machine, from an empty listing to a repeated create. */
export function firstMachineChecks(run: MachinesRun): Check[] {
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
        const createdAt = systemClock.now();
        await probe.outwaitLag();
        if (named(await probe.list(), first).length > 0) return;
        await awaitListed(run, first);
        // Or stale listings would hide what the later checks look for.
        probe.seenLagMs = systemClock.now() - createdAt;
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

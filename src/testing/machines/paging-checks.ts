import { namesOf } from "../expectations.js";
import { PAGING_PROMISE, type Check } from "../suite.js";
import { expectOnlyOne, type MachinesRun } from "./machines-run.js";

/** Fills the group to `count` machines, which the user has chosen to be more than one page of the backend's. */
export function pagingChecks(run: MachinesRun, count: number): Check[] {
  const { probe, machines } = run;
  let last = "";
  return [
    {
      ...PAGING_PROMISE,
      async run() {
        const names = (await probe.list()).machines.filter(({ state }) => state !== "stopping").map(({ name }) => name);
        while (names.length < count) {
          const length = Math.min(count - names.length, probe.limits.concurrency);
          const batch = Array.from({ length }, () => machines.freshName());
          for (const result of await probe.together(...batch.map((name) => () => machines.create(name)))) {
            if (result.status === "rejected") throw result.reason;
          }
          names.push(...batch);
        }
        const listing = await probe.until((current) => {
          const listed = new Set(current.machines.map(({ name }) => name));
          const missing = names.filter((name) => !listed.has(name)).map((name) => ({ name }));
          if (missing.length === 0) return undefined;
          return probe.soon(`only ${listed.size} of ${names.length} machines are listed, without ${namesOf(missing)}`);
        });
        last = listing.machines.findLast(({ name }) => names.includes(name))?.name ?? "";
      },
    },
    {
      id: "last-page",
      promise: "create and delete find a machine that is listed last",
      remedy: "Ask the backend for the one name, or read every page, before you conclude that it does not exist.",
      async run() {
        await machines.create(last);
        await expectOnlyOne(run, last);
        await machines.delete({ name: last });
        await machines.awaitGone(last);
      },
    },
  ];
}

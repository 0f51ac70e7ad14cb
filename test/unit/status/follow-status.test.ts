import { Writable } from "node:stream";
import { expect, test } from "@jest/globals";
import { followStatus } from "../../../src/status/follow-status.js";
import type { StatusUpdate } from "../../../src/status/types.js";
import { FakeClock } from "../../support/fake-clock.js";
import { member, problem, statusWorld } from "../../support/status-world.js";

function follow({ groupId, slow = false }: { groupId?: string; slow?: boolean } = {}) {
  const world = statusWorld(new FakeClock());
  world.groups.set("workers", [member("a")]);
  world.groups.set("gpu", []);
  const updates: StatusUpdate[] = [];
  const unread: (() => void)[] = [];
  const stream = new Writable({
    objectMode: true,
    write(update: StatusUpdate, _, done) {
      updates.push(update);
      if (slow) unread.push(done);
      else done();
    },
  });
  followStatus(world.model, { groupId, stream, encode: (update) => update, stopped: () => stream.end() });
  const taken = async () => {
    await world.clock.advance(1000);
    return updates.splice(0);
  };
  return { ...world, stream, unread, taken };
}

test("the whole state comes first, and then only what has changed", async () => {
  const { groups, workloads, taken } = follow();
  expect(await taken()).toMatchObject([{ groups: [{ id: "workers" }, { id: "gpu" }], unscheduled: { problems: [] } }]);
  groups.set("gpu", [member("g")]);
  expect(await taken()).toMatchObject([{ groups: [{ id: "gpu" }], removedGroups: [], unscheduled: undefined }]);
  workloads.setUnscheduled([problem()]);
  groups.remove("gpu");
  expect(await taken()).toEqual([
    { groups: [], removedGroups: ["gpu"], unscheduled: { problems: [{ ...problem(), groups: [] }] } },
  ]);
});

test("equal input and the passing of time send nothing", async () => {
  const { groups, workloads, clock, taken } = follow();
  await taken();
  groups.set("workers", [member("a")]);
  workloads.setUnscheduled([]);
  await clock.advance(3_600_000);
  expect(await taken()).toEqual([]);
});

test("a follower of one group hears nothing of the others", async () => {
  const { groups, taken } = follow({ groupId: "gpu" });
  expect(await taken()).toMatchObject([{ groups: [{ id: "gpu" }] }]);
  groups.remove("workers");
  expect(await taken()).toEqual([]);
});

test("a slow reader has one update waiting at most, and then gets the newest state", async () => {
  const { workloads, clock, stream, unread, taken } = follow({ slow: true });
  await taken();
  for (let total = 1; total <= 50; total++) {
    workloads.set("workers", { pods: { total, ready: 0 } });
    await clock.advance(1000);
  }
  expect(stream.writableLength).toBe(1);
  unread.pop()?.();
  expect(await taken()).toMatchObject([{ groups: [{ pods: { total: 50 } }] }]);
});

test("an update of thousands of members is followed by a longer pause", async () => {
  const { groups, workloads, taken } = follow();
  groups.set(
    "workers",
    Array.from({ length: 5000 }, (_, index) => member(`m${index}`)),
  );
  await taken();
  workloads.set("workers", { problems: [problem()] });
  expect([(await taken()).length, (await taken()).length]).toEqual([0, 1]);
});

test("a closed stream costs nothing more", async () => {
  const { workloads, stream, taken } = follow();
  stream.destroy();
  await taken();
  const asked = workloads.nodesAskedFor;
  workloads.set("workers", { problems: [problem()] });
  await taken();
  expect(workloads.nodesAskedFor).toBe(asked);
});

import { describe, expect, test } from "@jest/globals";
import { DRAINING_TAINT, OUTDATED_TAINT } from "../../../src/support/node-marks.js";
import { groupConfig } from "../../support/group-config.js";
import { Fleet, image, KINDS, replacing, startFleet } from "./lab/fleet.js";
import { drained, MINUTE, SECOND } from "./lab/lab.js";

const stepOf = (fleet: Fleet) =>
  fleet.members.find(({ retiring }) => retiring && retiring.step !== "Waiting")?.retiring?.step;
const taintsOf = (fleet: Fleet, name: string) => fleet.cluster.nodes.get(name)!.taints.map(({ key }) => key);
const isDone = (fleet: Fleet) => () => fleet.view().rollout === undefined;

async function rollOut(fleet: Fleet, name: string, replace = replacing()) {
  fleet.set({ ...image(name), replace });
  await fleet.run(SECOND);
}

describe.each(KINDS)("with a %s driver", (kind) => {
  test("a new image replaces every member, one extra machine at a time, and moves each pod once", async () => {
    const fleet = await startFleet(kind, 3);
    await rollOut(fleet, "v2");
    await fleet.until(isDone(fleet));
    await fleet.run(2 * MINUTE);
    expect([fleet.images, fleet.mostMachines, fleet.marks]).toEqual([["v2", "v2", "v2"], 4, []]);
    expect([fleet.cluster.pods.evicted.length, fleet.cluster.pods.deleted, fleet.cluster.pods.unwell(["web"])]).toEqual(
      [3, [], []],
    );
    expect(fleet.view()).toMatchObject({ minSize: 3, maxSize: 3, targetSize: 3 });
  });

  test.each(["crashes", "stays-unready"])(
    "an image on which a pod %s is rolled back, with every old machine alive",
    async (bad) => {
      const fleet = await startFleet(kind, 3);
      const before = fleet.cloud.live();
      await rollOut(fleet, bad);
      await fleet.until(() => fleet.view().rollout?.reason === "Halted");
      await fleet.start();
      await fleet.run(5 * MINUTE);
      expect(fleet.view().rollout).toEqual({
        reason: "Halted",
        message: expect.stringMatching(/^web fails on new members only/),
      });
      expect([fleet.cloud.live(), fleet.marks, fleet.cluster.pods.unwell(["web"])]).toEqual([before, [], []]);
      expect(fleet.cluster.pods.deleted.filter(({ wasReady }) => wasReady)).toEqual([]);

      await rollOut(fleet, "v3");
      await fleet.until(isDone(fleet));
      expect(fleet.images).toEqual(["v3", "v3", "v3"]);
    },
  );

  test("three machines that never join halt the rollout, and no old Node is drained", async () => {
    const fleet = await startFleet(kind, 2);
    await rollOut(fleet, "never-joins");
    await fleet.until(() => fleet.view().rollout?.reason === "Halted");
    await fleet.run(10 * MINUTE);
    expect([fleet.images, fleet.cloud.destroyed.length, fleet.mostMachines]).toEqual([["v1", "v1"], 3, 3]);
    expect([fleet.cluster.pods.evicted, fleet.marks]).toEqual([[], []]);
  });

  test("with maxUnavailable and no surge, there is never an extra machine", async () => {
    const fleet = await startFleet(kind, 3, {}, 3);
    await rollOut(fleet, "v2", replacing({ maxSurge: { count: 0 }, maxUnavailable: { count: 1 } }));
    await fleet.until(isDone(fleet));
    await fleet.run(2 * MINUTE);
    expect([fleet.images, fleet.mostMachines, fleet.marks]).toEqual([["v2", "v2", "v2"], 3, []]);
  });

  test("a crash every few seconds changes nothing in the outcome", async () => {
    const fleet = await startFleet(kind, 2);
    await rollOut(fleet, "v2");
    for (let crash = 0; crash < 60 && fleet.view().rollout; crash++) {
      await fleet.run((2 + (crash % 5)) * SECOND);
      await fleet.start();
    }
    await fleet.run(2 * MINUTE);
    expect([fleet.images, fleet.mostMachines, fleet.marks]).toEqual([["v2", "v2"], 3, []]);
  });
});

describe("what is outdated", () => {
  test("is only reported unless replace.outdated is on", async () => {
    const fleet = await startFleet("machines", 2);
    fleet.set(image("v2"));
    await fleet.run(5 * MINUTE);
    expect([fleet.images, fleet.view().rollout?.reason]).toEqual([["v1", "v1"], "Outdated"]);
  });

  test("is decided by the user's revision alone, where there is one", async () => {
    const fleet = await startFleet("machines", 1, { revisionLabel: "a" });
    fleet.set(image("v2"));
    await fleet.run(SECOND);
    expect(fleet.members[0].outdated).toBe(false);
    fleet.set({ ...image("v1"), revisionLabel: "b" });
    await fleet.run(SECOND);
    expect(fleet.members[0].outdated).toBe(true);
  });

  test("goes by the configuration of the create, not of the request", async () => {
    const fleet = await new Fleet("machines", 0, { maxSize: 1 }).start();
    await fleet.increase(1);
    fleet.set(image("v2"));
    await fleet.run(MINUTE);
    expect([fleet.images, fleet.members[0].outdated]).toEqual([["v2"], false]);
  });

  test("is read from the Node after lost state, and a Node that does not say is not outdated", async () => {
    const fleet = await startFleet("machines", 2);
    fleet.cluster.annotate(fleet.nodeNames[1], { "kubellows.dev/revision": null });
    fleet.kill();
    fleet.stored.clear();
    fleet.options.groups = [{ ...fleet.options.groups![0], ...image("v2") }];
    await fleet.start();
    await fleet.run(SECOND);
    expect(fleet.members.map(({ outdated }) => outdated)).toEqual([true, false]);
  });

  test("is not a member that format 1 stored under the same configuration, until that changes", async () => {
    const fleet = await startFleet("machines", 1, { replace: replacing() });
    fleet.kill();
    const { members } = JSON.parse(fleet.stored.get("workers")!);
    fleet.stored.set(
      "workers",
      JSON.stringify({ kind: "machines", members: [{ ...members[0], stamp: undefined }], tombstones: [] }),
    );
    await fleet.start();
    await fleet.run(MINUTE);
    expect([fleet.view().rollout, fleet.cloud.callsOf("create").length]).toEqual([undefined, 1]);
    fleet.set({ revision: "another template" });
    await fleet.run(SECOND);
    expect(fleet.members[0].outdated).toBe(true);
  });
});

describe("the member that is replaced next", () => {
  test("is an empty one, and then the oldest", async () => {
    const fleet = await startFleet("machines", 3);
    const [first, second, third] = fleet.nodeNames;
    fleet.cluster.pods.on(third)[0].nodeName = first;
    fleet.cluster.pods.on(first)[1].nodeUid = fleet.cluster.nodes.get(first)!.uid;
    await rollOut(fleet, "v2");
    await fleet.until(isDone(fleet));
    expect(fleet.cloud.destroyed.map(({ name }) => name)).toEqual([third, first, second]);
  });

  test.each(["NotSafeToEvict", "NoController", "LocalVolume"] as const)(
    "is not one with the obstacle %s, which is named",
    async (obstacle) => {
      const fleet = await startFleet("machines", 2);
      const [first] = fleet.nodeNames;
      fleet.cluster.pods.place(first, "db", { obstacle });
      await rollOut(fleet, "v2");
      await fleet.run(10 * MINUTE);
      expect([fleet.images, fleet.marks]).toEqual([["v1", "v2"], []]);
      expect(fleet.view()).toMatchObject({ rollout: { reason: "Blocked", message: `${first}: db: ${obstacle}` } });
    },
  );

  test("waits for a window, and for the autoscaler's own increase to finish booting", async () => {
    const fleet = await startFleet("machines", 1, { maxSize: 2 });
    const opensAt = fleet.clock.now() + 5 * MINUTE;
    const window = {
      includes: (time) => time >= opensAt,
      nextChange: (time) => (time < opensAt ? opensAt : undefined),
    };
    await rollOut(fleet, "v2", replacing({ windows: [window] }));
    await fleet.run(5 * MINUTE - 3 * SECOND);
    expect([fleet.view().rollout?.reason, fleet.cloud.live().length]).toEqual(["OutsideWindow", 1]);
    await fleet.increase(1);
    await fleet.run(4 * SECOND);
    expect(fleet.cloud.live()).toHaveLength(2);
    await fleet.run(3 * SECOND);
    expect(stepOf(fleet)).toBe("Surging");
  });

  test("is any that is past maxAge", async () => {
    const fleet = await startFleet("machines", 1, { replace: replacing({ outdated: false, maxAgeMs: 10 * MINUTE }) });
    await fleet.run(9 * MINUTE);
    expect(fleet.cloud.callsOf("create")).toHaveLength(1);
    await fleet.run(2 * MINUTE);
    expect(fleet.events.filter(({ type }) => type === "MemberRemoved")).toMatchObject([{ reason: "Expired" }]);
  });
});

describe("a replacement", () => {
  test("raises an event for each step, and steers pods away from the other outdated Nodes meanwhile", async () => {
    const fleet = await startFleet("machines", 2);
    const [first, second] = fleet.members;
    await rollOut(fleet, "v2");
    await fleet.until(() => stepOf(fleet) === "Soaking");
    expect([taintsOf(fleet, first.name), taintsOf(fleet, second.name)]).toEqual([
      expect.arrayContaining([DRAINING_TAINT]),
      [OUTDATED_TAINT],
    ]);
    expect(fleet.members[0]).toMatchObject({ cordoned: true, retiring: { reason: "Outdated", step: "Soaking" } });
    await fleet.until(isDone(fleet));
    const steps = fleet.events
      .filter(({ type, member }) => type === "MemberRetiring" && member === first.name)
      .map(({ step }) => step);
    expect(steps).toEqual(["Surging", "Draining", "Soaking", "Deleting"]);
  });

  test("evicts nothing until the new Node has lost its start-up taints and reports its devices", async () => {
    const startupTaints = [{ key: "csi/not-ready", effect: "NoSchedule" as const }];
    const { template } = groupConfig();
    const fleet = await startFleet("machines", 1);
    fleet.set({ template: { ...template, allocatable: { "example.com/fpga": 1 }, startupTaints } });
    await rollOut(fleet, "v2");
    const { name } = fleet.members[1];
    fleet.cluster.register(name, { taints: startupTaints });
    await fleet.run(20 * SECOND);
    expect(fleet.members[0].retiring?.message).toMatch(/still has the taint csi/);
    fleet.cluster.change(name, { taints: [] });
    await fleet.run(20 * SECOND);
    expect([fleet.members[0].retiring?.message, fleet.cluster.pods.evicted]).toEqual([
      expect.stringMatching(/does not report/),
      [],
    ]);
    fleet.cluster.change(name, { allocatable: { "example.com/fpga": 1 } });
    await fleet.run(3 * SECOND);
    expect([fleet.cluster.pods.evicted.length, taintsOf(fleet, name)]).toEqual([1, []]);
  });

  test("waits for volumes to detach", async () => {
    const fleet = await startFleet("machines", 1);
    fleet.cluster.change(fleet.nodeNames[0], { attachedVolumes: 1 });
    await rollOut(fleet, "v2");
    await fleet.run(MINUTE);
    expect(fleet.members[0].retiring).toMatchObject({ step: "Draining", message: "waiting for volumes to detach" });
    fleet.cluster.change(fleet.nodeNames[0], { attachedVolumes: 0 });
    await fleet.run(2 * SECOND);
    expect(stepOf(fleet)).toBe("Soaking");
  });

  test("whose drain sticks is undone, and its new machine serves for another member", async () => {
    const fleet = await startFleet("machines", 2);
    const [first] = fleet.nodeNames;
    await rollOut(fleet, "v2");
    fleet.cluster.pods.place(first, "db", { maxUnavailable: 0 });
    await fleet.run(10 * MINUTE);
    expect([fleet.images, fleet.cloud.callsOf("create").length, fleet.marks]).toEqual([["v1", "v2"], 3, []]);
    expect([fleet.cluster.pods.deleted, fleet.view().rollout?.reason]).toEqual([[], "Blocked"]);
  });

  test("overrides a budget only after drainTimeout", async () => {
    const fleet = await startFleet("machines", 1);
    fleet.cluster.pods.place(fleet.nodeNames[0], "db", { maxUnavailable: 0 });
    await rollOut(fleet, "v2", replacing({ drainTimeoutMs: 5 * MINUTE }));
    await fleet.run(5 * MINUTE);
    expect(fleet.cluster.pods.deleted).toEqual([]);
    await fleet.until(isDone(fleet), MINUTE);
    expect([fleet.images, fleet.cluster.pods.deleted.length]).toEqual([["v2"], 1]);
  });

  test("is not rolled back for a workload that was unwell before, or is on old machines too", async () => {
    const fleet = await startFleet("machines", 2);
    for (const name of fleet.nodeNames) fleet.cluster.pods.place(name, "broken");
    fleet.cluster.pods.fateOn = (_node, workload) => (workload === "broken" ? "crashes" : undefined);
    await rollOut(fleet, "v2");
    await fleet.until(isDone(fleet));
    expect(fleet.images).toEqual(["v2", "v2"]);
  });

  test("drains again if a pod comes to the old Node during the soak", async () => {
    const fleet = await startFleet("machines", 1);
    const [old] = fleet.nodeNames;
    await rollOut(fleet, "v2");
    await fleet.until(() => stepOf(fleet) === "Soaking");
    const pod = fleet.cluster.pods.place(old, "tolerant");
    await fleet.until(isDone(fleet));
    expect(fleet.cluster.pods.evicted).toContain(pod);
  });

  test("is called off when the configuration goes back", async () => {
    const fleet = await startFleet("machines", 1);
    await rollOut(fleet, "v2");
    await fleet.until(() => stepOf(fleet) === "Soaking");
    await rollOut(fleet, "v1");
    await fleet.run(2 * MINUTE);
    expect([fleet.images, fleet.cloud.callsOf("create").length, fleet.marks]).toEqual([["v1"], 2, []]);
  });

  test("goes on in place when the backend is full and maxUnavailable allows it", async () => {
    const fleet = await startFleet("machines", 3);
    fleet.cloud.quota = 3;
    await rollOut(fleet, "v2", replacing({ maxUnavailable: { count: 1 } }));
    await fleet.until(isDone(fleet));
    expect(fleet.images).toEqual(["v2", "v2", "v2"]);
  });

  test("in a full pool says what to set", async () => {
    const fleet = await startFleet("pool", 2, {}, 2);
    await rollOut(fleet, "v2");
    expect(fleet.view().rollout).toEqual({
      reason: "Blocked",
      message: expect.stringContaining("set replace.maxUnavailable"),
    });
  });
});

describe("beside the autoscaler, a replacement", () => {
  test("reports its target as the minimum, and its surge on top of the maximum", async () => {
    const fleet = await startFleet("machines", 2, { maxSize: 5 });
    fleet.set({ minSize: 0 });
    await rollOut(fleet, "v2");
    expect(fleet.view()).toMatchObject({ targetSize: 3, minSize: 3, maxSize: 6 });
    await expect(fleet.decrease(-1)).rejects.toThrow(/nothing to cancel/);
    await fleet.until(isDone(fleet));
    expect(fleet.view()).toMatchObject({ targetSize: 2, minSize: 0, maxSize: 5 });
  });

  test("succeeds if the autoscaler deletes the old member", async () => {
    const fleet = await startFleet("machines", 1);
    await rollOut(fleet, "v2");
    await fleet.delete(drained(fleet.members[0]));
    await fleet.until(isDone(fleet));
    await fleet.run(MINUTE);
    expect([fleet.images, fleet.cloud.callsOf("create").length]).toEqual([["v2"], 2]);
  });

  test("keeps a large surge below what makes the group look unhealthy", async () => {
    const fleet = await startFleet("machines", 10);
    await rollOut(fleet, "v2", replacing({ maxSurge: { percent: 100 } }));
    expect(fleet.view().targetSize).toBe(14);
  });
});

test("a rollout costs calls and stored bytes in proportion to the group", async () => {
  const costOf = async (size: number) => {
    // With no pods, since the lab's scheduler is slow. The benchmark rolls a group that has them.
    const fleet = await new Fleet("machines", size).start();
    await fleet.run(20 * SECOND);
    const count = () => [fleet.cloud.calls.length, fleet.cluster.writes + fleet.cluster.reads, fleet.savedBytes];
    const before = count();
    await rollOut(fleet, "v2", replacing({ maxSurge: { percent: 25 } }));
    await fleet.until(isDone(fleet));
    expect(new Set(fleet.images)).toEqual(new Set(["v2"]));
    return count().map((after, index) => after - before[index]);
  };
  const [small, large] = [await costOf(100), await costOf(1000)];
  expect(large.map((cost, index) => cost / small[index] < 12)).toEqual([true, true, true]);
}, 300_000);

test.each([
  { when: "before", made: ["v3"] },
  { when: "after", made: ["v2", "v3"] },
])("a scaling group's machine has the revision of its resize, if the next comes $when that", async ({ when, made }) => {
  const fleet = await startFleet("scaling-group", 0, { ...image("v2"), maxSize: 1, replace: replacing() });
  fleet.cloud.lagMs = 3 * SECOND;
  await fleet.increase(1);
  while (when === "after" && fleet.cloud.callsOf("resize").length === 0) await fleet.pass(10);
  fleet.set(image("v3"));
  await fleet.run(5 * MINUTE);
  expect([...fleet.cloud.destroyed.map(({ image }) => image), ...fleet.images]).toEqual(made);
});

test("after a halt, the gap of a replacement in place is filled only once the failed machine is gone", async () => {
  const replace = replacing({ maxSurge: { count: 0 }, maxUnavailable: { count: 1 } });
  const fleet = await startFleet("machines", 3, { replace });
  fleet.cloud.intercept = (operation, _name, apply) =>
    operation === "delete" ? new Promise((resolve) => fleet.clock.after(5 * SECOND, () => resolve(apply()))) : apply();
  fleet.set(image("never-joins"));
  await fleet.until(() => fleet.view().rollout?.reason === "Halted");
  await fleet.run(MINUTE);
  expect([fleet.mostMachines, fleet.view().targetSize]).toEqual([3, 3]);
});

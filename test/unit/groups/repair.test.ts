import { describe, expect, test } from "@jest/globals";
import { OUT_OF_SERVICE_TAINT } from "../../../src/support/node-marks.js";
import { Fleet, KINDS, repairing, startFleet } from "./lab/fleet.js";
import { drained, MINUTE, SECOND } from "./lab/lab.js";

const restartsOf = ({ cloud }: Fleet) =>
  [...cloud.callsOf("restart"), ...cloud.callsOf("powerOff")].map(({ subject }) => subject);
const isWell = (fleet: Fleet) => () => fleet.members.every(({ nodeReady, retiring }) => nodeReady && !retiring);

describe.each(KINDS)("with a %s driver, a machine that hangs", (kind) => {
  test("is restarted after `after`, and stays a member", async () => {
    const fleet = await startFleet(kind, 3, { repair: repairing() });
    const names = fleet.nodeNames;
    fleet.hang(names[1]);
    await fleet.run(MINUTE - 2 * SECOND);
    expect(restartsOf(fleet)).toEqual([]);
    await fleet.run(10 * MINUTE);
    expect([restartsOf(fleet), fleet.nodeNames, isWell(fleet)(), fleet.marks]).toEqual([[names[1]], names, true, []]);
  });

  test("for good is replaced once the restart has not helped, though its pods cannot end", async () => {
    const fleet = await startFleet(kind, 3, { repair: repairing() });
    const [broken] = fleet.nodeNames;
    fleet.hang(broken, Infinity);
    await fleet.run(10 * MINUTE);
    expect([fleet.cloud.live().includes(broken), fleet.members.length, isWell(fleet)(), fleet.marks]).toEqual([
      false,
      3,
      true,
      [],
    ]);
  });
});

test("a dead Node that comes back with its pods just before its delete is drained first", async () => {
  const fleet = await startFleet("machines", 3, { repair: repairing({ restart: false }) });
  const [name] = fleet.nodeNames;
  fleet.cluster.pods.place(name, "db", { maxUnavailable: 0 });
  fleet.cloud.intercept = (operation, _name, apply) =>
    operation === "delete" ? Promise.reject(new Error("busy")) : apply();
  fleet.hang(name);
  await fleet.until(() => fleet.cloud.callsOf("delete").length > 0);
  fleet.hung.clear();
  await fleet.run(SECOND);
  fleet.cloud.intercept = (_operation, _name, apply) => apply();
  await fleet.run(MINUTE);
  expect([fleet.cloud.live().includes(name), fleet.cluster.pods.on(name).map(({ workload }) => workload)]).toEqual([
    true,
    ["db"],
  ]);
});

test("a member that breaks again soon after its restart is replaced", async () => {
  const fleet = await startFleet("machines", 3, { repair: repairing() });
  const [broken] = fleet.nodeNames;
  for (let round = 0; round < 2; round++) {
    fleet.hang(broken);
    await fleet.run(5 * MINUTE);
  }
  expect([restartsOf(fleet), fleet.cloud.destroyed.map(({ name }) => name)]).toEqual([[broken], [broken]]);
});

test("with a driver that cannot restart, the member is replaced at once", async () => {
  const fleet = new Fleet("machines", 1, { repair: repairing() });
  fleet.cloud.canRestart = false;
  await fleet.start();
  await fleet.run(MINUTE);
  fleet.hang(fleet.nodeNames[0]);
  await fleet.run(90 * SECOND);
  expect([fleet.cloud.destroyed.length, isWell(fleet)()]).toEqual([1, true]);
});

test("members are repaired one at a time, the longest broken first", async () => {
  const fleet = await startFleet("machines", 5, { repair: repairing() });
  const [first, second] = fleet.nodeNames;
  fleet.hang(second);
  await fleet.run(SECOND);
  fleet.hang(first);
  await fleet.run(5 * MINUTE);
  const [earlier, later] = fleet.cloud.callsOf("restart");
  expect([earlier.subject, later.subject, later.at - earlier.at >= fleet.cloud.bootMs]).toEqual([second, first, true]);
});

test("a condition that flaps still counts from its first sighting", async () => {
  const conditions = [{ type: "KernelDeadlock", status: "True", afterMs: MINUTE }];
  const fleet = await startFleet("machines", 1, { repair: repairing({ conditions }) });
  for (let round = 0; round < 14; round++) {
    const status = round % 2 === 0 ? "True" : "False";
    fleet.cluster.change(fleet.nodeNames[0], { conditions: { KernelDeadlock: { status, since: fleet.clock.now() } } });
    await fleet.run(5 * SECOND);
  }
  expect(restartsOf(fleet)).toHaveLength(1);
});

describe("nothing is repaired, and status says so,", () => {
  test("while more than maxUnhealthy are unwell, nor at once when the first come back", async () => {
    const fleet = await startFleet("machines", 6, { repair: repairing() });
    const names = fleet.nodeNames.slice(0, 3);
    for (const name of names) fleet.hang(name);
    await fleet.run(10 * MINUTE);
    expect(fleet.view().stalled).toEqual({
      reason: "RepairSuspended",
      message: expect.stringContaining("3 Nodes are unwell"),
    });
    fleet.hung.delete(names[0]);
    await fleet.run(50 * SECOND);
    expect(restartsOf(fleet)).toEqual([]);
    await fleet.until(isWell(fleet));
  });

  test("in an outage, however many members are asked for meanwhile", async () => {
    const fleet = await startFleet("machines", 2, { repair: repairing(), maxSize: 5 });
    for (const name of fleet.nodeNames) fleet.hang(name);
    fleet.cloud.bootMs = 60 * MINUTE;
    await fleet.increase(3);
    await fleet.run(10 * MINUTE);
    expect([restartsOf(fleet), fleet.cloud.destroyed]).toEqual([[], []]);
  });

  test("while the watch is stale", async () => {
    const fleet = await startFleet("machines", 1, { repair: repairing() });
    fleet.hang(fleet.nodeNames[0]);
    await fleet.run(5 * SECOND);
    fleet.cluster.setStale(true);
    await fleet.run(10 * MINUTE);
    expect([restartsOf(fleet), fleet.view().stalled?.reason]).toEqual([[], "RepairSuspended"]);
  });
});

test("a step of the wall clock does not bring a repair forward", async () => {
  const fleet = await startFleet("machines", 1, { repair: repairing() });
  fleet.hang(fleet.nodeNames[0]);
  fleet.cluster.change(fleet.nodeNames[0], {
    ready: "Unknown",
    conditions: { Ready: { status: "Unknown", since: fleet.clock.now() } },
  });
  fleet.clock.wallStepMs = 120 * MINUTE;
  await fleet.run(50 * SECOND);
  expect(restartsOf(fleet)).toEqual([]);
});

test("a dead Node is marked out of service only once its machine is seen to be gone", async () => {
  const fleet = await startFleet("machines", 2, { repair: repairing({ restart: false }) });
  const [broken] = fleet.nodeNames;
  const liveAtTaint: boolean[] = [];
  fleet.cluster.onWrite = (_node, change) => {
    if (change !== "delete" && change.addTaints?.some(({ key }) => key === OUT_OF_SERVICE_TAINT))
      liveAtTaint.push(fleet.cloud.live().includes(broken));
  };
  fleet.cluster.change(broken, { attachedVolumes: 1 });
  fleet.hang(broken);
  await fleet.run(5 * MINUTE);
  expect([liveAtTaint, fleet.cluster.nodes.has(broken)]).toEqual([[false], false]);
});

test("with repair off a dead member stays, but the autoscaler may delete it at minSize, which refills", async () => {
  const fleet = await startFleet("machines", 2);
  fleet.hang(fleet.nodeNames[0]);
  await fleet.run(30 * MINUTE);
  expect(fleet.cloud.calls.filter(({ operation }) => operation !== "list")).toHaveLength(2);
  await fleet.delete(drained(fleet.members[0]));
  await fleet.run(MINUTE);
  expect([fleet.members.length, isWell(fleet)()]).toEqual([2, true]);
});

test("in a large group, a look at a dead Node's pods that failed is tried again as soon as in a small one", async () => {
  const fleet = await startFleet("machines", 400, { repair: repairing({ restart: false }) });
  const [broken] = fleet.nodeNames;
  const { interceptCluster } = fleet;
  fleet.interceptCluster = () => Promise.reject(new Error("the leader changed"));
  fleet.hang(broken);
  await fleet.until(() => fleet.members[0].retiring?.message?.includes("its pods cannot be read"));
  fleet.interceptCluster = interceptCluster;
  await fleet.run(25 * SECOND);
  expect(fleet.cloud.live().includes(broken)).toBe(false);
});

test("a restart that the driver never carried out is not said to have been of no help", async () => {
  const fleet = await startFleet("machines", 3, { repair: repairing() });
  fleet.cloud.intercept = (operation, _name, apply) =>
    operation === "restart" ? Promise.reject(new Error("no route")) : apply();
  fleet.hang(fleet.nodeNames[0]);
  await fleet.run(5 * MINUTE);
  expect(fleet.events.filter(({ type }) => type === "RetirementCancelled")).toMatchObject([
    { message: "it could not be restarted: no route" },
  ]);
});

import { describe, expect, test } from "@jest/globals";
import { DriverError } from "../../../src/drivers/driver-error.js";
import { GROUP_LABEL, HOLD_ANNOTATION, TO_BE_DELETED_TAINT } from "../../../src/support/node-marks.js";
import { Fleet, KINDS, startFleet } from "./lab/fleet.js";
import { drained, fake, Lab, MINUTE, SECOND, startLab } from "./lab/lab.js";

const UUID = "00112233-4455-6677-8899-aabbccddeeff";
const SWAPPED_UUID = "33221100-5544-7766-8899-aabbccddeeff";
const autoscalersMarks = { unschedulable: true, taints: [{ key: TO_BE_DELETED_TAINT, effect: "NoSchedule" as const }] };

function failDeletes(lab: Lab) {
  lab.cloud.intercept = (operation, _name, apply) =>
    ["delete", "powerOff"].includes(operation) ? Promise.reject(new Error("busy")) : apply();
  return () => (lab.cloud.intercept = (_operation, _name, apply) => apply());
}

test("while a long retryAfterMs holds the listings, a running machine is neither timed out nor deleted", async () => {
  const lab = await startLab({ linked: true });
  lab.cloud.intercept = (operation, _name, apply) =>
    operation === "create" && lab.cloud.machines.length === 1
      ? Promise.reject(new DriverError("unavailable", "slow down", { retryAfterMs: 30 * MINUTE }))
      : apply();
  await lab.increase(2);
  lab.cluster.register("ip-1", { providerId: "test://1" });
  await lab.pass(20 * MINUTE);
  expect([lab.members[0].failure, lab.view().driver]).toEqual([
    undefined,
    { state: "failing", message: expect.stringContaining("overdue") },
  ]);
  await expect(lab.delete(fake(lab.members[0]))).rejects.toThrow(/may be running/);
  await lab.pass(11 * MINUTE);
  expect([lab.members[0].nodeName, lab.cloud.destroyed]).toEqual(["ip-1", []]);
});

describe("a system UUID", () => {
  test.each(KINDS)("that an unrelated Node has too never makes it a %s member's", async (kind) => {
    for (const ready of ["True", "Unknown"] as const) {
      const lab = new Lab({ kind, linked: true });
      if (kind === "pool") lab.cloud.addHosts("a");
      lab.cloud.describe = () => ({ systemUuid: UUID });
      lab.cluster.register("db", { systemUuid: UUID, ready, bootId: "1" });
      await lab.start();
      await lab.grow(1);
      lab.cluster.change("db", { ready: "True", reportStamp: "2" });
      await lab.pass(15 * MINUTE);
      await lab.delete(fake(lab.members[0]));
      await lab.pass(5 * MINUTE);
      expect([lab.cluster.writes, lab.cloud.live()]).toEqual([0, []]);
    }
  });

  test("does not give a Node to a machine of ours that is found after lost state", async () => {
    const lab = await startLab({ linked: true });
    lab.cloud.describe = () => ({ systemUuid: UUID });
    lab.cluster.register("db", { systemUuid: UUID });
    await lab.pass(5 * SECOND);
    await lab.grow(1);
    lab.stored.clear();
    await lab.start();
    await lab.pass(MINUTE);
    expect([lab.members, lab.cluster.writes]).toEqual([[], 0]);
  });

  test("matches in either byte order, and gives way to a better match that appears later", async () => {
    const lab = await startLab({ linked: true });
    lab.cloud.describe = () => ({ systemUuid: UUID.toUpperCase() });
    const [{ name }] = await lab.grow(1);
    lab.cluster.register("by-uuid", { systemUuid: SWAPPED_UUID });
    await lab.pass(SECOND);
    expect(lab.members[0].nodeName).toBe("by-uuid");
    lab.cluster.register(name, { systemUuid: UUID, providerId: `k3s://${name}` });
    await lab.pass(MINUTE);
    expect(lab.members[0].nodeName).toBe(name);
  });

  test("that two machines share tells neither Node apart, so both machines are kept", async () => {
    const lab = await startLab({ linked: true });
    lab.cloud.describe = () => ({ systemUuid: UUID });
    await lab.grow(2);
    for (const name of ["one", "two"]) lab.cluster.register(name, { systemUuid: UUID });
    await lab.pass(30 * MINUTE);
    expect([lab.phases, lab.cluster.writes]).toEqual([["running", "running"], 0]);
    await expect(lab.delete(fake(lab.members[0]))).rejects.toThrow(/system UUID/);
  });

  test("finds a pool host's own older Node when that comes up with the host", async () => {
    const lab = new Lab({ kind: "pool", linked: true });
    lab.cloud.addHosts("a");
    lab.cloud.describe = () => ({ systemUuid: UUID });
    lab.cluster.register("rack-1", { systemUuid: UUID, ready: "Unknown", bootId: "1" });
    await lab.start();
    await lab.grow(1);
    lab.cluster.change("rack-1", { ready: "True", bootId: "2", reportStamp: "2" });
    await lab.pass(SECOND);
    expect([lab.members[0].nodeName, lab.cluster.nodes.get("rack-1")!.labels[GROUP_LABEL]]).toEqual([
      "rack-1",
      "workers",
    ]);
  });

  test("finds the older Node of a machine that is adopted", async () => {
    const lab = new Lab({ linked: true });
    lab.cloud.add("old-one", { startedAt: 0, listed: { systemUuid: UUID } });
    lab.cluster.register("node-7", { systemUuid: UUID, createdAt: 0 });
    await lab.start();
    await lab.pass(MINUTE);
    expect(lab.members).toMatchObject([{ machineName: "old-one", nodeName: "node-7" }]);
  });
});

describe.each(KINDS)("a removal that a %s driver has not carried out yet is called off", (kind) => {
  const changes: Record<string, (fleet: Fleet, name: string) => void> = {
    "a pod comes to the Node": (fleet, name) => void fleet.cluster.pods.place(name, "late"),
    "the machine boots again": (fleet, name) => void (fleet.cloud.get(name).boots += 1),
    "the autoscaler's taint is lifted": (fleet, name) =>
      fleet.cluster.change(name, { taints: [], unschedulable: false }),
  };
  test.each(Object.keys(changes))("when %s, even in the next process", async (change) => {
    const fleet = await startFleet(kind, 2);
    fleet.set({ minSize: 0 });
    const mend = failDeletes(fleet);
    const [name] = fleet.nodeNames;
    fleet.cluster.change(name, autoscalersMarks);
    await fleet.delete(drained(fleet.members[0]));
    await fleet.run(20 * SECOND);
    fleet.kill();
    changes[change](fleet, name);
    await fleet.run(SECOND);
    mend();
    await fleet.start();
    await fleet.run(5 * MINUTE);
    expect([fleet.cloud.destroyed, fleet.view().targetSize]).toEqual([[], 2]);
    expect(fleet.events.filter(({ type }) => type === "RemovalCancelled")).toHaveLength(1);
  });
});

test.each(KINDS)(
  "a %s member that a backup thinks has yet to join is not destroyed under the pods of its unready Node",
  async (kind) => {
    const fleet = await new Fleet(kind, 1).start();
    await fleet.run(2 * SECOND);
    const backup = fleet.stored.get("workers")!;
    await fleet.run(10 * SECOND);
    fleet.cluster.pods.place(fleet.nodeNames[0]);
    fleet.hang(fleet.nodeNames[0]);
    await fleet.run(5 * MINUTE);
    fleet.kill();
    fleet.stored.set("workers", backup);
    await fleet.start();
    await fleet.run(SECOND);
    await Promise.allSettled([fleet.delete(fake(fleet.members[0]))]);
    await fleet.run(MINUTE);
    expect([fleet.cloud.destroyed, fleet.view().targetSize]).toEqual([[], 1]);
  },
);

test.each([
  ["waits while a Node may be its own", true, ["deleting"]],
  ["is not held up otherwise", false, []],
])("the delete of a machine that has left the listing %s", async (_what, hasNode, phases) => {
  const lab = await startLab({ linked: true });
  lab.cloud.describe = () => ({ providerId: undefined });
  const [member] = await lab.grow(1);
  await lab.delete(fake(member));
  lab.kill();
  lab.cloud.machines[0].hidden = true;
  if (hasNode) lab.cluster.register("ip-1");
  await lab.start();
  await lab.pass(20 * SECOND);
  expect(lab.phases).toEqual(phases);
});

test("a delete of a real Node goes ahead under the pods that were there, since the drain is the caller's", async () => {
  const fleet = await startFleet("machines", 1);
  fleet.set({ minSize: 0 });
  await fleet.delete(drained(fleet.members[0]));
  await fleet.run(SECOND);
  expect(fleet.cloud.live()).toEqual([]);
});

test("a removal that has waited goes out only once its Node's pods can be seen, and status says so", async () => {
  const fleet = await startFleet("machines", 1);
  fleet.set({ minSize: 0 });
  const mend = failDeletes(fleet);
  await fleet.delete(drained(fleet.members[0]));
  await fleet.run(20 * SECOND);
  fleet.cluster.setStale(true);
  mend();
  await fleet.run(5 * MINUTE);
  expect([fleet.cloud.destroyed, fleet.view().stalled?.message]).toEqual([
    [],
    expect.stringContaining("cannot be seen"),
  ]);
  fleet.cluster.setStale(false);
  await fleet.run(10 * SECOND);
  expect(fleet.cloud.live()).toEqual([]);
});

describe("a pool host that is at work again stays on", () => {
  test.each([true, false])("after a backup that holds its removal is restored (cluster: %s)", async (linked) => {
    const fleet = await startFleet("pool", 1);
    fleet.set({ minSize: 0 });
    await fleet.delete(drained(fleet.members[0]));
    const backup = fleet.stored.get("workers")!;
    await fleet.run(MINUTE);
    await fleet.increase(1);
    await fleet.run(15 * MINUTE);
    fleet.kill();
    fleet.stored.set("workers", backup);
    fleet.options.linked = linked;
    await fleet.start();
    await fleet.run(5 * MINUTE);
    expect([fleet.cloud.destroyed.length, fleet.cloud.live(), fleet.view().targetSize]).toEqual([1, ["host-0"], 1]);
  });

  test("when the process starts after its tombstone's time has passed", async () => {
    const lab = new Lab({ kind: "pool" });
    lab.cloud.addHosts("a");
    await lab.start();
    await lab.increase(1);
    await lab.pass(SECOND);
    await lab.decrease(-1);
    await lab.pass(MINUTE);
    lab.kill();
    await lab.pass(2 * 60 * MINUTE);
    lab.cloud.get("a").startedAt = 0;
    await lab.start();
    await lab.pass(MINUTE);
    expect([lab.cloud.live(), lab.members.length]).toEqual([["a"], 1]);
  });
});

test("a scaling group that is listed as empty for a few seconds is not resized", async () => {
  const fleet = await startFleet("scaling-group", 5);
  fleet.set({ minSize: 2 });
  for (const name of fleet.nodeNames) fleet.hang(name);
  fleet.options.driver = { pollIntervalMs: SECOND };
  await fleet.start();
  fleet.cloud.intercept = (operation, _name, apply) =>
    operation === "list" ? { desiredSize: 0, machines: [] } : apply();
  await fleet.run(8 * SECOND);
  expect([fleet.view().targetSize, fleet.cloud.callsOf("resize").length]).toEqual([5, 1]);
});

test.each(KINDS)("when a whole site of a %s driver goes dark and returns, members and Nodes are kept", async (kind) => {
  const fleet = await startFleet(kind, 5);
  const names = fleet.nodeNames;
  const setDark = (name: string, isDark: boolean) => {
    fleet.cloud.get(name).hidden = isDark;
    fleet.hang(name, isDark ? Infinity : 0);
  };
  for (const name of names) setDark(name, true);
  await fleet.run((3 * 60 * MINUTE) / 2);
  expect(fleet.view().stalled).toEqual({ reason: "Outage", message: expect.stringContaining("5 of 5") });
  for (const name of names.slice(0, 3)) setDark(name, false);
  await fleet.run(MINUTE);
  for (const name of names.slice(3)) setDark(name, false);
  await fleet.run(5 * MINUTE);
  expect([fleet.nodeNames, fleet.cloud.live(), fleet.view().stalled]).toEqual([names, names, undefined]);
});

test("in an outage, deleting a Node is how an operator says that its machine is really gone", async () => {
  const lab = await startLab({ linked: true });
  const members = await lab.growAndJoin(2);
  lab.cloud.machines = [];
  for (const { name } of members) lab.cluster.change(name, { ready: "Unknown" });
  await lab.pass(10 * MINUTE);
  for (const { name } of members) lab.cluster.remove(name);
  await lab.pass(SECOND);
  expect(lab.members).toEqual([]);
});

test("an outage goes on when only one of its members is left", async () => {
  const lab = await startLab({ linked: true });
  const members = await lab.growAndJoin(2);
  for (const machine of lab.cloud.machines) machine.hidden = true;
  for (const { name } of members) lab.cluster.change(name, { ready: "Unknown" });
  await lab.pass(MINUTE);
  await lab.delete(drained(members[0]));
  await lab.pass(10 * MINUTE);
  expect([...lab.cluster.nodes.keys()]).toEqual([members[1].name]);
});

test("unmatched machines count towards maxSize", async () => {
  const lab = new Lab({ linked: true, groups: [{ maxSize: 3 }] });
  for (const name of ["one", "two"]) lab.cloud.add(name);
  await lab.start();
  expect(lab.view().maxSize).toBe(1);
  await expect(lab.increase(2)).rejects.toThrow(/has 2 of maxSize 3, counting machines that are unmatched/);
});

test("a paused group reports its target as both limits, so that the autoscaler begins no drain", async () => {
  const lab = await startLab();
  await lab.grow(3);
  lab.configure([{ paused: true, minSize: 5 }]);
  await lab.pass(SECOND);
  expect(lab.view()).toMatchObject({ minSize: 3, maxSize: 3, targetSize: 3 });
});

describe("an operator's cordon on a pool host", () => {
  test("stays when the autoscaler switches the host off, and the host is passed over until it is lifted", async () => {
    const fleet = await startFleet("pool", 1, { maxSize: 2 }, 2);
    fleet.set({ minSize: 0 });
    fleet.cluster.change("host-0", { unschedulable: true });
    await fleet.run(SECOND);
    fleet.cluster.change("host-0", autoscalersMarks);
    await fleet.delete(drained(fleet.members[0]));
    await fleet.run(MINUTE);
    fleet.stored.clear();
    await fleet.start();
    await fleet.increase(1);
    await fleet.run(MINUTE);
    expect([fleet.cloud.live(), fleet.cluster.nodes.get("host-0")!.unschedulable, fleet.view().maxSize]).toEqual([
      ["host-1"],
      true,
      1,
    ]);
    fleet.cluster.change("host-0", { unschedulable: false });
    await fleet.run(SECOND);
    expect(fleet.view().maxSize).toBe(2);
  });

  test("is told from the autoscaler's when it is set while the host is off", async () => {
    const fleet = await startFleet("pool", 1, {}, 1);
    fleet.set({ minSize: 0 });
    fleet.cluster.change("host-0", autoscalersMarks);
    await fleet.delete(drained(fleet.members[0]));
    await fleet.run(MINUTE);
    expect(fleet.view().idleHosts).toMatchObject([{ obstacle: undefined }]);
    fleet.cluster.change("host-0", { unschedulable: true });
    await fleet.run(SECOND);
    expect(fleet.view().idleHosts).toMatchObject([{ obstacle: "cordoned" }]);
  });
});

describe.each([
  ["held", { annotations: { [HOLD_ANNOTATION]: "new disk" } }],
  ["cordoned", { unschedulable: true }],
])("a pool host that is %s while its power-on waits", (word, mark) => {
  async function waitingHost() {
    const lab = new Lab({ kind: "pool", linked: true });
    lab.cloud.addHosts("a");
    lab.cluster.register("a", { ready: "Unknown" });
    lab.cloud.intercept = (operation, _name, apply) =>
      operation === "powerOn" ? Promise.reject(new DriverError("unavailable", "busy")) : apply();
    await lab.start();
    await lab.pass(SECOND);
    await lab.grow(1);
    lab.cloud.intercept = (_operation, _name, apply) => apply();
    return lab;
  }

  test("stays off, and its member fails so that another host is tried", async () => {
    const lab = await waitingHost();
    lab.cluster.change("a", mark);
    await lab.pass(2 * MINUTE);
    expect([lab.cloud.live(), lab.members[0].failure]).toEqual([
      [],
      { code: "rejected", message: `its host was ${word} before it could be switched on` },
    ]);
    await lab.delete(fake(lab.members[0]));
    await lab.pass(MINUTE);
    expect([lab.cloud.live(), lab.members]).toEqual([[], []]);
  });

  test("stays off after a restart, when the listing comes before the Nodes", async () => {
    const lab = await waitingHost();
    lab.kill();
    lab.cluster.setSynced(false);
    await lab.start();
    await lab.pass(MINUTE);
    lab.cluster.change("a", mark);
    lab.cluster.setSynced(true);
    await lab.pass(MINUTE);
    expect([lab.cloud.live(), lab.phases]).toEqual([[], ["failed"]]);
  });
});

test("a pool host that did not join, and is held to be looked into, is switched off only once it is released", async () => {
  const lab = new Lab({ kind: "pool", linked: true });
  lab.cloud.addHosts("a");
  lab.cluster.register("a", { ready: "Unknown" });
  await lab.start();
  await lab.grow(1);
  lab.cluster.annotate("a", { [HOLD_ANNOTATION]: "firmware" });
  await lab.pass(15 * MINUTE);
  await lab.delete(fake(lab.members[0]));
  await lab.pass(10 * MINUTE);
  expect([lab.cloud.live(), lab.members[0].trouble]).toEqual([["a"], "its removal waits: its Node is held"]);
  lab.cluster.annotate("a", { [HOLD_ANNOTATION]: null });
  await lab.pass(2 * MINUTE);
  expect([lab.cloud.live(), lab.members]).toEqual([[], []]);
});

test("a running machine that seems to have no Node is not deleted while the API server does not answer", async () => {
  const lab = await startLab({ linked: true });
  const [member] = await lab.grow(1);
  lab.interceptCluster = () => Promise.reject(new Error("no answer"));
  await lab.delete(fake(member));
  await lab.pass(9 * SECOND);
  expect(lab.cloud.live()).toEqual([member.name]);
  lab.interceptCluster = (apply) => apply();
  lab.cluster.register(member.name, { providerId: member.instanceId });
  await lab.pass(MINUTE);
  expect([lab.cloud.live(), lab.phases]).toEqual([[member.name], ["joined"]]);
});

test("nor while it has pods on a Node that the watch has yet to show", async () => {
  const lab = await startLab({ linked: true });
  const [member] = await lab.grow(1);
  lab.cluster.pods.pods.push({ uid: "1", workload: "web", nodeName: member.name, boundAt: lab.clock.now() - SECOND });
  await lab.delete(fake(member));
  await lab.pass(MINUTE);
  expect([lab.cloud.live(), lab.phases]).toEqual([[member.name], ["running"]]);
});

test.each(KINDS)(
  "with a %s driver that looks in the wrong place, a delete is not believed while the Node is Ready",
  async (kind) => {
    const fleet = await startFleet(kind, 3);
    fleet.set({ minSize: 0 });
    const [member] = fleet.members;
    fleet.cloud.get(member.machineName).hidden = true;
    fleet.cloud.intercept = (operation, _name, apply) =>
      ["delete", "powerOff"].includes(operation) ? undefined : apply();
    await fleet.run(MINUTE);
    await fleet.delete(drained(member));
    await fleet.run(MINUTE);
    await fleet.start();
    await fleet.run(5 * MINUTE);
    expect([fleet.members[0], fleet.cluster.nodes.has(member.nodeName!)]).toMatchObject([
      { name: member.name, phase: "deleting", trouble: "its Node is Ready, but its driver does not see it run" },
      true,
    ]);
    fleet.cloud.get(member.machineName).hidden = false;
    fleet.cloud.intercept = (_operation, _name, apply) => apply();
    await fleet.run(5 * MINUTE);
    expect([fleet.cloud.live().length, fleet.phases]).toEqual([2, ["joined", "joined"]]);
  },
);

import { describe, expect, test } from "@jest/globals";
import { DriverError } from "../../../src/drivers/driver-error.js";
import { drained, fake, Lab, MINUTE, never, refusal, SECOND, type LabOptions } from "./lab/lab.js";

const TAINT = "ToBeDeletedByClusterAutoscaler";

/** Three hosts that are off, each with the Node that it left behind. */
function poolLab(options: LabOptions = {}) {
  const lab = new Lab({ kind: "pool", linked: true, ...options });
  for (const { name } of lab.cloud.addHosts("a", "b", "c")) {
    lab.cluster.register(name, { providerId: `k3s://${name}`, ready: "Unknown" });
  }
  return lab;
}

async function powerOnAndJoin(lab: Lab) {
  const [{ machineName }] = await lab.grow(1);
  lab.cluster.change(machineName!, { ready: "True", reportStamp: `boot at ${lab.clock.now()}` });
  await lab.pass(5 * SECOND);
  return lab.members.at(-1)!;
}

const taintsOf = (lab: Lab, name: string) => lab.cluster.nodes.get(name)!.taints.map(({ key }) => key);

describe("hosts that are off", () => {
  test("are not instances, and their Nodes belong to no group and get the autoscaler's taint", async () => {
    const lab = await poolLab().start();
    await lab.pass(MINUTE);
    expect(lab.view()).toMatchObject({ targetSize: 0, members: [], unmatched: [] });
    expect(lab.groupOf("k3s://a", "a")).toBeUndefined();
    expect(["a", "b", "c"].map((name) => taintsOf(lab, name))).toEqual([[TAINT], [TAINT], [TAINT]]);
  });

  test("bound the maximum, less those that are disabled or unreachable", async () => {
    const lab = poolLab();
    lab.cloud.get("a").listed = { disabled: true };
    lab.cloud.get("b").listed = { state: "unknown" };
    await lab.start();
    expect(lab.view().maxSize).toBe(1);
    await expect(lab.increase(2)).rejects.toMatchObject(refusal("precondition", /1 usable host left/));
    await lab.grow(1);
    expect([lab.cloud.live(), taintsOf(lab, "a"), lab.view().driver.state]).toEqual([["c"], [], "reachable"]);
  });
});

describe("a host that is switched on", () => {
  test("is a placeholder until its Node is Ready, then takes its id and loses the taint and the cordon", async () => {
    const lab = poolLab();
    lab.cluster.change("a", { unschedulable: true, taints: [{ key: TAINT, effect: "NoSchedule" }] });
    await lab.start();
    const [booting] = await lab.grow(1);
    expect(booting.instanceId).toBe(`kubellows://test/workers/${booting.name}`);
    expect([lab.groupOf("k3s://a", "a"), taintsOf(lab, "a")]).toEqual([undefined, [TAINT]]);
    lab.cluster.change("a", { ready: "True", reportStamp: "2" });
    await lab.pass(5 * SECOND);
    expect([lab.members[0].instanceId, lab.groupOf("k3s://a", "a")]).toEqual(["k3s://a", "workers"]);
    expect(lab.cluster.nodes.get("a")).toMatchObject({ taints: [], unschedulable: false });
  });

  test("loses the taints of its time off along with the autoscaler's, and keeps an operator's", async () => {
    const lab = await poolLab().start();
    await lab.grow(1);
    const lingering = ["unschedulable", "unreachable", "not-ready"].map((name) => `node.kubernetes.io/${name}`);
    const taints = [TAINT, ...lingering, "example.com/noisy"].map((key) => ({ key, effect: "NoSchedule" as const }));
    lab.cluster.change("a", { ready: "True", reportStamp: "2", taints });
    await lab.pass(5 * SECOND);
    expect(taintsOf(lab, "a")).toEqual(["example.com/noisy"]);
  });

  test("joins when its Node turns Ready, even if nothing else in it changes", async () => {
    const lab = await poolLab().start();
    await lab.grow(1);
    lab.cluster.change("a", { ready: "True" });
    await lab.pass(SECOND);
    expect(lab.phases).toEqual(["joined"]);
  });

  test("while its Node is still Ready from the boot before joins at the kubelet's next report", async () => {
    const lab = poolLab();
    lab.cluster.change("a", { ready: "True" });
    await lab.start();
    expect(await lab.grow(1)).toMatchObject([{ machineName: "a", phase: "running" }]);
    lab.cluster.change("a", { reportStamp: "2" });
    await lab.pass(100);
    expect(lab.phases).toEqual(["joined"]);
  });

  describe("while its Node is Ready, with no report since", () => {
    async function picked() {
      const lab = poolLab({ groups: [{ provisionTimeoutMs: 2 * MINUTE }] });
      lab.cluster.change("a", { ready: "True" });
      await lab.start();
      await lab.grow(1);
      return lab;
    }

    test("does not time out before the kubelet's next report", async () => {
      const lab = await picked();
      await lab.pass(5 * MINUTE);
      expect(lab.phases).toEqual(["running"]);
      lab.cluster.change("a", { reportStamp: "2" });
      await lab.pass(SECOND);
      expect(lab.phases).toEqual(["joined"]);
    });

    test("times out once that Node is no longer Ready", async () => {
      const lab = await picked();
      await lab.pass(3 * MINUTE);
      lab.cluster.change("a", { ready: "Unknown" });
      await lab.pass(SECOND);
      expect(lab.phases).toEqual(["failed"]);
    });

    test.each([
      { then: { reportStamp: "2" }, live: ["a"] },
      { then: { ready: "Unknown" as const }, live: [] },
    ])("is not switched off undrained until that Node shows $then", async ({ then, live }) => {
      const lab = await picked();
      await lab.delete(fake(lab.members[0]));
      await lab.pass(MINUTE);
      expect(lab.cloud.live()).toEqual(["a"]);
      lab.cluster.change("a", then);
      await lab.pass(MINUTE);
      expect([lab.cloud.live(), lab.view().targetSize]).toEqual([live, live.length]);
    });
  });

  test("keeps its Node when it is switched off, and is a new member the next time", async () => {
    const lab = await poolLab().start();
    const first = await powerOnAndJoin(lab);
    await lab.delete(drained(first));
    await lab.pass(10 * SECOND);
    expect([lab.cloud.live(), lab.cluster.nodes.size, lab.groupOf("k3s://a", "a")]).toEqual([[], 3, undefined]);

    const [second] = await lab.grow(1);
    expect(second).toMatchObject({ machineName: "a", phase: "running", nodeName: undefined });
    expect(second.name).not.toBe(first.name);
    await lab.delete(drained(first));
    await lab.pass(10 * MINUTE);
    expect(lab.cloud.live()).toEqual(["a"]);
  });

  test("and fails to come up cools down, and the next one is tried", async () => {
    const lab = await poolLab().start();
    await lab.grow(1);
    await lab.pass(15 * MINUTE);
    await lab.delete(fake(lab.members[0]));
    await lab.pass(MINUTE);
    await lab.start();
    expect([lab.cloud.live(), lab.view().maxSize]).toEqual([[], 2]);
    expect((await powerOnAndJoin(lab)).machineName).toBe("b");
    await lab.pass(30 * MINUTE);
    expect(lab.view().maxSize).toBe(3);
    expect((await powerOnAndJoin(lab)).machineName).toBe("c");
  });

  test("by an earlier process is not switched off undrained while its Node has pods", async () => {
    const lab = await poolLab().start();
    lab.cluster.pods.place("a");
    await lab.pass(MINUTE);
    await lab.grow(1);
    await lab.start();
    await lab.delete(fake(lab.members[0]));
    await lab.pass(MINUTE);
    expect(lab.cloud.live()).toEqual(["a"]);
  });

  test("and is refused by its BMC fails at once", async () => {
    const lab = await poolLab().start();
    lab.cloud.intercept = (operation, _name, apply) =>
      operation === "powerOn" ? Promise.reject(new DriverError("rejected", "no power supply")) : apply();
    expect(await lab.grow(1)).toMatchObject([{ failure: { code: "rejected", message: "no power supply" } }]);
  });

  test("by a person is adopted once it has joined, and keeps an operator's cordon", async () => {
    const lab = poolLab();
    lab.cloud.get("b").startedAt = 0;
    lab.cluster.change("b", { ready: "True", unschedulable: true });
    await lab.start();
    await lab.pass(MINUTE);
    expect(lab.members).toMatchObject([{ machineName: "b", instanceId: "k3s://b", phase: "joined" }]);
    expect([lab.cluster.nodes.get("b")!.unschedulable, lab.cloud.callsOf("powerOn")]).toEqual([true, []]);
  });

  test("late, after its member was cancelled, is switched off, unless it has been picked again", async () => {
    const lab = await poolLab({ driver: { timeoutMs: SECOND } }).start();
    const late: (() => unknown)[] = [];
    lab.cloud.intercept = (operation, _name, apply) =>
      operation === "powerOn" && late.length < 2 ? (late.push(apply), never()) : apply();
    await lab.increase(2);
    await lab.pass(500);
    await lab.decrease(-2);
    await lab.pass(MINUTE);
    await lab.increase(1);
    for (const land of late) land();
    await lab.pass(5 * MINUTE);
    expect([lab.members[0].machineName, lab.cloud.live()]).toEqual(["a", ["a"]]);
  });
});

test("a host is not picked again until it has been seen stopped", async () => {
  const lab = await poolLab().start();
  await lab.delete(drained(await powerOnAndJoin(lab)));
  lab.cloud.get("a").listed = { state: "stopping" };
  await lab.pass(MINUTE);
  expect(lab.phases).toEqual(["deleting"]);
  expect((await lab.grow(1))[0].machineName).toBe("b");
});

test("a host whose power-off timed out is passed over, since that call may still land", async () => {
  const lab = await poolLab({ driver: { timeoutMs: SECOND } }).start();
  const member = await powerOnAndJoin(lab);
  lab.cloud.intercept = (operation, _name, apply) =>
    operation === "powerOff" && lab.cloud.callsOf("powerOff").length === 1 ? never() : apply();
  await lab.delete(drained(member));
  await lab.pass(MINUTE);
  expect([lab.members, (await lab.grow(1))[0].machineName]).toEqual([[], "b"]);
});

test("a host that is switched off from outside stops being a member once its Node is not Ready", async () => {
  const lab = await poolLab().start();
  await powerOnAndJoin(lab);
  lab.cloud.get("a").startedAt = undefined;
  lab.cluster.change("a", { ready: "Unknown" });
  await lab.pass(4 * MINUTE);
  expect([lab.members, taintsOf(lab, "a"), lab.cloud.live()]).toEqual([[], [TAINT], []]);
});

test("with no cluster link a host takes the driver's id once it runs", async () => {
  const lab = await poolLab({ linked: false }).start();
  await lab.increase(1);
  await lab.pass(SECOND);
  expect(lab.groupOf("test://1", "a")).toBeUndefined();
  await lab.pass(MINUTE);
  expect([lab.members[0].instanceId, lab.groupOf("test://1", "a")]).toEqual(["test://1", "workers"]);
});

test("a host that is still off after a restart is stamped with the revision that it is switched on under", async () => {
  const lab = await poolLab({ groups: [{ revisionLabel: "old" }] }).start();
  await lab.increase(1);
  lab.kill();
  lab.options.groups = [{ revisionLabel: "new" }];
  await lab.start();
  await lab.pass(lab.cloud.bootMs + MINUTE);
  expect(lab.members).toMatchObject([{ machineState: "running", outdated: false }]);
});

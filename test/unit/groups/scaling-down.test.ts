import { describe, expect, test } from "@jest/globals";
import { DriverError } from "../../../src/drivers/driver-error.js";
import { sleep } from "../../../src/support/clock.js";
import { drained, fake, MINUTE, never, refusal, SECOND, startLab } from "./lab/lab.js";

describe("a delete", () => {
  test("repeated three times, twice at once, destroys one machine", async () => {
    const lab = await startLab();
    const node = drained((await lab.grow(5))[2]);
    await Promise.all([lab.delete(node), lab.delete(node)]);
    expect([lab.view().targetSize, lab.members[2].instanceState]).toEqual([4, "deleting"]);
    await lab.pass(MINUTE);
    await lab.start();
    await lab.delete(node);
    await lab.pass(MINUTE);
    expect([lab.view().targetSize, lab.members.length]).toEqual([4, 4]);
    expect(lab.cloud.callsOf("delete").map(({ subject }) => subject)).toEqual([node.name]);
  });

  test("of the last node of a GPU group works, and the group resolves throughout", async () => {
    const capacity = { cpu: 8, memory: 2 ** 35, "nvidia.com/gpu": 1 };
    const template = { capacity, allocatable: capacity, labels: {}, taints: [], startupTaints: [] };
    const lab = await startLab({ linked: true, groups: [{ template }] });
    const [member] = await lab.growAndJoin(1);
    await lab.delete(drained(member));
    expect(lab.groupOf(member.instanceId)).toBe("workers");
    await lab.pass(MINUTE);
    expect([lab.groupOf(member.instanceId), lab.view().targetSize, lab.cloud.live()]).toEqual(["workers", 0, []]);
  });

  test("is refused whole for a node of another group, or one that cannot be placed", async () => {
    const lab = await startLab({ groups: [{}, { id: "other" }] });
    const own = drained((await lab.grow(1))[0]);
    const others = drained((await lab.grow(1, "other"))[0]);
    await expect(lab.delete(own, others)).rejects.toMatchObject(refusal("invalid", /belongs to group other/));
    const stranger = { providerId: "aws:///i-1", name: "master", fake: false };
    await expect(lab.delete(own, stranger)).rejects.toMatchObject(refusal("not-found", /master is not a member/));
    await lab.pass(MINUTE);
    expect(lab.cloud.destroyed).toEqual([]);
  });

  test("is refused when the id is one member's and the name another's", async () => {
    const lab = await startLab();
    const [first, second] = await lab.grow(2);
    await expect(lab.delete({ ...drained(first), name: second.name })).rejects.toThrow(/different members/);
  });

  test("takes a failed member below minSize, but not a working one", async () => {
    const lab = await startLab({ groups: [{ minSize: 0 }] });
    lab.cloud.quota = 1;
    const [working, failed] = await lab.grow(2);
    lab.configure([{ minSize: 2 }]);
    await expect(lab.delete(drained(working), fake(failed))).rejects.toMatchObject(
      refusal("precondition", /minSize 2/),
    );
    await lab.delete(fake(failed));
    expect(lab.view().targetSize).toBe(1);
  });

  test("by name alone works with no cluster link, and its repeat is recognised", async () => {
    const lab = await startLab();
    const [member] = await lab.grow(1);
    lab.cloud.machines[0].listed = { nodeName: "custom" };
    await lab.pass(MINUTE);
    const node = { providerId: "k3s://custom", name: "custom", fake: false };
    expect(lab.groupOf(node.providerId, node.name)).toBe("workers");
    await lab.delete(node);
    await lab.pass(MINUTE);
    await lab.delete(node);
    expect(lab.cloud.destroyed.map(({ name }) => name)).toEqual([member.name]);
  });

  test("whose caller gave up during the save is taken back, since pods may return to the node", async () => {
    const lab = await startLab();
    const [member] = await lab.grow(1);
    const call = new AbortController();
    lab.interceptSave = (apply) => (call.abort(), apply());
    await expect(lab.engine.deleteNodes("workers", [drained(member)], call)).rejects.toThrow(/the call ended first/);
    await lab.pass(SECOND);
    await lab.start();
    await lab.pass(MINUTE);
    expect([lab.phases, lab.cloud.destroyed]).toEqual([["running"], []]);
  });

  test("waits for the create in flight, and is retried until it works", async () => {
    const lab = await startLab();
    lab.cloud.intercept = (operation, _name, apply) => {
      if (operation === "create") return sleep(lab.clock, MINUTE).then(apply);
      if (operation === "delete" && lab.cloud.callsOf("delete").length < 3) throw new Error("busy");
      return apply();
    };
    await lab.increase(1);
    await lab.pass(SECOND);
    await lab.delete(fake(lab.members[0]));
    await lab.pass(50 * SECOND);
    expect(lab.cloud.callsOf("delete")).toEqual([]);
    await lab.pass(MINUTE);
    expect([lab.members, lab.cloud.machines, lab.cloud.destroyed.length]).toEqual([[], [], 1]);
  });

  test("that the driver refuses as someone else's leaves the machine's Node alone", async () => {
    const lab = await startLab({ linked: true });
    const [member] = await lab.growAndJoin(1);
    lab.cloud.machines[0].hidden = true;
    lab.cloud.intercept = (operation, _name, apply) =>
      operation === "delete" ? Promise.reject(new DriverError("conflict", "not ours")) : apply();
    await lab.delete(drained(member));
    await lab.pass(5 * MINUTE);
    expect([lab.members, [...lab.cluster.nodes.keys()]]).toEqual([[], [member.name]]);
  });
});

describe("a delete without a drain", () => {
  test("spares a member that has a Node, and still deletes the others", async () => {
    const lab = await startLab({ linked: true });
    const [joined] = await lab.growAndJoin(1);
    const [unregistered] = await lab.grow(1);
    await expect(lab.delete(fake(joined), fake(unregistered))).rejects.toMatchObject(
      refusal("precondition", /it has the Node/),
    );
    await lab.pass(MINUTE);
    expect(lab.cloud.live()).toEqual([joined.name]);
  });

  test.each([
    ["there is no cluster link", false],
    ["the watch is stale", true],
  ])("spares a running machine when %s", async (_when, linked) => {
    const lab = await startLab({ linked });
    const [member] = await lab.grow(1);
    lab.cluster.setStale(true);
    await expect(lab.delete(fake(member))).rejects.toThrow(/no Node watch can say/);
    expect(lab.view().targetSize).toBe(1);
  });

  test("spares a member whose Node only a listing could link to it, while listings fail", async () => {
    const lab = await startLab({ linked: true });
    lab.cloud.intercept = (operation, _name, apply) =>
      operation === "list" ? Promise.reject(new Error("down")) : apply();
    await lab.increase(1);
    lab.cluster.register("ip-1", { providerId: "test://1" });
    await lab.pass(20 * MINUTE);
    expect(lab.phases).toEqual(["starting"]);
    await expect(lab.delete(fake(lab.members[0]))).rejects.toThrow(/may be running/);
    await expect(lab.decrease(-1)).rejects.toThrow(/nothing to cancel/);
  });

  test("of a member with no Node may go below minSize", async () => {
    const lab = await startLab({ linked: true, groups: [{ minSize: 1 }] });
    await lab.pass(MINUTE);
    await lab.delete(fake(lab.members[0]));
    expect(lab.view().targetSize).toBe(0);
  });

  test("spares a machine that may have come up while listings were failing", async () => {
    const lab = await startLab();
    await lab.increase(1);
    await lab.pass(SECOND);
    lab.cloud.intercept = () => Promise.reject(new Error("down"));
    await lab.pass(20 * MINUTE);
    expect(lab.phases).toEqual(["starting"]);
    await expect(lab.delete(fake(lab.members[0]))).rejects.toThrow(/may be running/);
  });
});

describe("a decrease", () => {
  test("cancels members with no machine first, and never one that runs", async () => {
    const lab = await startLab();
    const [running] = await lab.grow(1);
    lab.cloud.bootMs = 5 * MINUTE;
    lab.cloud.machines[0].listed = { state: "running" };
    lab.cloud.intercept = (operation, _name, apply) =>
      operation === "create" && lab.cloud.callsOf("create").length === 2 ? never() : apply();
    await lab.increase(2);
    await lab.pass(10 * SECOND);
    expect(lab.phases).toEqual(["running", "requested", "starting"]);
    await lab.decrease(-1);
    expect(lab.phases).toEqual(["running", "deleting", "starting"]);
    await lab.decrease(-5);
    expect(lab.view().targetSize).toBe(1);
    await expect(lab.decrease(-1)).rejects.toMatchObject(refusal("precondition", /nothing to cancel/));
    await lab.pass(10 * MINUTE);
    expect(lab.cloud.live()).toEqual([running.name]);
  });

  test("does not cancel a member that has joined, whatever its driver says", async () => {
    const lab = await startLab({ linked: true });
    await lab.growAndJoin(1);
    lab.cloud.machines[0].listed = { state: "starting" };
    await lab.pass(MINUTE);
    await expect(lab.decrease(-1)).rejects.toThrow(/nothing to cancel/);
  });

  test("before any call has gone out leaves the backend alone", async () => {
    const lab = await startLab();
    await lab.increase(3);
    await lab.decrease(-3);
    await lab.pass(MINUTE);
    expect([lab.members, lab.cloud.calls.filter(({ operation }) => operation !== "list")]).toEqual([[], []]);
  });

  test.each([0, 1])("by %i is refused", async (delta) => {
    const lab = await startLab();
    await expect(lab.decrease(delta)).rejects.toMatchObject(refusal("invalid", /must be negative/));
  });
});

describe("a tombstone", () => {
  async function labWithLateCreate() {
    const lab = await startLab({ driver: { timeoutMs: 10 * SECOND } });
    let land = () => {};
    lab.cloud.intercept = (operation, _name, apply) => (operation === "create" ? ((land = apply), never()) : apply());
    await lab.increase(1);
    await lab.pass(SECOND);
    await lab.decrease(-1);
    await lab.pass(MINUTE);
    expect([lab.members, lab.cloud.callsOf("delete").length]).toEqual([[], 1]);
    return { lab, land };
  }

  test("catches a create that lands late, across a restart", async () => {
    const { lab, land } = await labWithLateCreate();
    await lab.start();
    await lab.pass(50 * MINUTE);
    land();
    await lab.pass(MINUTE);
    expect([lab.members, lab.cloud.live(), lab.cloud.destroyed.length]).toEqual([[], [], 1]);
  });

  test("is gone after an hour", async () => {
    const { lab } = await labWithLateCreate();
    await lab.pass(61 * MINUTE);
    expect(JSON.parse(lab.stored.get("workers")!)).toMatchObject({ members: [], tombstones: [] });
  });
});

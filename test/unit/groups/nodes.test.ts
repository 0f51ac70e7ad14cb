import { describe, expect, test } from "@jest/globals";
import { drained, fake, Lab, MINUTE, SECOND, startLab } from "./lab/lab.js";

const linkedLab = (group = {}) => startLab({ linked: true, groups: [group] });

describe("a member's instance id", () => {
  test("becomes the Node's when that differs from the driver's, and an unregistered delete is refused", async () => {
    const lab = await linkedLab();
    const [member] = await lab.grow(1);
    lab.cluster.register(member.name, { providerId: `k3s://${member.name}` });
    await lab.pass(SECOND);
    expect(lab.members[0]).toMatchObject({ instanceId: `k3s://${member.name}`, phase: "joined" });
    await expect(lab.delete(fake(member))).rejects.toThrow(/it has the Node/);
    lab.cluster.nodes.clear();
    await lab.start();
    await lab.pass(MINUTE);
    expect(lab.members[0].instanceId).toBe(`k3s://${member.name}`);
  });

  test("is found by provider id or system UUID when the Node has another name", async () => {
    const lab = await linkedLab();
    await lab.grow(2);
    lab.cloud.machines[1].listed = { systemUuid: "ABC-1" };
    lab.cluster.register("by-id", { providerId: "test://1" });
    lab.cluster.register("by-uuid", { systemUuid: "abc-1" });
    await lab.pass(MINUTE);
    expect(lab.members.map(({ nodeName }) => nodeName)).toEqual(["by-id", "by-uuid"]);
  });

  test("is set on a Node that has none: the driver's, else the placeholder, unless a cloud controller will", async () => {
    const lab = await linkedLab();
    await lab.increase(3);
    await lab.pass(10);
    lab.cloud.machines[1].listed = { providerId: undefined };
    const [first, second, third] = lab.members.map(({ name }) => name);
    lab.cluster.register(first);
    lab.cluster.register(second);
    lab.cluster.register(third, {
      taints: [{ key: "node.cloudprovider.kubernetes.io/uninitialized", effect: "NoSchedule" }],
    });
    await lab.pass(MINUTE);
    expect([...lab.cluster.nodes.values()].map(({ providerId }) => providerId)).toEqual([
      "test://1",
      `kubellows://test/workers/${second}`,
      "",
    ]);
  });

  test("does not resolve for an empty, a foreign or a malformed provider id", async () => {
    const lab = await linkedLab();
    const [member] = await lab.growAndJoin(1);
    const ids = ["", "aws:///eu-west-1a/i-0abc", "kubellows://", "kubellows://test/workers/nobody", "\u0000::"];
    expect(ids.map((id) => lab.groupOf(id, "other"))).toEqual(ids.map(() => undefined));
    expect(lab.groupOf("aws:///eu-west-1a/i-0abc", member.name)).toBeUndefined();
  });
});

describe("two members that claim one Node", () => {
  test.each([
    ["in one group", "workers"],
    ["in two groups", "other"],
  ])("%s are reported, and neither is timed out or deleted", async (_where, secondGroup) => {
    const lab = await startLab({ linked: true, groups: [{}, { id: "other" }] });
    await lab.grow(1);
    await lab.grow(1, secondGroup);
    lab.cluster.register("clone", { ready: "False" });
    for (const machine of lab.cloud.machines) machine.listed = { nodeName: "clone" };
    await lab.pass(30 * MINUTE);
    const members = [...lab.members, ...lab.view("other").members];
    expect(members.map(({ phase, trouble }) => [phase, trouble])).toEqual(
      Array(2).fill(["running", "Node clone is claimed by two members"]),
    );
    await expect(lab.delete(drained(members[0]))).rejects.toThrow(/claimed by two members/);
  });

  test("or one id keep their placeholders", async () => {
    const lab = await startLab();
    await lab.increase(2);
    await lab.pass(10);
    for (const machine of lab.cloud.machines) machine.id = "7";
    await lab.pass(MINUTE);
    expect(lab.members.map(({ instanceId }) => instanceId.split(":")[0])).toEqual(["kubellows", "kubellows"]);
    expect(lab.members[0].trouble).toBe("provider id test://7 is claimed by two members");
  });
});

describe("joining", () => {
  test("gives the Node the template's labels and taints once, even if its state is lost", async () => {
    const taint = { key: "dedicated", value: "batch", effect: "NoSchedule" };
    const labels = { "node-role.kubernetes.io/worker": "", "kubernetes.io/arch": "amd64" };
    const lab = await linkedLab({
      template: { capacity: {}, allocatable: {}, labels, taints: [taint], startupTaints: [] },
    });
    const [{ name }] = await lab.grow(1);
    lab.cluster.register(name, { labels: { "kubernetes.io/arch": "arm64" } });
    await lab.pass(MINUTE);
    expect(lab.cluster.nodes.get(name)).toMatchObject({
      labels: { "node-role.kubernetes.io/worker": "", "kubernetes.io/arch": "arm64", "kubellows.dev/group": "workers" },
      taints: [taint],
    });
    lab.cluster.change(name, { taints: [] });
    await lab.pass(MINUTE);
    lab.stored.clear();
    await lab.start();
    await lab.pass(MINUTE);
    expect(lab.cluster.nodes.get(name)!.taints).toEqual([]);
  });

  test("clears a failure, and none comes back whatever the driver says", async () => {
    const lab = await linkedLab();
    const [{ name }] = await lab.grow(1);
    await lab.pass(14 * MINUTE);
    expect(lab.members[0].failure!.message).toBe("its Node did not become Ready within 14m");
    lab.cluster.register(name);
    await lab.pass(SECOND);
    lab.cluster.change(name, { ready: "Unknown" });
    lab.cloud.machines[0].listed = { state: "failed", error: { code: "dead", message: "host lost" } };
    await lab.start();
    await lab.pass(30 * MINUTE);
    expect(lab.members[0]).toMatchObject({
      instanceState: "running",
      failure: undefined,
      trouble: "its machine has failed: host lost",
    });
  });

  test("hides a failure even while the store is down", async () => {
    const lab = await linkedLab();
    const [{ name }] = await lab.grow(1);
    await lab.pass(15 * MINUTE);
    lab.interceptSave = () => Promise.reject(new Error("disk full"));
    lab.cluster.register(name);
    await lab.pass(SECOND);
    expect(lab.members[0]).toMatchObject({ phase: "joined", failure: undefined });
  });

  test("is not timed out while the watch is stale", async () => {
    const lab = await linkedLab();
    await lab.grow(1);
    lab.cluster.setStale(true);
    await lab.pass(30 * MINUTE);
    expect(lab.phases).toEqual(["running"]);
    lab.cluster.setStale(false);
    await lab.pass(3 * MINUTE + SECOND);
    expect(lab.phases).toEqual(["failed"]);
  });
});

test("after a restart, the first list of Nodes changes a group's view once, when it ends", async () => {
  const lab = await linkedLab();
  await lab.growAndJoin(3);
  const nodes = [...lab.cluster.nodes.values()];
  lab.cluster.nodes.clear();
  lab.cluster.setSynced(false);
  await lab.start();
  const readyCounts: number[] = [];
  lab.engine.subscribe(() => readyCounts.push(lab.members.filter(({ nodeReady }) => nodeReady).length));
  for (const node of nodes) {
    lab.cluster.register(node.name, node);
    await lab.pass(SECOND);
  }
  lab.cluster.setSynced(true);
  await lab.pass(SECOND);
  expect(readyCounts).toEqual([3]);
});

describe("a join token", () => {
  const userData = { usesJoinToken: true, render: ({ joinToken }) => `token=${joinToken}` };

  test("is minted for a machine made long after the start, kept across retries, and revoked on joining", async () => {
    const lab = await linkedLab({ userData });
    await lab.pass(48 * 60 * MINUTE);
    lab.cloud.intercept = (operation, _name, apply) =>
      operation === "create" && lab.cloud.callsOf("create").length === 1 ? Promise.reject(new Error("reset")) : apply();
    const [{ name }] = await lab.grow(1);
    const token = lab.cluster.tokens.get(name);
    expect(lab.cloud.callsOf("create").map((call) => call.userData)).toEqual([`token=${token}`, `token=${token}`]);
    expect(lab.stored.get("workers")).not.toContain(token);
    lab.cluster.register(name);
    await lab.pass(5 * SECOND);
    expect(lab.cluster.tokens.size).toBe(0);
  });

  test("is revoked when its member goes without joining, even after a restart", async () => {
    const lab = await linkedLab({ userData });
    const [member] = await lab.grow(1);
    await lab.delete(fake(member));
    expect(lab.cluster.tokens.size).toBe(1);
    await lab.start();
    await lab.pass(MINUTE);
    expect(lab.cluster.tokens.size).toBe(0);
  });
});

describe("a removed member's Node", () => {
  test("is deleted once its machine is gone, and not while the watch is stale", async () => {
    const lab = await linkedLab();
    const [member] = await lab.growAndJoin(1);
    lab.cluster.setStale(true);
    await lab.delete(drained(member));
    await lab.pass(2 * 60 * MINUTE);
    expect([lab.cloud.live(), lab.cluster.nodes.size]).toEqual([[], 1]);
    lab.cluster.setStale(false);
    await lab.pass(SECOND);
    expect(lab.cluster.nodes.size).toBe(0);
  });

  test("is deleted if it came and went while the watch was stale, whatever its name", async () => {
    const lab = await linkedLab();
    lab.cluster.setStale(true);
    const [member] = await lab.grow(1);
    lab.cluster.register("custom", { providerId: member.instanceId });
    await lab.delete({ ...drained(member), name: "custom" });
    await lab.pass(30 * MINUTE);
    expect(lab.cloud.callsOf("delete")).toHaveLength(1);
    lab.cluster.setStale(false);
    await lab.pass(SECOND);
    expect([lab.members, lab.cluster.nodes.size]).toEqual([[], 0]);
  });

  test("is deleted if it registered at the last moment", async () => {
    const lab = await linkedLab();
    const [member] = await lab.grow(1);
    await lab.delete(fake(member));
    await lab.pass(10 * SECOND);
    lab.cluster.register(member.name, { ready: "False" });
    await lab.pass(MINUTE);
    expect(lab.cluster.nodes.size).toBe(0);
  });
});

describe("a machine that is missing from listings", () => {
  test("is dropped only after the grace period, with no delete, and is adopted if it comes back", async () => {
    const lab = await startLab();
    await lab.grow(1);
    lab.cloud.machines[0].hidden = true;
    await lab.pass(2 * MINUTE);
    expect(lab.members[0].trouble).toBe("its machine is missing from the listing");
    await lab.pass(MINUTE);
    expect([lab.members, lab.cloud.callsOf("delete")]).toEqual([[], []]);
    lab.cloud.machines[0].hidden = false;
    await lab.pass(MINUTE);
    expect([lab.phases, lab.cloud.destroyed]).toEqual([["running"], []]);
  });

  test("is kept while its Node is Ready, and then goes with its Node", async () => {
    const lab = await linkedLab();
    const [{ name }] = await lab.growAndJoin(1);
    lab.cloud.machines = [];
    await lab.pass(30 * MINUTE);
    expect(lab.view().targetSize).toBe(1);
    lab.cluster.change(name, { ready: "Unknown" });
    await lab.pass(5 * SECOND);
    expect([lab.members, lab.cluster.nodes.size]).toEqual([[], 0]);
  });

  test.each([
    ["listings fail", (lab: Lab) => (lab.cloud.intercept = () => Promise.reject(new Error("down")))],
    ["listings are malformed", (lab: Lab) => (lab.cloud.intercept = () => ({ machines: [] }))],
    ["its state is unknown", (lab: Lab) => (lab.cloud.machines[0].listed = { state: "unknown" })],
  ])("is not one while %s", async (_while, disturb) => {
    const lab = await startLab();
    const members = await lab.grow(1);
    disturb(lab);
    await lab.pass(30 * MINUTE);
    expect(lab.members).toEqual(members);
  });
});

describe("a listed machine with no record", () => {
  test("is never swept, shows as unmatched, and is adopted once its Node is seen", async () => {
    const lab = await linkedLab();
    lab.cloud.add("old-one");
    await lab.pass(2 * 60 * MINUTE);
    expect(lab.view()).toMatchObject({ targetSize: 0, unmatched: [{ name: "old-one", reason: "no Node matches it" }] });
    lab.cluster.register("old-one", { ready: "False" });
    await lab.pass(60 * MINUTE);
    expect(lab.members).toMatchObject([{ name: "old-one", instanceId: "test://1", failure: undefined }]);
    expect(lab.cloud.destroyed).toEqual([]);
  });

  test("means that lost state costs nothing", async () => {
    const lab = await linkedLab({ minSize: 0 });
    const ids = (await lab.growAndJoin(3)).map(({ instanceId }) => instanceId);
    lab.stored.clear();
    lab.options.groups = [{ minSize: 3 }];
    lab.cluster.setStale(true);
    await lab.start();
    expect(lab.view().notLoaded).toMatch(/Nodes cannot be read/);
    lab.cluster.setStale(false);
    await lab.pass(MINUTE);
    expect([lab.members.map(({ instanceId }) => instanceId), lab.cloud.live().length]).toEqual([ids, 3]);
  });
});

test("a machine that the driver releases leaves the group, and it and its Node stay", async () => {
  const lab = await linkedLab();
  const [member] = await lab.growAndJoin(1);
  lab.cloud.machines[0].listed = { disabled: true };
  await lab.pass(2 * 60 * MINUTE);
  expect([lab.members, lab.view().unmatched, lab.groupOf(member.instanceId)]).toEqual([[], [], undefined]);
  expect([lab.cloud.live().length, lab.cluster.nodes.size]).toEqual([1, 1]);
});

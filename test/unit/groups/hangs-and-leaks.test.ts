import { describe, expect, test } from "@jest/globals";
import { DriverError } from "../../../src/drivers/driver-error.js";
import { sleep } from "../../../src/support/clock.js";
import { drained, Lab, MINUTE, never, refusal, SECOND, startLab } from "./lab/lab.js";

describe("a group with members, started with", () => {
  async function restartedWith(identity: { name: string; use: string; digest: string }, listsMachines: boolean) {
    const lab = await startLab();
    const [member] = await lab.grow(1);
    lab.cloud.machines[0].hidden = !listsMachines;
    lab.options.driver = { identity };
    await lab.start();
    return { lab, member };
  }

  test("another driver of the same kind is refused, and its state is untouched", async () => {
    const { lab, member } = await restartedWith({ name: "other", use: "module", digest: "2" }, false);
    const stored = lab.stored.get("workers");
    await lab.pass(10 * MINUTE);
    await expect(lab.delete(drained(member))).rejects.toThrow(/has members from the driver lab/);
    expect([lab.engine.unusableStates().length, lab.stored.get("workers")]).toEqual([1, stored]);
  });

  test.each([
    ["its driver renamed", { name: "other", use: "module", digest: "1" }, false],
    ["its driver's options changed", { name: "lab", use: "module", digest: "2" }, false],
    ["another driver that lists its machines", { name: "other", use: "exec", digest: "2" }, true],
  ])("%s goes on", async (_what, identity, listsMachines) => {
    const { lab } = await restartedWith(identity, listsMachines);
    expect([lab.view().targetSize, JSON.parse(lab.stored.get("workers")!).backend]).toEqual([1, identity]);
  });
});

test("the time that a listing waits for the limiter does not count towards vanishGrace", async () => {
  const lab = await startLab();
  await lab.grow(1);
  lab.cloud.machines[0].hidden = true;
  await lab.pass(30 * SECOND);
  lab.cloud.intercept = (_operation, _name, _apply) => {
    lab.cloud.intercept = (_next, _subject, apply) => apply();
    throw new DriverError("unavailable", "slow down", { retryAfterMs: 4 * MINUTE });
  };
  await lab.pass(5 * MINUTE + 10 * SECOND);
  expect(lab.members).toHaveLength(1);
  await lab.pass(2 * MINUTE);
  expect(lab.members).toEqual([]);
});

test.each([-120, 120])(
  "a step of the wall clock by %i minutes has no effect, in this process or the next",
  async (minutes) => {
    const lab = await startLab({ linked: true });
    await lab.grow(1);
    lab.clock.wallStepMs = minutes * MINUTE;
    const listings = lab.cloud.callsOf("list").length;
    await lab.pass(5 * MINUTE);
    expect([lab.cloud.callsOf("list").length - listings, lab.phases]).toEqual([10, ["running"]]);
    await lab.start();
    await lab.pass(8 * MINUTE);
    expect(lab.phases).toEqual(["running"]);
    await lab.pass(MINUTE);
    expect(lab.phases).toEqual(["failed"]);
  },
);

test("while ten creates hang, listings, deletes and other groups go on, and status says so", async () => {
  const lab = await startLab({ groups: [{ maxSize: 20 }, { id: "other" }] });
  const [member] = await lab.grow(1);
  lab.cloud.intercept = (operation, _name, apply, group) =>
    operation === "create" && group === "workers" ? never() : apply();
  await lab.increase(12);
  await lab.pass(SECOND);
  await lab.delete(drained(member));
  await lab.increase(1, "other");
  await lab.pass(30 * SECOND);
  expect([lab.cloud.destroyed.length, lab.view("other").members[0].phase, lab.view().driver.state]).toEqual([
    1,
    "running",
    "reachable",
  ]);
  await lab.pass(2 * MINUTE);
  expect(lab.view().stalled).toEqual({ reason: "CallsFailing", message: expect.stringContaining("has had no answer") });
});

test("a record that outgrows its store as ids arrive still has members removed, and refuses to grow", async () => {
  const lab = await startLab({ groups: [{ maxSize: 100 }] });
  lab.largestRecord = 6000;
  lab.cloud.describe = ({ id }) => ({ providerId: `test://${id.padStart(500, "0")}` });
  const members = await lab.grow(20);
  expect(lab.view()).toMatchObject({ maxSize: 20, stalled: { reason: "StateFull" } });
  await expect(lab.increase(1)).rejects.toThrow(/near the size limit/);
  await lab.delete(...members.slice(0, 2).map(drained));
  await lab.start();
  await lab.pass(MINUTE);
  expect([lab.cloud.live().length, lab.members.map(({ instanceId }) => instanceId)]).toEqual([
    18,
    members.slice(2).map(({ instanceId }) => instanceId),
  ]);
});

test("while the store is down, what was acknowledged goes on, and status says why nothing else does", async () => {
  const lab = await startLab();
  const [member] = await lab.grow(2);
  await lab.delete(drained(member));
  await lab.increase(1);
  lab.interceptSave = () => Promise.reject(new Error("disk full"));
  await lab.pass(MINUTE);
  expect([lab.phases, lab.cloud.callsOf("create").length, lab.cloud.destroyed.length]).toEqual([
    ["running", "running"],
    3,
    1,
  ]);
  expect(lab.view().stalled).toEqual({ reason: "SaveFailing", message: expect.stringContaining("disk full") });
  lab.interceptSave = (apply) => apply();
  await lab.pass(2 * SECOND);
  expect(lab.view().stalled).toBeUndefined();
});

test.each([false, true])(
  "two provider ids that the first listing swapped heal (Nodes by then: %s)",
  async (hasNodes) => {
    const lab = await startLab({ linked: true });
    lab.cloud.describe = ({ id }) => ({ providerId: `test://${3 - Number(id)}` });
    const members = await lab.grow(2);
    const register = () =>
      members.forEach((_member, index) =>
        lab.cluster.register(`ip-${index + 1}`, { providerId: `test://${index + 1}` }),
      );
    if (hasNodes) register();
    await lab.pass(SECOND);
    lab.cloud.describe = () => ({});
    await lab.pass(MINUTE);
    if (!hasNodes) register();
    await lab.pass(MINUTE);
    await lab.delete({ providerId: "test://1", name: "ip-1", fake: false });
    await lab.pass(MINUTE);
    expect([lab.cloud.destroyed.map(({ id }) => id), lab.members]).toMatchObject([
      ["1"],
      [{ nodeName: "ip-2", trouble: undefined }],
    ]);
  },
);

test("a graceful stop takes back a delete whose caller went during a slow save", async () => {
  const lab = await startLab();
  const [member] = await lab.grow(1);
  const call = new AbortController();
  lab.interceptSave = (apply) => sleep(lab.clock, 10 * SECOND).then(apply);
  const outcome = lab.engine.deleteNodes("workers", [drained(member)], call).catch(({ message }) => message);
  await lab.pass(5 * SECOND);
  call.abort();
  await lab.stop();
  await lab.start();
  await lab.pass(MINUTE);
  expect([await outcome, lab.cloud.destroyed]).toEqual([expect.stringContaining("the call ended first"), []]);
});

test("a listener that throws does not make a saved change look failed", async () => {
  const lab = await startLab();
  lab.engine.subscribe(() => JSON.parse("{"));
  lab.engine.onEvent(() => JSON.parse("{"));
  expect(await lab.grow(1)).toMatchObject([{ phase: "running" }]);
});

test("an increase by 2^31-1 is refused at once, even where maxSize allows it", async () => {
  const lab = await startLab({ groups: [{ maxSize: 2 ** 31 - 1 }] });
  await expect(lab.increase(2 ** 31 - 1)).rejects.toMatchObject(refusal("invalid", /at most 10000/));
});

test("with the Node watch forbidden for good, deleted members leave the record", async () => {
  const lab = new Lab({ linked: true });
  lab.cluster.isForbidden = true;
  await lab.start();
  await lab.delete(...(await lab.grow(2)).map(drained));
  await lab.pass(62 * MINUTE);
  expect(JSON.parse(lab.stored.get("workers")!)).toMatchObject({ members: [], tombstones: [] });
});

test("a pool with fewer usable hosts than minSize reports a minimum no larger than its maximum", async () => {
  const lab = new Lab({ kind: "pool", groups: [{ minSize: 3 }] });
  lab.cloud.addHosts("a");
  await lab.start();
  expect(lab.view()).toMatchObject({ minSize: 1, maxSize: 1, growthObstacle: { reason: "NoHosts" } });
});

test("the last failure is forgotten when a reload changes the group, and not when it changes nothing", async () => {
  const lab = await startLab();
  lab.cloud.quota = 0;
  await lab.delete(drained((await lab.grow(1))[0]));
  const codes = [];
  for (const group of [{}, { maxSize: 11 }]) {
    lab.configure([group]);
    await lab.pass(SECOND);
    codes.push(lab.view().lastFailure?.code);
  }
  expect(codes).toEqual(["out-of-capacity", undefined]);
});

test("the last failure outlasts its member and a restart, until a machine comes up", async () => {
  const lab = await startLab();
  lab.cloud.quota = 0;
  await lab.delete(drained((await lab.grow(1))[0]));
  await lab.pass(MINUTE);
  await lab.start();
  expect(lab.view()).toMatchObject({
    members: [],
    lastFailure: { code: "out-of-capacity", message: "the quota is used" },
  });
  lab.cloud.quota = 1;
  await lab.grow(1);
  expect(lab.view().lastFailure).toBeUndefined();
});

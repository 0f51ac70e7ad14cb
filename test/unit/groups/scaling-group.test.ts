import { expect, test } from "@jest/globals";
import { DriverError } from "../../../src/drivers/driver-error.js";
import { sleep } from "../../../src/support/clock.js";
import { drained, fake, Lab, MINUTE, SECOND, startLab } from "./lab/lab.js";

const scalingLab = (linked = false) => startLab({ kind: "scaling-group", linked });
const resizes = (lab: Lab) => lab.cloud.callsOf("resize").map(({ subject }) => Number(subject));

test("placeholders stand for the gap, and each takes a machine as it appears", async () => {
  const lab = await scalingLab();
  lab.cloud.quota = 1;
  await lab.increase(3);
  const placeholders = lab.members.map(({ instanceId }) => instanceId);
  await lab.pass(MINUTE);
  expect(lab.members.map(({ instanceId }) => instanceId)).toEqual(["test://1", ...placeholders.slice(1)]);
  expect([lab.groupOf(placeholders[0]), resizes(lab)]).toEqual(["workers", [3]]);
});

test("a resize is absolute, so a lost reply and a restart do not repeat the increase", async () => {
  const lab = await scalingLab();
  lab.cloud.intercept = (operation, _size, apply) => {
    if (operation === "resize") lab.kill();
    return apply();
  };
  await lab.increase(2);
  await lab.pass(5 * SECOND);
  await lab.start();
  await lab.pass(MINUTE);
  expect([lab.cloud.desiredSize, lab.phases]).toEqual([2, ["running", "running"]]);
});

test("a machine that appears while the store is down is not asked for a second time", async () => {
  const lab = await scalingLab();
  await lab.increase(1);
  lab.interceptSave = () => Promise.reject(new Error("disk full"));
  await lab.pass(MINUTE);
  expect([resizes(lab), lab.cloud.live().length]).toEqual([[1], 1]);
});

test("a delete lowers the desired size once, with no resize", async () => {
  const lab = await scalingLab();
  const [member] = await lab.grow(3);
  await lab.delete(drained(member));
  await lab.pass(MINUTE);
  await lab.delete(drained(member));
  await lab.pass(MINUTE);
  expect([lab.cloud.desiredSize, lab.view().targetSize, resizes(lab)]).toEqual([2, 2, [3]]);
});

test("a resize waits for a delete in flight, and counts it", async () => {
  const lab = await scalingLab();
  const [member] = await lab.grow(3);
  lab.cloud.intercept = (operation, _name, apply) =>
    operation === "delete" ? sleep(lab.clock, MINUTE).then(apply) : apply();
  await lab.delete(drained(member));
  await lab.increase(2);
  await lab.pass(50 * SECOND);
  expect(resizes(lab)).toEqual([3]);
  await lab.pass(MINUTE);
  expect([resizes(lab), lab.cloud.live().length, lab.view().targetSize]).toEqual([[3, 4], 4, 4]);
});

test("a decrease never resizes below the machines that have come up since the last listing", async () => {
  const lab = await scalingLab();
  lab.cloud.quota = 0;
  await lab.grow(3);
  Object.assign(lab.cloud, { quota: 2, bootMs: 0 }).fill();
  await lab.decrease(-3);
  await lab.pass(MINUTE);
  expect([resizes(lab), lab.cloud.destroyed, lab.view().targetSize]).toEqual([[3, 2], [], 2]);
});

test("a cancelled placeholder takes with it a machine that has only just started", async () => {
  const lab = await scalingLab(true);
  lab.cloud.quota = 0;
  await lab.grow(1);
  Object.assign(lab.cloud, { quota: 1 }).fill();
  await lab.decrease(-1);
  await lab.pass(MINUTE);
  expect([lab.cloud.desiredSize, lab.cloud.live(), lab.members]).toEqual([0, [], []]);
});

test("a size that is changed from outside is accepted, up and down", async () => {
  const lab = await scalingLab();
  await lab.grow(1);
  Object.assign(lab.cloud, { desiredSize: 4, quota: 2 });
  await lab.pass(MINUTE);
  expect([lab.view().targetSize, lab.cloud.live().length]).toEqual([4, 2]);
  Object.assign(lab.cloud, { desiredSize: 1, machines: lab.cloud.machines.slice(0, 1) });
  await lab.pass(MINUTE);
  expect(lab.view().targetSize).toBe(4);
  await lab.pass(2 * MINUTE);
  expect([lab.view().targetSize, resizes(lab)]).toEqual([1, [1]]);
});

test("an error on the listing fails the placeholders, and deleting them lowers the desired size", async () => {
  const lab = await scalingLab();
  Object.assign(lab.cloud, { quota: 1, listingError: { code: "out-of-capacity", message: "sold out" } });
  await lab.increase(3);
  await lab.pass(2 * SECOND);
  expect(lab.members.map(({ failure }) => failure?.code)).toEqual([undefined, "out-of-capacity", "out-of-capacity"]);
  await lab.delete(...lab.members.slice(1).map(fake));
  await lab.pass(MINUTE);
  expect([lab.cloud.desiredSize, lab.members.length]).toEqual([1, 1]);
});

test("a resize that is refused fails its placeholders and is not repeated", async () => {
  const lab = await scalingLab();
  lab.cloud.intercept = (operation, _size, apply) =>
    operation === "resize" ? Promise.reject(new DriverError("out-of-capacity", "over quota")) : apply();
  await lab.increase(2);
  await lab.pass(10 * MINUTE);
  expect([lab.phases, resizes(lab)]).toEqual([["failed", "failed"], [2]]);
});

test("a machine that was there first is unmatched, is not taken by a placeholder, and counts in the size", async () => {
  const lab = new Lab({ kind: "scaling-group", linked: true });
  Object.assign(lab.cloud, { desiredSize: 1 }).fill();
  await lab.start();
  await lab.grow(1);
  expect([lab.members[0].machineName, lab.view().unmatched[0].name, resizes(lab)]).toEqual(["vm-2", "vm-1", [2]]);
});

test("a listing that drops a machine for a moment does not cost an increase", async () => {
  const lab = await scalingLab();
  await lab.grow(2);
  lab.cloud.machines[0].hidden = true;
  await lab.grow(1);
  expect([resizes(lab), lab.view().targetSize]).toEqual([[2, 3], 3]);
});

test("a delete whose reply is lost is not undone while its machine is still listed", async () => {
  const lab = await scalingLab();
  const [member] = await lab.grow(2);
  const { cloud } = lab;
  cloud.intercept = (operation, name, apply) => {
    if (operation !== "delete") return apply();
    if (cloud.callsOf("delete").length > 1) return undefined;
    cloud.desiredSize -= 1;
    lab.clock.after(3 * SECOND, () => (cloud.machines = cloud.machines.filter((machine) => machine.name !== name)));
    throw new Error("connection reset");
  };
  await lab.delete(drained(member));
  await lab.pass(5 * MINUTE);
  expect([resizes(lab), lab.view().targetSize]).toEqual([[2], 1]);
});

test("a delete that keeps failing does not hold up an increase for ever", async () => {
  const lab = await scalingLab();
  const [member] = await lab.grow(1);
  lab.cloud.intercept = (operation, _name, apply) =>
    operation === "delete" ? Promise.reject(new Error("stuck")) : apply();
  await lab.delete(drained(member));
  await lab.increase(1);
  await lab.pass(2 * MINUTE);
  expect(lab.phases).toEqual(["deleting", "running"]);
});

test("a placeholder that replaces a cancelled one, with no resize between, still gets its machine", async () => {
  const lab = await scalingLab(true);
  lab.cloud.quota = 0;
  await lab.grow(1);
  await lab.decrease(-1);
  await lab.increase(1);
  await lab.pass(10 * SECOND);
  lab.cloud.quota = 1;
  await lab.pass(MINUTE);
  expect([resizes(lab), lab.phases]).toEqual([[1], ["running"]]);
});

test("a resize that the backend accepts and ignores is repeated less and less often", async () => {
  const lab = await scalingLab();
  lab.cloud.intercept = (operation, _size, apply) => (operation === "resize" ? undefined : apply());
  await lab.increase(1);
  await lab.pass(5 * MINUTE);
  expect(resizes(lab)).toHaveLength(10);
});

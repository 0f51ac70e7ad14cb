import { expect, test } from "@jest/globals";
import { StateChangedError } from "../../../src/state/store.js";
import { sleep } from "../../../src/support/clock.js";
import { drained, Lab, MINUTE, refusal, SECOND, startLab } from "./lab/lab.js";

const TWO_GROUPS = { groups: [{}, { id: "other" }] };

function breakListings(lab: Lab, groupId: string) {
  lab.cloud.intercept = (operation, subject, apply) =>
    operation === "list" && subject === groupId ? Promise.reject(new Error("401 Unauthorized")) : apply();
}

test("a failing driver's group keeps its last state, even across a restart, and refuses to grow", async () => {
  const lab = await startLab(TWO_GROUPS);
  const members = await lab.grow(2);
  breakListings(lab, "workers");
  await lab.start();
  await lab.pass(MINUTE);
  expect(lab.view()).toMatchObject({ members, driver: { state: "failing", message: "401 Unauthorized" } });
  await expect(lab.increase(1)).rejects.toMatchObject(refusal("unavailable", /failing: 401 Unauthorized/));
  expect(await lab.grow(1, "other")).toMatchObject([{ phase: "running" }]);
  expect(lab.logged.lines.filter(({ msg }) => msg === "cannot list machines")).toHaveLength(1);
});

test("a group whose size is not known is marked as not loaded, and Refresh fails only while all are", async () => {
  const lab = new Lab(TWO_GROUPS);
  lab.cloud.intercept = () => Promise.reject(new Error("down"));
  await lab.start();
  expect(() => lab.engine.refresh()).toThrow(/no group has loaded yet \(workers: down/);
  await expect(lab.increase(1)).rejects.toMatchObject(refusal("unavailable", /not loaded: down/));
  breakListings(lab, "workers");
  await lab.pass(MINUTE);
  lab.engine.refresh();
  expect(lab.engine.views().map(({ notLoaded }) => notLoaded)).toEqual(["401 Unauthorized", undefined]);
});

test("a group taken out of the configuration answers reads until the next Refresh, and loses nothing", async () => {
  const lab = await startLab(TWO_GROUPS);
  const [member] = await lab.grow(1);
  lab.configure([{ id: "other" }]);
  await lab.pass(MINUTE);
  expect([lab.view().targetSize, lab.groupOf(member.instanceId)]).toEqual([1, "workers"]);
  await expect(lab.delete(drained(member))).rejects.toThrow(/taken out of the configuration/);
  lab.engine.refresh();
  expect([lab.view(), lab.groupOf(member.instanceId)]).toEqual([undefined, undefined]);
  lab.configure(TWO_GROUPS.groups);
  await lab.pass(MINUTE);
  expect([lab.members, lab.cloud.destroyed]).toEqual([[member], []]);
});

test("members of another kind of driver keep their group from loading, and their state is untouched", async () => {
  const lab = await startLab();
  await lab.grow(1);
  const stored = lab.stored.get("workers");
  lab.options.kind = "pool";
  await lab.start();
  await lab.pass(MINUTE);
  expect(lab.engine.unusableStates()).toMatchObject([{ message: expect.stringContaining("from a machines driver") }]);
  expect(lab.stored.get("workers")).toBe(stored);
});

test("a record that someone else has written is read again before anything more is changed", async () => {
  const lab = await startLab();
  await lab.grow(2);
  const theirs = lab.stored.get("workers")!;
  await lab.increase(3);
  lab.stored.set("workers", theirs);
  lab.interceptSave = () => {
    lab.interceptSave = (apply) => apply();
    throw new StateChangedError("changed");
  };
  await expect(lab.increase(1)).rejects.toThrow(/could not be saved/);
  await lab.pass(10 * SECOND);
  expect([lab.view().targetSize, lab.cloud.live().length]).toEqual([2, 2]);
});

test("a change that was saved after the lead was lost is not acknowledged", async () => {
  const lab = await startLab();
  lab.interceptSave = (apply) => ((lab.leads = false), apply());
  await expect(lab.increase(1)).rejects.toMatchObject(refusal("unavailable", /lost the lead/));
  await lab.pass(MINUTE);
  expect(lab.cloud.callsOf("create")).toEqual([]);
});

test("a change is answered before its first call goes out, which needs no pass", async () => {
  const lab = await startLab({ linked: true });
  await lab.increase(1);
  expect(lab.cloud.callsOf("create")).toEqual([]);
  await lab.pass(0);
  expect(lab.cloud.callsOf("create")).toHaveLength(1);
});

test("a driver whose open hangs is opened again, and a backend that comes too late is closed", async () => {
  const lab = new Lab();
  const working = lab.cloud.driver("machines");
  let opens = 0;
  let isClosed = false;
  const late = () => sleep(lab.clock, 10 * MINUTE).then(() => ({ close: () => void (isClosed = true) }));
  const open = (...args: Parameters<typeof working.open>) => (++opens === 1 ? late() : working.open(...args));
  lab.options.driver = { definition: { kind: "machines", open } as typeof working };
  await lab.start();
  await lab.pass(11 * MINUTE);
  expect([opens, isClosed, await lab.grow(1)]).toMatchObject([2, true, [{ phase: "running" }]]);
});

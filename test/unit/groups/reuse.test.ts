import { describe, expect, test } from "@jest/globals";
import { sleep } from "../../../src/support/clock.js";
import { drained, fake, Lab, MINUTE, SECOND, startLab } from "./lab/lab.js";

/** Adds a member whose machine is given an id that the backend has used before. */
async function growWithId(lab: Lab, id: string) {
  await lab.increase(1);
  await lab.pass(10);
  const machine = Object.assign(lab.cloud.machines.at(-1)!, { id });
  await lab.pass(15 * SECOND);
  return machine.name;
}

describe("when a backend reuses an id", () => {
  test("a repeated delete of the old Node does not hit the new machine", async () => {
    const lab = await startLab();
    const old = drained((await lab.grow(1))[0]);
    await lab.delete(old);
    await lab.pass(MINUTE);
    await growWithId(lab, "1");
    expect(lab.members[0].instanceId).toBe(old.providerId);
    await lab.delete(old);
    expect(lab.view().targetSize).toBe(1);
  });

  test("a removed member's Node does not pass for the new machine's", async () => {
    const lab = await startLab({ linked: true, groups: [{ deleteNodes: false }] });
    await lab.delete(drained((await lab.growAndJoin(1))[0]));
    await lab.pass(MINUTE);
    await growWithId(lab, "1");
    expect(lab.members[0]).toMatchObject({ instanceId: "test://1", phase: "running", nodeName: undefined });
  });

  test("a leftover Node of unknown origin gives way to the machine's own", async () => {
    const lab = await startLab({ linked: true });
    lab.cluster.register("leftover", { providerId: "test://9", ready: "Unknown" });
    const name = await growWithId(lab, "9");
    lab.cluster.register(name, { providerId: "test://9" });
    await lab.pass(SECOND);
    expect(lab.members[0]).toMatchObject({ phase: "joined", nodeName: name });
  });

  test("the new machine's Node does not keep a vanished member alive", async () => {
    const lab = await startLab({ linked: true });
    await lab.grow(1);
    lab.cloud.machines = [];
    const name = await growWithId(lab, "1");
    lab.cluster.register(name, { providerId: "test://1" });
    await lab.pass(5 * MINUTE);
    expect(lab.members).toMatchObject([{ name, phase: "joined", instanceId: "test://1", trouble: undefined }]);
  });
});

describe("another Node with a member's name", () => {
  test("is not deleted when it appears after the member's own", async () => {
    const lab = await startLab({ linked: true });
    const [member] = await lab.growAndJoin(1);
    await lab.delete(drained(member));
    await lab.pass(MINUTE);
    expect(lab.cluster.nodes.size).toBe(0);
    lab.cluster.register(member.name, { providerId: "other://1" });
    await lab.pass(MINUTE);
    expect(lab.cluster.nodes.size).toBe(1);
  });

  test("is not deleted when it replaces the member's own during the delete", async () => {
    const lab = await startLab({ linked: true });
    const [member] = await lab.growAndJoin(1);
    await lab.delete(drained(member));
    lab.cluster.register(member.name, { providerId: "other://1" });
    await lab.pass(MINUTE);
    expect([lab.members, lab.cluster.nodes.size]).toEqual([[], 1]);
  });
});

test("a scaling group that reuses names gets no more machines than were asked for", async () => {
  const lab = await startLab({ kind: "scaling-group" });
  const { cloud } = lab;
  cloud.fill = () => {
    while (cloud.machines.length < cloud.desiredSize) cloud.add(`vm-${cloud.machines.length}`);
  };
  await lab.delete(...(await lab.grow(3)).map(drained));
  await lab.pass(MINUTE);
  await lab.increase(1);
  await lab.pass(5 * MINUTE);
  expect([cloud.live(), lab.phases]).toEqual([["vm-0"], ["running"]]);
});

describe("two pools that list the same hosts", () => {
  function sharedPools(minSize: number) {
    const lab = new Lab({ kind: "pool", groups: [{ minSize }, { id: "other", minSize }] });
    lab.cloud.addHosts("a", "b");
    lab.cloud.isShared = true;
    return lab;
  }

  test("do not pick the same one, however slow the store", async () => {
    const lab = sharedPools(1);
    lab.interceptSave = (apply) => sleep(lab.clock, SECOND).then(apply);
    await lab.start();
    await lab.pass(MINUTE);
    expect(lab.engine.views().map(({ members }) => members.map(({ machineName }) => machineName))).toEqual([
      ["a"],
      ["b"],
    ]);
  });

  test("do not switch off each other's on the word of a tombstone", async () => {
    const lab = await sharedPools(0).start();
    await lab.increase(1);
    await lab.pass(SECOND);
    await lab.delete(fake(lab.members[0]));
    await lab.pass(MINUTE);
    await lab.increase(1, "other");
    await lab.pass(5 * MINUTE);
    expect([lab.view("other").members[0].machineName, lab.cloud.live()]).toEqual(["a", ["a"]]);
  });
});

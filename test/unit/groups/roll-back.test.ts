import { describe, expect, test } from "@jest/globals";
import { HOLD_ANNOTATION, OUTDATED_TAINT } from "../../../src/support/node-marks.js";
import { image, KINDS, replacing, startFleet, type Fleet } from "./lab/fleet.js";
import { MINUTE, SECOND } from "./lab/lab.js";

const isHalted = (fleet: Fleet) => () => fleet.view().rollout?.reason === "Halted";
const nodesOf = (fleet: Fleet, name: string) =>
  fleet.cloud.live().filter((machine) => fleet.cloud.get(machine).image === name);

/** The first member is empty, so its successor passes its soak. The second has four pods, under a budget of four. */
async function startWithAnEmptyMember(kind: (typeof KINDS)[number]) {
  const fleet = await startFleet(kind, 2);
  const { pods } = fleet.cluster;
  pods.pods = [];
  pods.workloads.clear();
  for (let count = 0; count < 4; count++) pods.place(fleet.nodeNames[1], "web", { maxUnavailable: 4 });
  await fleet.run(3 * SECOND);
  return fleet;
}

describe.each(KINDS)("with %s, when an earlier member has the bad image too", (kind) => {
  test.each(["crashes", "stays-unready"])("a pod that %s there goes back to the old member", async (bad) => {
    const fleet = await startWithAnEmptyMember(kind);
    const old = fleet.nodeNames[1];
    fleet.set({ ...image(bad), replace: replacing() });
    await fleet.until(isHalted(fleet));
    await fleet.start();
    await fleet.run(2 * MINUTE);
    expect(fleet.cluster.pods.on(old)).toHaveLength(4);
    expect(fleet.cluster.pods.unwell(["web"])).toEqual([]);
    expect(fleet.marks).toEqual([`${nodesOf(fleet, bad).join()} ${OUTDATED_TAINT}`]);
  });

  test("the old image replaces that member, although the pods that it broke have used up their budget", async () => {
    const fleet = await startWithAnEmptyMember(kind);
    const { pods } = fleet.cluster;
    fleet.set({ ...image("crashes"), replace: replacing() });
    await fleet.until(isHalted(fleet));
    await fleet.run(2 * MINUTE);
    for (let count = 0; count < 3; count++) pods.place(nodesOf(fleet, "crashes")[0], "web", { maxUnavailable: 1 });

    fleet.set(image("v1"));
    await fleet.run(SECOND);
    await fleet.start();
    await fleet.until(() => fleet.images.join() === "v1,v1" && fleet.view().rollout === undefined);
    await fleet.run(2 * MINUTE);
    expect([pods.unwell(["web"]), pods.deleted.filter(({ wasReady }) => wasReady), fleet.marks]).toEqual([[], [], []]);
  });
});

test("a roll-back leaves the pods of a held member alone", async () => {
  const fleet = await startWithAnEmptyMember("machines");
  fleet.set({ ...image("crashes"), replace: replacing() });
  await fleet.until(() => fleet.cluster.pods.unwell(["web"]).filter(({ error }) => error).length === 4);
  const [held] = nodesOf(fleet, "crashes");
  const { annotations } = fleet.cluster.nodes.get(held)!;
  fleet.cluster.change(held, { annotations: { ...annotations, [HOLD_ANNOTATION]: "debugging" } });
  const before = fleet.cluster.pods.on(held).map(({ uid }) => uid);
  await fleet.until(isHalted(fleet));
  await fleet.run(2 * MINUTE);
  expect(before).toHaveLength(2);
  expect(fleet.cluster.pods.on(held).map(({ uid }) => uid)).toEqual(expect.arrayContaining(before));
});

test("a budget still blocks a member whose image has broken nothing", async () => {
  const fleet = await startFleet("machines", 1);
  const { pods } = fleet.cluster;
  pods.place(fleet.nodeNames[0], "web");
  pods.fateOn = () => "crashes";
  fleet.set({ ...image("v2"), replace: replacing() });
  await fleet.run(2 * MINUTE);
  expect([fleet.view().rollout?.reason, pods.deleted]).toEqual(["Blocked", []]);
});

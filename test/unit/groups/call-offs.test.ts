import { describe, expect, test } from "@jest/globals";
import { DriverError } from "../../../src/drivers/driver-error.js";
import {
  HOLD_ANNOTATION as HOLD,
  REMOVE_ANNOTATION as REMOVE,
  REPLACE_ANNOTATION as REPLACE,
} from "../../../src/support/node-marks.js";
import { image, KINDS, repairing, replacing, startFleet, type Fleet } from "./lab/fleet.js";
import { drained, MINUTE, SECOND } from "./lab/lab.js";

const callOffs = { "a cancel": { [REPLACE]: null }, "a hold": { [HOLD]: "" } };
const busy = () => Promise.reject(new DriverError("unavailable", "busy"));

/** A group of one, whose replacement has just begun to soak. */
async function soaking(kind: (typeof KINDS)[number] = "machines") {
  const fleet = await startFleet(kind, 1, { replace: replacing({ outdated: false, soakMs: 2 * MINUTE }) });
  const [old] = fleet.nodeNames;
  fleet.cluster.annotate(old, { [REPLACE]: "" });
  await fleet.until(() => fleet.members[0].retiring?.step === "Soaking");
  return { fleet, old, successor: fleet.nodeNames[1] };
}

/** Runs `instead` for each delete, and returns once there has been one. */
async function untilDelete(fleet: Fleet, instead: () => unknown) {
  fleet.cloud.intercept = (operation, _name, apply) => (operation === "delete" ? instead() : apply());
  await fleet.until(() => fleet.cloud.callsOf("delete").length > 0);
}

const letDeletesWork = ({ cloud }: Fleet) => void (cloud.intercept = (_operation, _name, apply) => apply());

describe.each(Object.keys(callOffs))("after %s", (callOff) => {
  test.each(KINDS)("a %s successor stays for as long as the old Node is not Ready", async (kind) => {
    const { fleet, old, successor } = await soaking(kind);
    fleet.hang(old);
    await fleet.run(5 * SECOND);
    fleet.cluster.annotate(old, callOffs[callOff]);
    await fleet.run(10 * MINUTE);
    await fleet.start();
    await fleet.run(10 * MINUTE);
    expect([fleet.cloud.live(), fleet.cluster.pods.on(successor).length]).toEqual([[old, successor], 1]);
    expect(fleet.view().rollout).toMatchObject({ reason: "Blocked", message: expect.stringContaining(old) });

    fleet.hung.clear();
    await fleet.run(2 * MINUTE);
    expect([fleet.cloud.live(), fleet.cluster.pods.on(old).length]).toEqual([[old], 1]);
  });

  test("the successor stays for good if a slow delete takes the old machine after all", async () => {
    const { fleet, old, successor } = await soaking();
    await untilDelete(fleet, () => {
      fleet.cloud.get(old).listed = { state: "unknown" };
      fleet.hang(old);
    });
    fleet.cluster.annotate(old, callOffs[callOff]);
    await fleet.run(2 * MINUTE);
    letDeletesWork(fleet);
    fleet.cloud.machines = [fleet.cloud.get(successor)];
    await fleet.run(15 * MINUTE);
    expect([fleet.cloud.live(), fleet.nodeNames, fleet.marks]).toEqual([[successor], [successor], []]);
    expect(fleet.view().rollout).toBeUndefined();
  });

  test.each([0, 30])("%d s after a delete has stopped the machine, it and its successor are kept", async (after) => {
    const { fleet, old, successor } = await soaking();
    await untilDelete(fleet, () => ((fleet.cloud.get(old).startedAt = undefined), busy()));
    await fleet.run(after * SECOND);
    fleet.cluster.annotate(old, callOffs[callOff]);
    letDeletesWork(fleet);
    await fleet.run(15 * MINUTE);
    expect([fleet.cloud.destroyed, fleet.cluster.pods.on(successor).length]).toEqual([[], 1]);
  });
});

describe("a successor that stands in for a dead member", () => {
  async function standingIn() {
    const { fleet, old, successor } = await soaking();
    fleet.hang(old, Infinity);
    await fleet.run(5 * SECOND);
    fleet.cluster.annotate(old, { [REPLACE]: null });
    await fleet.run(MINUTE);
    return { fleet, old, successor };
  }

  const askers = [
    ["a new request", (fleet: Fleet, old: string) => fleet.cluster.annotate(old, { [REPLACE]: "" })],
    ["a repair", (fleet: Fleet) => fleet.set({ repair: repairing({ restart: false }) })],
  ] as const;

  test.each(askers)("is taken over by %s, with no further machine", async (_how, ask) => {
    const { fleet, old, successor } = await standingIn();
    ask(fleet, old);
    await fleet.run(15 * MINUTE);
    expect([fleet.cloud.live(), fleet.cloud.callsOf("create").length, fleet.marks]).toEqual([[successor], 2, []]);
  });

  test.each(askers)("is taken over by %s even if it is outdated", async (_how, ask) => {
    const { fleet, old, successor } = await standingIn();
    fleet.set(image("v2"));
    ask(fleet, old);
    await fleet.run(15 * MINUTE);
    expect([fleet.cloud.live(), fleet.marks, fleet.mostMachines]).toEqual([[successor], [], 2]);
  });

  test.each([
    { next: "v2", left: "v2", reason: undefined },
    { next: "crashes", left: "v1", reason: "Halted" },
  ])("is replaced with a soak like any member in a rollout of $next", async ({ next, left, reason }) => {
    const { fleet } = await standingIn();
    fleet.set({ ...image(next), replace: replacing() });
    await fleet.run(15 * MINUTE);
    expect([fleet.images, fleet.view().rollout?.reason, fleet.mostMachines]).toEqual([[left], reason, 2]);
  });

  test("stays, with no further machine, if an operator removes the dead member", async () => {
    const { fleet, old, successor } = await standingIn();
    fleet.set({ maxSize: 3 });
    fleet.cluster.annotate(old, { [REMOVE]: "" });
    await fleet.run(15 * MINUTE);
    expect([fleet.cloud.live(), fleet.cloud.callsOf("create").length, fleet.marks]).toEqual([[successor], 2, []]);
  });

  test("goes if it is itself unready for provisionTimeout, and no sooner", async () => {
    const fleet = await startFleet("machines", 4, { replace: replacing({ outdated: false, soakMs: MINUTE }) });
    const [old] = fleet.nodeNames;
    fleet.cluster.annotate(old, { [REPLACE]: "" });
    await fleet.until(() => fleet.members[0].retiring?.step === "Soaking");
    const successor = fleet.nodeNames.at(-1)!;
    fleet.hang(old);
    await fleet.run(5 * SECOND);
    fleet.cluster.annotate(old, { [REPLACE]: null });
    await fleet.run(MINUTE);
    fleet.hang(successor);
    await fleet.run(110 * SECOND);
    expect(fleet.cloud.destroyed).toEqual([]);
    await fleet.run(MINUTE);
    expect(fleet.cloud.destroyed).toMatchObject([{ name: successor }]);
  });

  test("is not taken over by the replacement of a member that works, which says that it waits for room", async () => {
    const replace = replacing({ outdated: false });
    const fleet = await startFleet("machines", 3, { replace });
    const [old, other] = fleet.nodeNames;
    fleet.cluster.annotate(old, { [REPLACE]: "" });
    await fleet.until(() => fleet.members[0].retiring?.step === "Soaking");
    fleet.hang(old);
    await fleet.run(2 * SECOND);
    fleet.cluster.annotate(old, { [HOLD]: "" });
    await fleet.run(10 * SECOND);
    fleet.cluster.annotate(other, { [REPLACE]: "" });
    await fleet.run(MINUTE);
    expect(fleet.members[1].retiring).toMatchObject({ step: "Waiting", message: expect.stringContaining("stands in") });
    fleet.set({ replace: { ...replace, maxSurge: { count: 2 } } });
    await fleet.until(() => !fleet.cloud.live().includes(other));
    expect(fleet.members.filter(({ nodeReady }) => nodeReady)).toHaveLength(3);
  });

  test("goes if an operator removes it", async () => {
    const { fleet, old, successor } = await standingIn();
    fleet.cluster.annotate(successor, { [REMOVE]: "" });
    await fleet.run(3 * MINUTE);
    expect(fleet.cloud.live()).toEqual([old]);
  });
});

describe.each([
  ["is not Ready", (fleet: Fleet, name: string) => fleet.hang(name, Infinity)],
  ["is listed as stopped", (fleet: Fleet, name: string) => (fleet.cloud.get(name).listed = { state: "stopped" })],
  ["is not listed", (fleet: Fleet, name: string) => (fleet.cloud.get(name).hidden = true)],
])("once the other machine %s", (_how, harm) => {
  const survives = async (fleet: Fleet, name: string) => {
    await fleet.run(40 * SECOND);
    letDeletesWork(fleet);
    await fleet.run(2 * MINUTE);
    return fleet.cloud.live().includes(name);
  };

  test("a soak does not end", async () => {
    const { fleet, old, successor } = await soaking();
    harm(fleet, successor);
    expect(await survives(fleet, old)).toBe(true);
  });

  test("a delete that has failed is not tried again", async () => {
    const { fleet, old, successor } = await soaking();
    await untilDelete(fleet, busy);
    harm(fleet, successor);
    expect(await survives(fleet, old)).toBe(true);
  });

  test.each(["Draining", "Deleting"])("a roll-back that is %s stops, and its Node returns to service", async (step) => {
    const { fleet, old, successor } = await soaking();
    fleet.cloud.intercept = (operation, _name, apply) => (operation === "delete" ? busy() : apply());
    fleet.cluster.annotate(old, { [REPLACE]: null });
    await fleet.until(() => fleet.members[1].retiring?.step === step);
    harm(fleet, old);
    expect(await survives(fleet, successor)).toBe(true);
    expect(fleet.cluster.nodes.get(successor)!.unschedulable).toBe(false);
  });
});

test("a hold keeps a machine that the autoscaler's delete has only stopped", async () => {
  const fleet = await startFleet("machines", 2);
  fleet.set({ minSize: 0 });
  const [name] = fleet.nodeNames;
  const deleting = untilDelete(fleet, () => ((fleet.cloud.get(name).startedAt = undefined), busy()));
  await Promise.all([fleet.delete(drained(fleet.members[0])), deleting]);
  await fleet.run(30 * SECOND);
  fleet.cluster.annotate(name, { [HOLD]: "" });
  letDeletesWork(fleet);
  await fleet.run(15 * MINUTE);
  expect(fleet.cloud.destroyed).toEqual([]);
});

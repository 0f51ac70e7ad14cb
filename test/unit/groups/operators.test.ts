import { describe, expect, test } from "@jest/globals";
import { DriverError } from "../../../src/drivers/driver-error.js";
import {
  HOLD_ANNOTATION as HOLD,
  PROGRESS_ANNOTATION,
  REMOVE_ANNOTATION as REMOVE,
  REPLACE_ANNOTATION as REPLACE,
  REQUESTED_FOR_ANNOTATION,
} from "../../../src/support/node-marks.js";
import { Fleet, image, KINDS, repairing, replacing, startFleet } from "./lab/fleet.js";
import { drained, MINUTE, SECOND } from "./lab/lab.js";

const onRequest = { replace: replacing({ outdated: false }) };
const progressOf = (fleet: Fleet, name: string) => fleet.cluster.nodes.get(name)?.annotations[PROGRESS_ANNOTATION];

describe.each(KINDS)("with a %s driver", (kind) => {
  test.each([REPLACE, REMOVE])(
    "%s drains the Node and takes its machine away, and the group keeps its minimum",
    async (annotation) => {
      const fleet = await startFleet(kind, 2, onRequest);
      const { name, nodeName } = fleet.members[0];
      fleet.cluster.annotate(nodeName!, { [annotation]: "a bad disk" });
      await fleet.run(3 * MINUTE);
      expect(fleet.events.filter(({ type }) => type === "MemberRemoved")).toMatchObject([
        { member: name, reason: "Requested" },
      ]);
      expect([fleet.cloud.live().length, fleet.cluster.pods.evicted.length, fleet.marks]).toEqual([2, 1, []]);
    },
  );

  test.each(["Surging", "Soaking"])("taking the annotation away while %s calls the request off", async (step) => {
    const fleet = await startFleet(kind, 2, onRequest);
    const names = fleet.nodeNames;
    fleet.cluster.annotate(names[0], { [REPLACE]: "" });
    await fleet.until(() => progressOf(fleet, names[0])?.startsWith(step));
    fleet.cluster.annotate(names[0], { [REPLACE]: null });
    await fleet.run(3 * MINUTE);
    expect([fleet.cloud.live(), fleet.nodeNames, fleet.marks]).toEqual([names, names, []]);
  });
});

test.each([
  ["was refused", () => Promise.reject(new DriverError("unavailable", "busy")), 10 * SECOND],
  ["had an unknown outcome", () => Promise.reject(new Error("502")), 70 * SECOND],
  ["was cut off by a crash", () => new Promise(() => {}), 130 * SECOND],
])("a request that is withdrawn after a delete that %s, and did nothing, is called off", async (how, end, withinMs) => {
  const fleet = await startFleet("machines", 2, onRequest);
  const [name] = fleet.nodeNames;
  fleet.cloud.intercept = (operation, _name, apply) => (operation === "delete" ? end() : apply());
  fleet.set({ minSize: 0 });
  fleet.cluster.annotate(name, { [REMOVE]: "" });
  await fleet.until(() => fleet.cloud.callsOf("delete").length > 0);
  fleet.cluster.annotate(name, { [REMOVE]: null });
  fleet.cloud.intercept = (_operation, _name, apply) => apply();
  if (how.includes("crash")) await fleet.start();
  await fleet.run(withinMs);
  expect([fleet.cloud.destroyed, fleet.view().targetSize, fleet.marks]).toEqual([[], 2, []]);
});

test("a Node that stays says that the request is done", async () => {
  const fleet = await startFleet("pool", 2, onRequest);
  fleet.set({ minSize: 0 });
  fleet.cluster.annotate("host-0", { [REMOVE]: "" });
  await fleet.until(() => progressOf(fleet, "host-0") === "Done");
  expect([fleet.cloud.live(), fleet.cluster.nodes.get("host-0")!.annotations[REMOVE]]).toEqual([["host-1"], undefined]);
});

test.each(["LocalVolume", "SelectsNode"] as const)(
  "a Node with a %s pod is replaced if it is asked for by name, and not with its whole group",
  async (obstacle) => {
    const fleet = await startFleet("machines", 2, onRequest);
    const [name] = fleet.nodeNames;
    fleet.cluster.pods.place(name, "db", { obstacle, nodeNames: [name] });
    fleet.cluster.annotate(name, { [REPLACE]: "", [REQUESTED_FOR_ANNOTATION]: "group" });
    await fleet.run(3 * MINUTE);
    expect(progressOf(fleet, name)).toBe(`Waiting: db: ${obstacle}`);
    fleet.cluster.annotate(name, { [REQUESTED_FOR_ANNOTATION]: null });
    await fleet.until(() => !fleet.cloud.live().includes(name), 2 * MINUTE);
  },
);

test("a halt answers the request, and asking again lifts it", async () => {
  const fleet = await startFleet("machines", 2, onRequest);
  const [name] = fleet.nodeNames;
  fleet.set(image("crashes"));
  fleet.cluster.annotate(name, { [REPLACE]: "" });
  await fleet.run(10 * MINUTE);
  expect([progressOf(fleet, name), fleet.cloud.callsOf("create").length]).toEqual([
    expect.stringMatching(/^Halted: web fails/),
    3,
  ]);
  fleet.cluster.pods.fateOn = () => undefined;
  fleet.cluster.annotate(name, { [REPLACE]: "" });
  await fleet.until(() => !fleet.cloud.live().includes(name), 2 * MINUTE);
});

test("a halt ends with the group's last member", async () => {
  const fleet = await startFleet("machines", 1);
  fleet.set({ ...image("crashes"), replace: replacing(), minSize: 0 });
  await fleet.run(5 * MINUTE);
  expect(fleet.view().rollout?.reason).toBe("Halted");
  await fleet.delete(drained(fleet.members[0]));
  await fleet.run(MINUTE);
  expect(fleet.view().rollout).toBeUndefined();
});

describe("a hold", () => {
  test("stops replacement, repair and scale-down, and its release takes away only our own annotation", async () => {
    const fleet = await startFleet("machines", 2, { repair: repairing() });
    const [ours, theirs] = fleet.nodeNames;
    fleet.cluster.change(theirs, { scaleDownDisabled: true });
    for (const name of [ours, theirs]) fleet.cluster.annotate(name, { [HOLD]: "debugging" });
    fleet.set({ ...image("v2"), replace: replacing(), minSize: 0 });
    fleet.hang(ours);
    await fleet.run(10 * MINUTE);
    await expect(fleet.delete(drained(fleet.members[1]))).rejects.toThrow(/is held/);
    expect([fleet.cloud.live(), fleet.cloud.callsOf("restart"), fleet.members[0].held]).toEqual([
      [ours, theirs],
      [],
      true,
    ]);
    expect(fleet.cluster.nodes.get(ours)!.scaleDownDisabled).toBe(true);

    fleet.set({ ...image("v1"), repair: undefined });
    for (const name of [ours, theirs]) fleet.cluster.annotate(name, { [HOLD]: null });
    await fleet.run(5 * SECOND);
    expect(fleet.marks).toEqual([`${theirs} scale-down-disabled`]);
  });

  test("keeps a pool's host off, even for a pod that needs it", async () => {
    const fleet = new Fleet("pool", 0, { maxSize: 3 }, 3);
    fleet.cluster.register("host-0", { ready: "Unknown", annotations: { [HOLD]: "" } });
    await fleet.start();
    await expect(fleet.engine.wakeHost("workers", "host-0", {})).rejects.toThrow(/held/);
    await fleet.engine.wakeHost("workers", "host-2", {});
    await fleet.run(MINUTE);
    expect([fleet.cloud.live(), fleet.view().maxSize]).toEqual([["host-2"], 2]);
    expect(fleet.view().idleHosts.map(({ obstacle }) => obstacle)).toEqual(["held", undefined]);
  });
});

test("an operator's cordon outlasts a replacement that is called off", async () => {
  const fleet = await startFleet("machines", 2, onRequest);
  const [name] = fleet.nodeNames;
  fleet.cluster.change(name, { unschedulable: true });
  fleet.cluster.annotate(name, { [REPLACE]: "" });
  await fleet.until(() => progressOf(fleet, name)?.startsWith("Soaking"));
  fleet.cluster.annotate(name, { [REPLACE]: null });
  await fleet.run(MINUTE);
  expect(fleet.marks).toEqual([`${name} cordon`]);
});

test("a schedule raises the minimum for its span, and only the configured minimum refuses a delete", async () => {
  const fleet = await startFleet("machines", 1, { maxSize: 5 });
  const spanOf = (from: number, to: number, minSize: number) => {
    const [start, end] = [from, to].map((minutes) => fleet.clock.now() + minutes * MINUTE);
    return {
      minSize,
      includes: (time) => time >= start && time < end,
      nextChange: (time) => [start, end].find((each) => each > time),
    };
  };
  fleet.set({ schedules: [spanOf(1, 10, 3), spanOf(0.5, 10, 2)] });
  await fleet.run(61 * SECOND);
  expect(fleet.view()).toMatchObject({ minSize: 3, targetSize: 3 });
  expect(fleet.events.findLast(({ type }) => type === "Scaled")).toMatchObject({
    reason: "Schedule",
    size: { from: 2, to: 3 },
  });
  await fleet.run(MINUTE);
  await fleet.delete(drained(fleet.members[2]));
  await fleet.run(9 * MINUTE);
  expect(fleet.view()).toMatchObject({ minSize: 1, targetSize: 3 });
});

test("a group above a lowered maximum says so, and shrinks by nothing but requests", async () => {
  const fleet = await startFleet("machines", 3, onRequest);
  fleet.set({ minSize: 0, maxSize: 2 });
  await fleet.run(MINUTE);
  expect(fleet.view()).toMatchObject({ targetSize: 3, growthObstacle: { reason: "AboveMaxSize" } });
  fleet.cluster.annotate(fleet.nodeNames[0], { [REMOVE]: "" });
  await fleet.run(MINUTE);
  expect(fleet.view()).toMatchObject({ targetSize: 2, growthObstacle: { reason: "AtMaxSize" } });
});

test("of two requests with room for one, the second waits its turn and is not said to be blocked", async () => {
  const fleet = await startFleet("pool", 2, onRequest, 3);
  const names = fleet.nodeNames;
  const said = new Set<string | undefined>();
  fleet.cluster.onWrite = ({ annotations }) => void said.add(annotations[PROGRESS_ANNOTATION]);
  for (const name of names) fleet.cluster.annotate(name, { [REPLACE]: "" });
  await fleet.until(() => names.some((name) => progressOf(fleet, name) === "Done"));
  expect([...said].filter((text) => text?.startsWith("Waiting"))).toEqual(["Waiting"]);
});

describe.each(KINDS)("a %s delete that lands after it was called off", (kind) => {
  const endings = {
    "said yes": () => Promise.resolve(),
    "failed with an unknown outcome": () => Promise.reject(new Error("502")),
    "was cut off by a crash": () => new Promise(() => {}),
  };
  const callOffs = { "a cancel": { [REPLACE]: null }, "a hold": { [HOLD]: "" } };

  test.each(Object.keys(endings).flatMap((ending) => Object.keys(callOffs).map((callOff) => [ending, callOff])))(
    "finds its Node empty and its successor kept, if the call %s and %s followed",
    async (ending, callOff) => {
      const fleet = await startFleet(kind, 2, onRequest);
      const [old] = fleet.nodeNames;
      const { intercept } = fleet.cloud;
      let land;
      fleet.cloud.intercept = (operation, name, apply, group) =>
        ["list", "create", "powerOn", "resize"].includes(operation)
          ? intercept(operation, name, apply, group)
          : ((land ??= apply), endings[ending]());
      fleet.cluster.annotate(old, { [REPLACE]: "" });
      await fleet.until(() => land);
      const others = fleet.nodeNames.filter((name) => name !== old);
      fleet.cluster.annotate(old, callOffs[callOff]);
      if (ending.includes("crash")) await fleet.start();
      await fleet.run(45 * SECOND);
      expect([fleet.cluster.nodes.get(old)!.unschedulable, fleet.cluster.pods.on(old)]).toEqual([true, []]);
      expect(progressOf(fleet, old)).toBe("Deleting");

      fleet.cloud.intercept = intercept;
      await land();
      await fleet.until(() => !fleet.cluster.nodes.has(old) || progressOf(fleet, old) === "Done", 5 * MINUTE);
      await fleet.run(5 * MINUTE);
      expect([fleet.cloud.live(), fleet.nodeNames, fleet.view().stalled]).toEqual([others, others, undefined]);
    },
  );
});

test("a request's Node says Deleting before the delete goes out", async () => {
  const fleet = await startFleet("machines", 2, onRequest);
  const [name] = fleet.nodeNames;
  const shown = [];
  fleet.cloud.intercept = (operation, _name, apply) => (
    operation === "delete" && shown.push(progressOf(fleet, name)),
    apply()
  );
  fleet.cluster.annotate(name, { [REPLACE]: "" });
  await fleet.until(() => shown.length > 0);
  expect(shown).toEqual(["Deleting"]);
});

import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { parse } from "yaml";
import type { GroupView } from "../../../src/groups/types.js";
import { renderGroupGauges } from "../../../src/status/metrics/group-gauges.js";
import { groupMemberStatus, nodeGroupStatus } from "../../../src/status/resources/resource-status.js";
import { packagePath } from "../../../src/support/package-path.js";
import { FakeClock } from "../../support/fake-clock.js";
import { groupConfig } from "../../support/group-config.js";
import { groupView, serveViews } from "../../support/rpc-server.js";
import { member, statusWorld } from "../../support/status-world.js";

const lastFailure = { code: "out-of-capacity", message: "no room" } as const;
const obstacle = (reason: string) => ({ reason, message: "why" });

function worldOf(view: Partial<GroupView> = {}, members = [member("a")]) {
  const world = statusWorld(new FakeClock());
  world.groups.set("workers", members, view);
  return world;
}

test.each<[string, string, Partial<GroupView>, string]>([
  ["CanGrow", "OutOfCapacity", { lastFailure }, "the last new member failed: no room"],
  ["CanGrow", "AtMaxSize", { growthObstacle: obstacle("AtMaxSize") }, "why"],
  [
    "CanGrow",
    "OutOfCapacity",
    { lastFailure, growthObstacle: obstacle("AtMaxSize") },
    "the last new member failed: no room; why",
  ],
  [
    "CanGrow",
    "Paused",
    { lastFailure, growthObstacle: obstacle("Paused") },
    "why; the last new member failed: no room",
  ],
  ["UpToDate", "Halted", { rollout: obstacle("Halted") }, "why"],
  ["Operational", "SaveFailing", { stalled: obstacle("SaveFailing") }, "why"],
  ["Operational", "SaveFailing", { stalled: obstacle("SaveFailing"), notLoaded: "no state" }, "why"],
])("%s is False with the reason %s", (type, reason, view, message) => {
  expect(worldOf(view).condition(type)).toMatchObject({ status: "False", reason, message });
});

test("the debug line keeps a failure whose member is gone, and tells of a stall, a halt and marks", () => {
  const retiring = { reason: "Requested", step: "Draining" } as const;
  const view = { lastFailure, stalled: obstacle("Outage"), rollout: obstacle("Halted"), heldMinimum: 2 };
  const { model } = worldOf(view, [member("a", { held: true }), member("b", { cordoned: true, retiring })]);
  expect(model.debugLines("workers").full.split(" | ").slice(2)).toEqual([
    "error stalled (Outage: why)",
    "error cannot grow (out-of-capacity: no room)",
    "error rollout halted (why)",
    "info 1 member retiring (b: Requested, Draining)",
    "info 1 member held",
    "info 1 member cordoned",
    "info a schedule raises its minimum to 2",
  ]);
});

test.each<[string, Partial<GroupView>, object]>([
  [
    "a pause",
    { config: groupConfig({ paused: true }), minSize: 1, maxSize: 1 },
    { minSize: 0, maxSize: 10, maxSizeLimitedBy: undefined },
  ],
  [
    "a lack of addresses",
    { config: groupConfig({ addresses: { size: 4 } as never }), maxSize: 4 },
    { maxSize: 4, maxSizeLimitedBy: "Addresses" },
  ],
  [
    "an unmatched machine",
    { maxSize: 9, unmatched: [{ name: "x", state: "running", reason: "" }] },
    { maxSizeLimitedBy: "UnmatchedMachines" },
  ],
  ["a replacement that drains first", { maxSize: 9 }, { maxSizeLimitedBy: undefined }],
  ["a lowered maximum", { growthObstacle: obstacle("AboveMaxSize") }, { aboveMaxSize: true }],
  ["a schedule", { minSize: 3, heldMinimum: 3 }, { minSize: 3, scheduledMinSize: 3, aboveMaxSize: false }],
])("status shows the bounds under %s", (_, view, bounds) => {
  expect(worldOf(view).model.group("workers")).toMatchObject(bounds);
});

test("the autoscaler is told the view's bounds, not the configured ones", async () => {
  const { client } = await serveViews([groupView({ minSize: 1, maxSize: 5 }, { minSize: 6, maxSize: 6 })]);
  expect(await client.nodeGroups()).toMatchObject([{ minSize: 6, maxSize: 6 }]);
});

test("the counters of members start at 0, and count a failure that no scrape saw", () => {
  const { groups, model } = worldOf();
  const counts = () =>
    renderGroupGauges(model)
      .match(/^kubellows_members_\w+_total.*/gm)
      ?.map((line) => line.split(" ")[1]);
  expect(counts()).toEqual(["0", "0", "0"]);
  for (const type of ["MemberAdded", "MemberAdded", "MemberFailed", "MemberRemoved", "MemberJoined"] as const)
    groups.announce("workers", type);
  expect(counts()).toEqual(["2", "1", "1"]);
});

test("a held member that is down does not count as unready", () => {
  const { model } = worldOf({}, [member("a", { nodeReady: false }), member("b", { nodeReady: false, held: true })]);
  expect(renderGroupGauges(model)).toContain('kubellows_group_unready_members{group="workers"} 1\n');
});

test("the resources carry the new fields, and nothing that the API server would drop", () => {
  const retiring = { reason: "Expired", step: "Surging", message: undefined } as const;
  const idleHosts = [
    { name: "h1", state: "stopped", obstacle: "it is disabled" },
    { name: "h2", state: "stopped" },
  ] as const;
  const { model } = worldOf(
    { idleHosts, kind: "pool", maxSize: 2, heldMinimum: 1, growthObstacle: obstacle("AboveMaxSize") },
    [member("a", { held: true, cordoned: true, retiring, address: "10.0.0.7" })],
  );
  const group = model.group("workers")!;
  const stored = [
    nodeGroupStatus(group, { conditions: [] } as never, undefined),
    groupMemberStatus("workers", group.members[0], model.watches(), undefined, 0),
  ];
  expect(stored).toMatchObject([
    { idleHosts: 2, unusableHosts: [{ name: "h1", obstacle: "it is disabled" }] },
    { held: true, address: "10.0.0.7", retiring: { reason: "Expired", step: "Surging" } },
  ]);
  expect(stored).toStrictEqual(JSON.parse(JSON.stringify(stored)));
  for (const [index, kind] of ["nodegroups", "groupmembers"].entries()) {
    const definition = parse(readFileSync(packagePath(`charts/kubellows/crds/${kind}.yaml`), "utf8"));
    const { properties } = definition.spec.versions[0].schema.openAPIV3Schema.properties.status;
    expect(Object.keys(stored[index]).filter((key) => !(key in properties))).toEqual([]);
  }
});

import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "@jest/globals";
import { DailyTotals } from "../../../../src/status/cost/daily-totals.js";
import { NO_TOTALS } from "../../../../src/status/cost/sheet.js";
import { renderCostMetrics } from "../../../../src/status/metrics/cost-metrics.js";
import { FakeClock } from "../../../support/fake-clock.js";
import { groupConfig } from "../../../support/group-config.js";
import { historyWorld, MemoryHistoryStore } from "../../../support/history-world.js";
import { comingMember, failedMember, member } from "../../../support/status-world.js";

const HOUR = 3_600_000;
const GI = 2 ** 30;
const config = groupConfig({ pricePerHour: 2 });
const about = (amount: number) => expect.closeTo(amount, 2);

async function start(clock = new FakeClock(), store = new MemoryHistoryStore()) {
  const world = historyWorld(clock, store);
  await clock.advance(0);
  const run = (...names: string[]) =>
    world.groups.set(
      "workers",
      names.map((name) => member(name)),
      { config },
    );
  return { ...world, store, run, report: (query = {}) => world.costs.report(query) };
}

test("a member costs while it has a machine that is not off, and a pool's stopped hosts are counted apart", async () => {
  const { groups, clock, report } = await start();
  const none = { machineName: undefined, machineState: undefined };
  const costing = [member("a"), comingMember("b"), failedMember("c"), member("d", { phase: "deleting" })];
  const free = [
    comingMember("e", { phase: "requested", ...none }),
    { ...failedMember("f"), ...none },
    member("g", { phase: "deleting", machineState: "stopped" }),
  ];
  const idleHosts = [
    { name: "h", state: "stopped" },
    { name: "i", state: "unknown" },
  ] as const;
  groups.set("workers", [...costing, ...free], { config, idleHosts });
  groups.set("unpriced", [member("u")]);
  await clock.advance(3 * HOUR);
  expect((await report()).groups).toMatchObject([
    { id: "workers", nodeHours: about(12), cost: about(24), hostHoursOff: about(3) },
    { id: "unpriced", cost: about(3 * (4 * 0.03 + 16 * 0.004)) },
  ]);
});

test("namespaces share the cost by their requests, and the rest is idle or, while pods are unseen, unattributed", async () => {
  const { run, workloads, clock, report } = await start();
  const byNamespace = new Map([
    ["shop", { cpu: 3, memory: 12 * GI, gpu: 0 }],
    ["constructor", { cpu: 1, memory: 4 * GI, gpu: 0 }],
  ]);
  Object.assign(workloads, { requestsByNamespace: () => byNamespace });
  run("a", "b");
  workloads.set("workers", { requested: { cpu: 4, memory: 16 * GI, gpu: 0 } });
  await clock.advance(4 * HOUR);
  workloads.setHealth({ state: "stale", message: "" });
  await clock.advance(HOUR);
  expect(await report()).toMatchObject({
    total: { cost: about(20), idleCost: about(8), unattributedCost: about(4), idleShare: about(0.5) },
    namespaces: [
      { name: "shop", cost: about(6), share: about(0.3) },
      { name: "constructor", cost: about(2), nodeHours: about(1) },
    ],
  });
});

test("a crash soon after the pods became known leaves their cost with their namespace", async () => {
  const first = await start();
  const usage = { cpu: 4, memory: 16 * GI, gpu: 0 };
  Object.assign(first.workloads, { requestsByNamespace: () => new Map([["shop", usage]]) });
  first.workloads.setHealth({ state: "unsynced", message: "" });
  first.run("a");
  await first.clock.advance(0.05 * HOUR);
  first.workloads.setHealth({ state: "fresh" });
  first.workloads.set("workers", { requested: usage });
  await first.clock.advance(0.1 * HOUR);
  const second = await start(new FakeClock(first.clock.now()), first.store);
  expect(await second.report()).toMatchObject({
    total: { unattributedCost: about(0.1) },
    namespaces: [{ name: "shop", cost: about(0.2) }],
  });
});

test("time is split at midnight in UTC, a removed group stays in the report, and a period picks whole days", async () => {
  const { run, groups, clock, report } = await start(new FakeClock(Date.UTC(2030, 0, 1, 22)));
  run("a");
  await clock.advance(29 * HOUR);
  groups.remove("workers");
  await clock.advance(HOUR);
  expect((await report()).days.map(({ nodeHours }) => nodeHours)).toEqual([about(2), about(24), about(3)]);
  expect(await report({ since: "2030-01-02", until: "2030-01-03" })).toMatchObject({
    groups: [{ id: "workers", cost: about(48) }],
    measuredHours: about(24),
  });
  expect((await report({ since: "1h" })).days).toMatchObject([{ date: "2030-01-03" }]);
});

test("the counters follow the price and the size, and ignore a step of the wall clock", async () => {
  const world = await start();
  const { run, groups, clock } = world;
  const metric = (name: string) =>
    Number(new RegExp(`^kubellows_${name}\\S* (.*)`, "m").exec(renderCostMetrics(world))?.[1]);
  run("a");
  await clock.advance(HOUR);
  clock.wallStepMs = 48 * HOUR;
  groups.set("workers", [member("a"), member("b")], { config: { ...config, pricePerHour: 5 } });
  await clock.advance(HOUR);
  expect([metric("group_cost_total"), metric("group_hourly_cost")]).toEqual([about(12), 10]);
  expect(metric("group_member_seconds_total")).toBeCloseTo(3 * 3600, -1);
  expect((await world.report()).total.cost).toEqual(about(12));
});

test.each([
  { downHours: 0.25, estimatedHours: 0.45, missingHours: 0 },
  { downHours: 30, estimatedHours: 1, missingHours: 29.2 },
])("after a crash and $downHours hours down, $estimatedHours are estimated", async ({ downHours, ...gap }) => {
  const first = await start();
  first.run("a");
  await first.clock.advance(2 * HOUR);
  first.run("a", "b", "c");
  await first.clock.advance(0.2 * HOUR);
  const second = await start(new FakeClock(first.clock.now() + downHours * HOUR), first.store);
  second.run("a");
  await second.clock.advance(HOUR);
  expect(await second.report()).toMatchObject({
    measuredHours: about(3),
    estimatedHours: about(gap.estimatedHours),
    missingHours: about(gap.missingHours),
    total: { nodeHours: about(2 + 3 * gap.estimatedHours + 1) },
  });
});

test("format 1 opens whole, and a group that cannot load counts at its last known size", async () => {
  const store = new MemoryHistoryStore();
  store.documents.set("costs", readFileSync("test/fixtures/state/v1-costs.json", "utf8"));
  const { groups, clock, report } = await start(new FakeClock(), store);
  expect(await report({ until: "2030-01-01" })).toMatchObject({
    total: { nodeHours: 21, cost: 42, idleCost: 17, unattributedCost: 4, hostHoursOff: 31.5 },
    namespaces: [{ name: "shop", nodeHours: 10.5, cost: 21 }],
    measuredHours: 10,
    estimatedHours: 0.75,
    missingHours: 2,
  });
  groups.set("workers", [], { notLoaded: "the driver is down" });
  await clock.advance(HOUR);
  expect((await report({ since: "2030-01-01" })).total).toMatchObject({ cost: about(4), unattributedCost: about(4) });
});

test("a group that loads late is counted from the start", async () => {
  const { groups, run, clock, report } = await start();
  groups.set("workers", [], { notLoaded: "the driver is slow" });
  await clock.advance(HOUR);
  await report();
  run("a");
  await clock.advance(HOUR);
  expect((await report()).total.nodeHours).toEqual(about(2));
});

test("with 100 groups and 300 namespaces of random names, the newest days are kept, and fit a ConfigMap", () => {
  const totals = new DailyTotals();
  const name = () => randomBytes(47).toString("base64url").toLowerCase();
  let now = Date.UTC(2030, 0, 1);
  for (let day = 0; day < 80; day++) {
    const groups = Array.from({ length: 100 }, () => ({ ...NO_TOTALS, id: name(), cost: Math.random() * 1000 }));
    const namespaces = Array.from({ length: 300 }, () => ({ name: name(), nodeHours: 1, cost: Math.random() }));
    totals.add({ groups, namespaces }, now, (now += 24 * HOUR));
  }
  const days = totals.days(now);
  expect(days.length).toBeLessThan(80);
  expect(days.at(-1)?.date).toBe("2030-03-21");
  expect(days[0].namespaces.slice(100)).toMatchObject([{ name: "(other)", nodeHours: 200 * 24 }]);
  expect(gzipSync(JSON.stringify(days)).length).toBeLessThan(2 ** 20);
});

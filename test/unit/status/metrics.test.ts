import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { Metrics, type MetricSources } from "../../../src/status/metrics/metrics.js";
import { packagePath } from "../../../src/support/package-path.js";
import { FakeClock } from "../../support/fake-clock.js";
import { blocker, failedMember, member, problem, statusWorld } from "../../support/status-world.js";

function setUp(overrides: Partial<MetricSources> = {}) {
  const world = statusWorld(new FakeClock());
  world.groups.set("workers", [member("a"), failedMember("b")]);
  const metrics = new Metrics({
    model: () => world.model,
    watches: () => ({ pods: world.workloads.health }),
    certificateExpiry: () => 2_000_000_000_000,
    isLeader: () => true,
    clock: world.clock,
    ...overrides,
  });
  const samples = async (prefix = "") =>
    (await metrics.render())
      .split("\n")
      .filter((line) => line.startsWith(`kubellows_${prefix}`))
      .map((line) => line.slice("kubellows_".length));
  return { ...world, metrics, samples };
}

test("RPCs are counted by code, in cumulative buckets", async () => {
  const { metrics, samples } = setUp();
  metrics.observeCall("Refresh")(0, 0.001);
  metrics.observeCall("Refresh")(0, 0.002);
  metrics.observeCall("Refresh")(14, 60);
  expect(await samples("rpc")).toEqual(
    expect.arrayContaining([
      'rpc_requests_total{method="Refresh",code="OK"} 2',
      'rpc_requests_total{method="Refresh",code="UNAVAILABLE"} 1',
      'rpc_duration_seconds_bucket{method="Refresh",le="0.00025"} 0',
      'rpc_duration_seconds_bucket{method="Refresh",le="0.001"} 1',
      'rpc_duration_seconds_bucket{method="Refresh",le="5"} 2',
      'rpc_duration_seconds_bucket{method="Refresh",le="+Inf"} 3',
      'rpc_duration_seconds_sum{method="Refresh"} 60.003',
      'rpc_duration_seconds_count{method="Refresh"} 3',
    ]),
  );
});

test("sizes, members, driver calls, joins, reloads and the certificate are reported", async () => {
  const { metrics, samples } = setUp();
  metrics.observeDriverCall({ driver: "lab", operation: "list", outcome: "ok", seconds: 2 });
  metrics.observeJoin("workers", 45);
  metrics.observeReload(false);
  expect(await samples()).toEqual(
    expect.arrayContaining([
      'group_target_size{group="workers"} 2',
      'group_ready_members{group="workers"} 1',
      'group_members{group="workers",phase="failed"} 1',
      'group_condition{group="workers",condition="MachinesReady",status="False"} 1',
      'group_condition{group="workers",condition="MachinesReady",status="True"} 0',
      'driver_calls_total{driver="lab",operation="list",outcome="ok"} 1',
      'member_join_duration_seconds_sum{group="workers"} 45',
      'config_reloads_total{outcome="failure"} 1',
      "config_last_reload_successful 0",
      "certificate_expiry_timestamp_seconds 2000000000",
      "leader 1",
    ]),
  );
});

test("problems add up by class, unknown classes share one label, and both go on recovery", async () => {
  const { workloads, samples } = setUp();
  const classes = ["OOMKilled", "OOMKilled", "Odd1", "Odd2", "Odd3"];
  workloads.set("workers", { problems: classes.map((name) => problem({ class: name })), blockers: [blocker()] });
  expect(await samples("workload_problems")).toEqual([
    'workload_problems{group="workers",class="OOMKilled",severity="error"} 6',
    'workload_problems{group="workers",class="Other",severity="error"} 9',
  ]);
  expect(await samples("scale_down")).toEqual(['scale_down_blockers{group="workers",reason="NotEnoughPdb"} 1']);
  workloads.set("workers", {});
  expect(await samples("workload_problems")).toEqual([]);
});

test("a stale watch counts its seconds, and takes the pod figures away", async () => {
  const { workloads, clock, samples } = setUp();
  expect(await samples("group_pods")).toHaveLength(1);
  workloads.setHealth({ state: "stale", message: "" });
  expect(await samples("group_pods")).toEqual([]);
  await clock.advance(90_000);
  expect(await samples("watch")).toEqual(['watch_fresh{resource="pods"} 0', 'watch_stale_seconds{resource="pods"} 90']);
  workloads.setHealth({ state: "fresh" });
  expect(await samples("watch")).toEqual(['watch_fresh{resource="pods"} 1', 'watch_stale_seconds{resource="pods"} 0']);
});

test("a standby without TLS reports no groups and no certificate", async () => {
  const { samples } = setUp({ model: () => undefined, certificateExpiry: () => undefined, isLeader: () => false });
  expect([...(await samples("group")), ...(await samples("certificate"))]).toEqual([]);
  expect(await samples("leader")).toEqual(["leader 0"]);
});

test("the manual lists exactly the metrics that there are, with their types", async () => {
  const pairs = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, ...pair]) => pair.join()).sort();
  const past = () => ({ costs: { groups: () => [] }, archive: { failingCount: () => 0 } });
  const manual = readFileSync(packagePath("docs/metrics.md"), "utf8");
  expect(pairs(manual, /^\| `([a-z_]+)` +\| (\w+)/gm)).toEqual(
    pairs(await setUp({ past }).metrics.render(), /^# TYPE kubellows_(\w+) (\w+)/gm),
  );
});

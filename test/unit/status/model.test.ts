import { describe, expect, test } from "@jest/globals";
import { FakeClock } from "../../support/fake-clock.js";
import { groupConfig } from "../../support/group-config.js";
import {
  blocker,
  comingMember,
  failedMember,
  FRESH,
  member,
  problem,
  statusWorld,
} from "../../support/status-world.js";

function world(options?: { linked: boolean }) {
  const made = statusWorld(new FakeClock(), options);
  made.groups.set("workers", [member("a"), member("b")]);
  return made;
}

describe("conditions", () => {
  test("a healthy group has all seven, and all are True", () => {
    expect(world().model.group("workers")?.conditions).toEqual(
      [
        ["DriverReachable", "Listed"],
        ["MachinesReady", "AllReady"],
        ["WorkloadsHealthy", "NoProblems"],
        ["Drainable", "NoBlockers"],
        ["UpToDate", "AllCurrent"],
        ["CanGrow", "HasRoom"],
        ["Operational", "Working"],
      ].map(([type, reason]) => ({
        type,
        status: "True",
        reason,
        message: "",
        lastTransitionTime: "2030-01-01T00:00:00Z",
      })),
    );
  });

  test("a group that has not loaded has all seven as Unknown", () => {
    const { groups, model } = world();
    groups.set("workers", [], { notLoaded: "waiting for a listing", driver: { state: "unknown" } });
    expect(model.group("workers")?.conditions.map(({ status }) => status)).toEqual(Array(7).fill("Unknown"));
    expect(model.group("workers")?.notLoaded).toBe("waiting for a listing");
  });

  test("a group whose pods are still being counted is not called healthy or drainable", () => {
    const { groups, workloads, model } = world();
    Object.assign(workloads, { isAwaited: (id: string) => id === "late" });
    groups.set("late", [member("c")]);
    const statuses = (id: string) => model.group(id)?.conditions.map(({ status }) => status);
    expect(statuses("late")).toEqual(["True", "True", "Unknown", "Unknown", "True", "True", "True"]);
    expect(model.debugLines("late").full).toContain("pods not synced yet");
    expect(statuses("workers")).toEqual(Array(7).fill("True"));
  });

  test("the transition time moves when the status flips, and not when the reason or message changes", async () => {
    const { workloads, clock, condition } = world();
    await clock.advance(5000);
    workloads.set("workers", { problems: [problem()] });
    await clock.advance(5000);
    workloads.set("workers", { problems: [problem({ class: "CrashLoop", count: 9 })] });
    expect(condition("WorkloadsHealthy")).toMatchObject({
      status: "False",
      reason: "CrashLoop",
      lastTransitionTime: "2030-01-01T00:00:05Z",
    });
    workloads.set("workers", {});
    expect(condition("WorkloadsHealthy")).toMatchObject({ status: "True", lastTransitionTime: "2030-01-01T00:00:10Z" });
    expect(condition("Drainable")?.lastTransitionTime).toBe("2030-01-01T00:00:00Z");
  });

  test("neither an info problem nor a blocker makes workloads unhealthy", () => {
    const { workloads, condition } = world();
    workloads.set("workers", { problems: [problem({ class: "Starting", severity: "info" })], blockers: [blocker()] });
    expect(condition("WorkloadsHealthy")?.status).toBe("True");
    expect(condition("Drainable")).toMatchObject({ status: "False", reason: "NotEnoughPdb" });
    expect(condition("Drainable")?.message).toContain("under default settings");
  });

  test("a class that a pod made up becomes a valid reason", () => {
    const { workloads, condition } = world();
    workloads.set("workers", { problems: [problem({ class: "OutOfnvidia.com/gpu" })] });
    expect(condition("WorkloadsHealthy")?.reason).toBe("OutOfnvidiaComGpu");
  });

  test.each([
    ["off", "WatchOff"],
    ["unsynced", "WatchUnsynced"],
    ["forbidden", "WatchForbidden"],
    ["stale", "WatchStale"],
  ] as const)("workload conditions are Unknown while the pod watch is %s", (state, reason) => {
    const { workloads, condition } = world();
    workloads.set("workers", { problems: [problem()] });
    workloads.setHealth({ state, message: "why" });
    for (const type of ["WorkloadsHealthy", "Drainable"]) {
      expect(condition(type)).toMatchObject({ status: "Unknown", reason, message: "why" });
    }
    expect(condition("MachinesReady")?.status).toBe("True");
  });

  test("without budgets, Drainable is Unknown unless something else blocks", () => {
    const { workloads, condition } = world();
    workloads.setHealth(FRESH, { state: "forbidden", message: "no budgets" });
    expect([condition("WorkloadsHealthy")?.status, condition("Drainable")?.status]).toEqual(["True", "Unknown"]);
    workloads.set("workers", { blockers: [blocker({ reason: "NotReplicated" })] });
    expect(condition("Drainable")?.status).toBe("False");
  });

  test.each([
    ["True", "NoMembers", []],
    ["True", "AllReady", [member("a"), member("b", { phase: "deleting", nodeReady: false })]],
    ["False", "Provisioning", [member("a"), comingMember("b")]],
    ["False", "NodesNotReady", [member("a", { nodeReady: false }), comingMember("b")]],
    ["False", "MachineTrouble", [member("a", { trouble: "missing from listings" })]],
    ["False", "MachinesFailed", [member("a", { nodeReady: false }), failedMember("b")]],
  ])("MachinesReady is %s with the reason %s", (status, reason, members) => {
    const { groups, condition } = world();
    groups.set("workers", members);
    expect(condition("MachinesReady")).toMatchObject({ status, reason });
  });

  test("MachinesReady is Unknown while the Node watch is stale", () => {
    const { nodes, condition } = world();
    nodes.setHealth({ state: "stale", message: "away" });
    expect(condition("MachinesReady")).toMatchObject({ status: "Unknown", reason: "WatchStale" });
  });

  test("a failing driver is reported with its message", () => {
    const { groups, condition } = world();
    groups.set("workers", [], { driver: { state: "failing", message: "401" } });
    expect(condition("DriverReachable")).toMatchObject({ status: "False", message: "401" });
  });
});

describe("members and Nodes", () => {
  test("the aggregator hears of a group's Nodes only when they change, and not of those being deleted", () => {
    const { groups, workloads } = world();
    groups.set("workers", [member("a"), member("b"), comingMember("c")]);
    groups.set("workers", [member("a"), member("b", { phase: "deleting" })]);
    groups.remove("workers");
    expect(workloads.assigned.map(([, names]) => names)).toEqual([["a", "b"], ["a"], []]);
  });

  test("with no cluster, a running machine is ready and offers the template's resources", () => {
    const { groups, model } = world({ linked: false });
    groups.set("workers", [comingMember("a", { phase: "running", machineState: "running" }), comingMember("b")]);
    expect(model.group("workers")).toMatchObject({ nodes: { ready: 1, total: 2 }, allocatable: { cpu: 4 } });
  });

  test("a running machine with no Node is not ready when there is a cluster", () => {
    const { groups, model } = world();
    groups.set("workers", [comingMember("a", { phase: "running", machineState: "running" })]);
    expect(model.group("workers")).toMatchObject({ nodes: { ready: 0, total: 1 }, allocatable: { cpu: 0 } });
  });

  test("a member shows its own pods, problems and blockers, against its Node's allocatable", async () => {
    const { workloads, nodes, clock, model } = world();
    const load = { requested: { cpu: 1, memory: 2, gpu: 1 }, problems: [problem()], blockers: [blocker()] };
    model.group("workers");
    workloads.set("workers", load, "a");
    nodes.set("a", { allocatable: { cpu: 3.9, memory: 100, "nvidia.com/gpu": 2 } });
    await clock.advance(100);
    expect(model.group("workers")).toMatchObject({
      allocatable: { cpu: 7.9, gpu: 2 },
      members: [
        { name: "a", ...load, allocatable: { cpu: 3.9, memory: 100, gpu: 2 } },
        { name: "b", problems: [], blockers: [] },
      ],
    });
  });

  test("a Node annotated scale-down-disabled blocks until the annotation goes", async () => {
    const { nodes, clock, model, condition } = world();
    nodes.set("b", { scaleDownDisabled: true });
    await clock.advance(100);
    expect(condition("Drainable")).toMatchObject({ status: "False", reason: "ScaleDownDisabledAnnotation" });
    expect(model.group("workers")?.members.map(({ blockers }) => blockers.length)).toEqual([0, 1]);
    nodes.set("b", { scaleDownDisabled: false });
    await clock.advance(100);
    expect(condition("Drainable")?.status).toBe("True");
  });

  test("outdated members, unmatched machines and a pause all show", () => {
    const { groups, model } = world();
    const unmatched = [{ name: "stray", state: "running", reason: "no Node" }] as const;
    groups.set("workers", [member("a", { outdated: true })], { unmatched, config: groupConfig({ paused: true }) });
    expect(model.group("workers")).toMatchObject({
      outdated: 1,
      unmatched,
      paused: true,
      members: [{ outdated: true }],
    });
  });
});

describe("cost", () => {
  test("pod events and debug lines look at no member until someone asks for the members", () => {
    const { workloads, model } = world();
    for (let total = 0; total < 10; total++) workloads.set("workers", { pods: { total, ready: 0 } }, "a");
    model.debugLines("workers");
    model.summaries();
    expect(workloads.nodesAskedFor).toBe(0);
    model.group("workers");
    expect(workloads.nodesAskedFor).toBe(2);
  });

  test("a Node's heartbeat wakes no listener", async () => {
    const { nodes, clock, model } = world();
    nodes.set("a", { allocatable: { cpu: 4 } });
    await clock.advance(100);
    let changes = 0;
    model.subscribe({ changed: () => changes++ });
    nodes.set("a", { allocatable: { cpu: 4 }, reportStamp: "later" });
    await clock.advance(1000);
    expect(changes).toBe(0);
  });

  test("a group's status is the same object after equal input", async () => {
    const { groups, workloads, clock, model } = world();
    const before = model.group("workers");
    await clock.advance(60_000);
    groups.set("workers", [member("a"), member("b")]);
    workloads.set("workers", {}, "a");
    expect(model.group("workers")).toBe(before);
  });
});

test("conditions and problems are logged once, and then only when they change", async () => {
  const { groups, workloads, clock, lines } = world();
  const drain = () => lines.splice(0).map(({ msg }) => msg);
  expect(drain()).toHaveLength(7);

  workloads.set("workers", { problems: [problem(), problem({ class: "Starting", severity: "info" })] });
  expect(lines[1]).toMatchObject({ group: "workers", class: "OOMKilled", workload: "Deployment shop/api" });
  expect(drain()).toEqual(["WorkloadsHealthy is False", "workload problem"]);

  await clock.advance(3_600_000);
  workloads.set("workers", { problems: [problem({ count: 4 })] });
  groups.set("workers", [member("a"), member("b")]);
  expect(drain()).toEqual([]);

  workloads.set("workers", {});
  workloads.setUnscheduled([problem({ class: "Unschedulable", severity: "warning" })]);
  expect(drain()).toEqual(["WorkloadsHealthy is True", "workload problem cleared", "workload problem"]);
});

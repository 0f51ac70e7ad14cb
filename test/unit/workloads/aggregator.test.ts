import { describe, expect, it } from "@jest/globals";
import fc from "fast-check";
import { WorkloadAggregator } from "../../../src/workloads/aggregator.js";
import { satisfies, slimBudget, type Budget, type RawBudget } from "../../../src/workloads/budget.js";
import { Deadlines } from "../../../src/workloads/deadlines.js";
import { demoWorkloads } from "../../../src/workloads/demo-workloads.js";
import { Moment } from "../../../src/workloads/moment.js";
import type { RawPod } from "../../../src/workloads/raw-pod.js";
import { slimPod, type PodRecord } from "../../../src/workloads/slim-pod.js";
import { summariseNode, summariseUnscheduled } from "../../../src/workloads/summarise-pods.js";
import type { WorkloadChange } from "../../../src/workloads/types.js";
import { FakeClock } from "../../support/fake-clock.js";
import {
  ago,
  crashing,
  exit,
  MINUTE,
  NOW,
  ownedBy,
  pod,
  running,
  unschedulable,
  waiting,
  type PodParts,
} from "./pods.js";

type Selector = NonNullable<RawBudget["spec"]>["selector"];

function cluster() {
  const clock = new FakeClock();
  const lost = new Set<string>();
  const summarised: string[] = [];
  const aggregator = new WorkloadAggregator({ clock, isNodeLost: (name) => (summarised.push(name), lost.has(name)) });
  const changes: WorkloadChange[] = [];
  aggregator.subscribe((change) => changes.push(change));
  const pods = new Map<string, PodRecord>();
  const budgets = new Map<string, Budget>();
  return {
    ...{ clock, aggregator, changes, pods, budgets, lost, summarised },
    put(raw: RawPod) {
      const [key, record] = [`${raw.metadata.namespace}/${raw.metadata.name}`, slimPod(raw, clock.now())];
      aggregator.podChanged(key, pods.get(key), record);
      pods.set(key, record);
    },
    remove(key: string) {
      aggregator.podChanged(key, pods.get(key), undefined);
      pods.delete(key);
    },
    setBudget(namespace: string, selector: Selector, disruptionsAllowed?: number) {
      const budget = slimBudget({
        metadata: { namespace, name: "pdb" },
        spec: { selector },
        status: { disruptionsAllowed },
      });
      aggregator.budgetChanged(budgets.get(namespace), budget);
      budgets.set(namespace, budget);
    },
    removeBudget(namespace: string) {
      aggregator.budgetChanged(budgets.get(namespace), undefined);
      budgets.delete(namespace);
    },
    setLost(name: string, isLost: boolean) {
      lost[isLost ? "add" : "delete"](name);
      aggregator.nodeChanged(name);
    },
  };
}

const on = (nodeName: string, name: string, container: Parameters<typeof pod>[0] = running()) =>
  pod(container, { metadata: { name }, spec: { nodeName } });

describe("the aggregator", () => {
  it("gives one problem for a workload's pods on the group's nodes, and retracts it", () => {
    const { aggregator, put, remove } = cluster();
    const oom = crashing(exit(137, "OOMKilled"));
    for (const i of [4, 3, 2, 1]) put(on(`node-${i % 2}`, `api-${i}`, oom));
    put(on("foreign", "api-0", oom));
    put(
      pod(
        { state: exit(0) },
        { metadata: { name: "done" }, spec: { restartPolicy: "Never" }, status: { phase: "Succeeded" } },
      ),
    );
    aggregator.assignNodes("workers", ["node-0", "node-1"]);
    const workload = { kind: "Deployment", namespace: "shop", name: "api" };
    const problem = { class: "OOMKilled", severity: "error", workload, container: "app", message: "limit 256Mi" };
    expect(aggregator.ofGroup("workers")).toEqual({
      pods: { total: 4, ready: 0 },
      requested: { cpu: 0.4, memory: 256 * 2 ** 20, gpu: 0 },
      problems: [{ ...problem, count: 4, examplePods: ["api-1", "api-2", "api-3"] }],
      blockers: [],
    });
    expect(aggregator.ofNode("node-0").problems).toEqual([{ ...problem, count: 2, examplePods: ["api-2", "api-4"] }]);

    for (const i of [1, 2, 3]) put(on("node-0", `api-${i}`));
    remove("shop/api-4");
    expect(aggregator.ofGroup("workers")).toMatchObject({ pods: { total: 3, ready: 3 }, problems: [] });
  });

  it("raises severities with no event, and tells its listeners", async () => {
    const { aggregator, put, clock, changes } = cluster();
    aggregator.assignNodes("workers", ["node-1"]);
    put(pod(waiting("ErrImagePull"), { status: { phase: "Pending" } }));
    put(unschedulable("api-2"));
    await clock.advance(100);
    expect(changes.splice(0)).toEqual([{ groupIds: new Set(["workers"]), unscheduled: true, health: false }]);
    await clock.advance(2 * MINUTE);
    expect(changes.splice(0)).toEqual([{ groupIds: new Set(["workers"]), unscheduled: false, health: false }]);
    expect(aggregator.ofGroup("workers").problems).toMatchObject([{ severity: "error" }]);
    await clock.advance(13 * MINUTE);
    expect(changes).toEqual([{ groupIds: new Set(), unscheduled: true, health: false }]);
    expect(aggregator.unscheduled()).toMatchObject([{ class: "Unschedulable", severity: "warning" }]);
  });

  it("stays silent, and keeps its objects, when nothing visible changed", async () => {
    const { aggregator, put, clock, changes } = cluster();
    aggregator.assignNodes("workers", ["node-1"]);
    put(pod(crashing()));
    put(unschedulable("api-2"));
    await clock.advance(100);
    const summary = aggregator.ofGroup("workers");
    put(pod({ restartCount: 4, state: exit(1) }));
    put(unschedulable("api-2", "0/4 nodes are available: 4 Insufficient cpu."));
    put(on("foreign", "api-3", crashing()));
    aggregator.assignNodes("workers", ["node-1"]);
    aggregator.setHealth({ state: "fresh" }, { state: "fresh" });
    await clock.advance(100);
    expect(changes).toHaveLength(1);
    expect(aggregator.ofGroup("workers")).toBe(summary);
  });

  it("reports a lost node once, with its pods as not ready", () => {
    const { aggregator, put, setLost } = cluster();
    aggregator.assignNodes("workers", ["node-1"]);
    put(pod());
    put(pod(crashing(), { metadata: { name: "db-0", ...ownedBy("StatefulSet", "db") } }));
    setLost("node-1", true);
    expect(aggregator.ofGroup("workers")).toMatchObject({
      pods: { total: 2, ready: 0 },
      problems: [{ class: "NodeLost", workload: { kind: "Node", name: "node-1" }, count: 2 }],
    });
  });

  it("looks only at the nodes that an event touches", () => {
    const { aggregator, put, setBudget, summarised } = cluster();
    const names = Array.from({ length: 500 }, (_, i) => `node-${i}`);
    for (const name of names) put(on(name, `api-${name}`));
    aggregator.assignNodes("workers", names);
    aggregator.ofGroup("workers");
    summarised.length = 0;
    put(on("node-7", "api-node-7", crashing()));
    aggregator.assignNodes("workers", [...names, "new"]);
    setBudget("shop", { matchLabels: { app: "other" } });
    expect(aggregator.ofGroup("workers").pods).toEqual({ total: 500, ready: 499 });
    expect(summarised).toEqual(["node-7", "new"]);
  });

  it("equals a computation from scratch after any events in any order", async () => {
    const node = fc.constantFrom("n1", "n2", "n3");
    const name = fc.constantFrom("a", "b", "c", "d", "e");
    const namespace = fc.constantFrom("shop", "kube-system");
    const slow = { ...running(), restartCount: 3, lastState: exit(2) };
    const state = fc.constantFrom<Parameters<typeof pod>[0]>(
      running(),
      running(false),
      crashing(),
      slow,
      waiting("ErrImagePull"),
    );
    const selector = fc.constantFrom<Selector>(
      null,
      {},
      { matchLabels: { app: "api" } },
      { matchLabels: { app: "db" } },
    );
    type Step = (world: ReturnType<typeof cluster>, groups: Map<string, string[]>) => unknown;
    const step = fc.oneof(
      {
        weight: 4,
        arbitrary: fc.tuple(namespace, name, node, state).map(([namespace, name, nodeName, container]): Step => {
          return (world) => world.put(pod(container, { metadata: { namespace, name }, spec: { nodeName } }));
        }),
      },
      name.map(
        (name): Step =>
          (world) =>
            world.put(unschedulable(name)),
      ),
      fc.tuple(namespace, name).map(
        (key): Step =>
          (world) =>
            world.remove(key.join("/")),
      ),
      fc.tuple(namespace, selector, fc.nat(1)).map(
        (budget): Step =>
          (world) =>
            world.setBudget(...budget),
      ),
      namespace.map(
        (namespace): Step =>
          (world) =>
            world.removeBudget(namespace),
      ),
      fc.tuple(node, fc.boolean()).map(
        (change): Step =>
          (world) =>
            world.setLost(...change),
      ),
      fc.tuple(fc.constantFrom("g1", "g2"), fc.uniqueArray(node)).map((group): Step => (world, groups) => {
        groups.set(...group);
        world.aggregator.assignNodes(...group);
      }),
      fc.constantFrom(100, 3 * MINUTE, 40 * MINUTE).map(
        (ms): Step =>
          (world) =>
            world.clock.advance(ms),
      ),
      fc.constant<Step>((world) => world.aggregator.ofGroup("g1")),
    );

    const property = fc.asyncProperty(fc.array(step, { maxLength: 60, size: "max" }), async (steps) => {
      const world = cluster();
      const groups = new Map<string, string[]>();
      for (const run of steps) await run(world, groups);

      const { aggregator, pods, budgets, lost, clock } = world;
      const moment = new Moment(clock.now());
      const podsOn = (nodes: string[]) => new Map([...pods].filter(([, { nodeName }]) => nodes.includes(nodeName)));
      const budgetsOf = ({ profile }: PodRecord) =>
        [...budgets.values()].filter(
          (b) => b.namespace === profile.namespace && b.selector?.every((term) => satisfies(profile.labels, term)),
        );
      const fromScratch = (nodes: string[], name: string) =>
        summariseNode(podsOn(nodes), { name, lost: lost.has(name), budgetsOf }, moment);
      expect(aggregator.unscheduled()).toEqual(summariseUnscheduled(podsOn([""]), moment));
      for (const [id, nodes] of groups) {
        for (const name of nodes) expect(aggregator.ofNode(name)).toEqual(fromScratch([name], name));
        // With no node lost, a group must equal one big node.
        if (!nodes.some((name) => lost.has(name))) expect(aggregator.ofGroup(id)).toEqual(fromScratch(nodes, ""));
        const fresh = cluster();
        for (const name of lost) fresh.setLost(name, true);
        for (const budget of budgets.values()) fresh.aggregator.budgetChanged(undefined, budget);
        for (const [key, record] of pods) fresh.aggregator.podChanged(key, undefined, record);
        await fresh.clock.advance(clock.now() - NOW);
        fresh.aggregator.assignNodes(id, nodes);
        expect(aggregator.ofGroup(id)).toEqual(fresh.aggregator.ofGroup(id));
      }
    });
    await fc.assert(property, { numRuns: 200 });
  }, 60_000);
});

describe("what blocks a scale-down", () => {
  const annotated = (name: string, value: string) => ({
    annotations: { [`cluster-autoscaler.kubernetes.io/${name}`]: value },
  });
  const volumes = [
    { name: "a", emptyDir: {} },
    { name: "b", hostPath: {} },
  ];
  const system = { namespace: "kube-system" };
  const podName = { "statefulset.kubernetes.io/pod-name": "db-0" };
  const term = (operator: string, key = "app") => ({ matchExpressions: [{ key, operator, values: ["api"] }] });

  // prettier-ignore
  it.each<[string, PodParts, Selector, string | undefined]>([
    ["a mirror pod is ignored", { metadata: { ownerReferences: [], annotations: { "kubernetes.io/config.mirror": "" } } }, {}, undefined],
    ["a long-terminating pod is ignored", { metadata: { deletionTimestamp: ago(61) } }, {}, undefined],
    ["a pod that just began to terminate is not", { metadata: { deletionTimestamp: ago(59) } }, {}, "NotEnoughPdb"],
    ["a DaemonSet's pod is fine", { metadata: ownedBy("DaemonSet", "logs"), spec: { volumes } }, {}, undefined],
    ["safe-to-evict skips the budget too", { metadata: annotated("safe-to-evict", "true") }, {}, undefined],
    ["a finished pod is fine", { metadata: { ownerReferences: [] }, status: { phase: "Failed" } }, {}, undefined],
    ["on-completion is waited for", { metadata: annotated("safe-to-evict", "on-completion") }, {}, undefined],
    ["an expendable pod is fine", { spec: { priority: -11 } }, {}, undefined],
    ["a bare pod blocks", { metadata: { ownerReferences: [] } }, {}, "NotReplicated"],
    ["a custom controller's pod blocks", { metadata: ownedBy("Workflow", "w") }, null, "NotReplicated"],
    ["a young kube-system pod blocks", { metadata: system }, null, "UnmovableKubeSystemPod"],
    ["an old one skips the later rules", { metadata: { ...system, creationTimestamp: ago(3601) }, spec: { volumes } }, null, undefined],
    ["one with a budget does not", { metadata: { ...system, creationTimestamp: ago(3601) }, spec: { volumes } }, {}, "LocalStorageRequested"],
    ["safe-to-evict false comes before storage", { metadata: annotated("safe-to-evict", "false"), spec: { volumes } }, {}, "NotSafeToEvictAnnotation"],
    ["named volumes are fine", { metadata: annotated("safe-to-evict-local-volumes", "a,b"), spec: { volumes } }, null, undefined],
    ["their names are not trimmed", { metadata: annotated("safe-to-evict-local-volumes", "a, b"), spec: { volumes } }, null, "LocalStorageRequested"],
    ["memory is not local storage", { spec: { volumes: [{ name: "a", emptyDir: { medium: "Memory" } }] } }, null, undefined],
    ["an empty selector selects all", {}, {}, "NotEnoughPdb"],
    ["a null selector selects none", {}, null, undefined],
    ["In selects", {}, term("In"), "NotEnoughPdb"],
    ["NotIn excludes", {}, term("NotIn"), undefined],
    ["NotIn selects a pod without the label", {}, term("NotIn", "tier"), "NotEnoughPdb"],
    ["Exists needs a real label", {}, term("Exists", "constructor"), undefined],
    ["labels and expressions must all hold", {}, { matchLabels: { app: "api" }, ...term("DoesNotExist") }, undefined],
    ["a per-pod label selects its pod", { metadata: { labels: podName } }, { matchLabels: podName }, "NotEnoughPdb"],
    ["and no other", {}, { matchLabels: podName }, undefined],
  ])("%s", (_name, parts, selector, reason) => {
    const { aggregator, put, setBudget } = cluster();
    aggregator.assignNodes("workers", ["node-1"]);
    put(pod(running(), parts));
    setBudget(parts.metadata?.namespace ?? "shop", selector, 0);
    expect(aggregator.ofGroup("workers").blockers.map((blocker) => blocker.reason)).toEqual(reason ? [reason] : []);
  });
});

describe("deadlines", () => {
  it("fire each item once, at its latest deadline", async () => {
    const settings = fc.array(fc.tuple(fc.nat(20), fc.oneof(fc.nat(1000), fc.constant(Infinity))), {
      maxLength: 60,
      size: "max",
    });
    const property = fc.asyncProperty(settings, async (all) => {
      const clock = new FakeClock(0);
      const fired: [number, number][] = [];
      const deadlines = new Deadlines<number>(clock, (item) => fired.push([item, clock.now()]));
      for (const [item, at] of all) deadlines.set(item, at);
      await clock.advance(1000);
      expect(fired.sort()).toEqual([...new Map(all)].filter(([, at]) => at !== Infinity).sort());
    });
    await fc.assert(property);
  }, 60_000);
});

describe("the demo's workloads", () => {
  it("trouble one group, leave the next healthy, and follow their nodes", async () => {
    const clock = new FakeClock();
    const demo = demoWorkloads({ clock });
    demo.assignNodes("first", ["a", "b"]);
    demo.assignNodes("second", ["c"]);
    const problems = () =>
      demo.ofGroup("first").problems.map((p) => `${p.class} ${p.workload.namespace}/${p.workload.name}`);
    expect(problems()).toEqual(["OOMKilled simulated/api", "ImagePull simulated/reports"]);
    expect(demo.ofGroup("first").blockers).toMatchObject([{ reason: "NotEnoughPdb" }]);
    expect(demo.unscheduled()).toMatchObject([{ class: "Unschedulable" }]);
    await clock.advance(30_000);
    expect(problems()).toContain("CrashLoop simulated/checkout");
    expect(demo.ofGroup("second")).toMatchObject({ pods: { total: 3, ready: 3 }, problems: [], blockers: [] });
    await clock.advance(30_000);
    expect(problems()).not.toContain("CrashLoop simulated/checkout");
    demo.assignNodes("first", []);
    expect(demo.ofGroup("first").pods.total).toBe(0);
    demo.stop();
  });
});

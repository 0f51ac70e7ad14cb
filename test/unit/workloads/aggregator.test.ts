import { describe, expect, it } from "@jest/globals";
import fc from "fast-check";
import { satisfies } from "../../../src/workloads/pods/budget.js";
import { Moment } from "../../../src/workloads/pods/moment.js";
import type { PodRecord } from "../../../src/workloads/pods/slim-pod.js";
import { summariseNode, summariseUnscheduled } from "../../../src/workloads/summary/summarise-pods.js";
import { crashing, exit, MINUTE, NOW, ownedBy, pod, running, unschedulable, waiting } from "./pods.js";
import { cluster, type Selector } from "./cluster.js";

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

  it("tells of a first list once, when it is complete", async () => {
    const { aggregator, put, clock, changes, summarised } = cluster();
    const names = Array.from({ length: 600 }, (_, i) => `node-${i}`);
    aggregator.setHealth({ state: "unsynced", message: "listing" }, { state: "fresh" });
    await clock.advance(100);
    aggregator.assignNodes("workers", names);
    for (const name of names) put(on(name, `api-${name}`));
    await clock.advance(100);
    expect(summarised).toEqual([]);
    aggregator.setHealth({ state: "fresh" }, { state: "fresh" });
    await clock.advance(100);
    expect(changes.slice(1)).toEqual([{ groupIds: new Set(["workers"]), unscheduled: false, health: true }]);
    expect(summarised).toEqual(names);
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

  it("equals a computation from scratch after any events in any order, and so does its mirror", async () => {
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

      const { aggregator, mirror, pods, budgets, lost, clock } = world;
      await clock.advance(1234);
      expect(mirror.unscheduled).toEqual(aggregator.unscheduled());
      for (const id of ["g1", "g2"]) expect(mirror.ofGroup(id)).toEqual(aggregator.ofGroup(id));
      for (const name of ["n1", "n2", "n3"]) expect(mirror.ofNode(name)).toEqual(aggregator.ofNode(name));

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

it("keeps nothing on the main thread of a Node that left its group before its pods went", async () => {
  const { aggregator, mirror, clock, put, remove } = cluster();
  const api = on("node-0", "api-0");
  put(api);
  aggregator.assignNodes("workers", ["node-0"]);
  await clock.advance(MINUTE);
  expect(mirror.movableOn("node-0")).toBe(1);
  aggregator.assignNodes("workers", []);
  await clock.advance(MINUTE);
  remove(`${api.metadata.namespace}/api-0`);
  await clock.advance(MINUTE);
  expect(mirror.movableOn("node-0")).toBe(0);
});

import { expect, test } from "@jest/globals";
import type { GroupView } from "../../../../src/groups/types.js";
import { wakeForPinnedPods } from "../../../../src/server/wake-for-pinned-pods.js";
import { comingMember } from "../../../support/status-world.js";
import { requesting, selecting, waitingWorld } from "../../../support/waiting-world.js";

const MINUTE = 60_000;
const ON_H2 = { nodeSelector: { "kubernetes.io/hostname": "n2" } };
const idle = (obstacle?: string) =>
  [
    { name: "h1", nodeName: "n1", state: "stopped" },
    { name: "h2", nodeName: "n2", state: "stopped", obstacle },
  ] as const;

function pool(view: Partial<GroupView> = {}, wakes = true) {
  const world = waitingWorld();
  const woken: string[] = [];
  const engine = { refuses: false };
  world.group("metal", { wakeForPinnedPods: wakes }, { kind: "pool", idleHosts: idle(), ...view });
  const taints = ["ToBeDeletedByClusterAutoscaler", "node.kubernetes.io/unreachable"].map(
    (key) => ({ key, effect: "NoSchedule" }) as const,
  );
  world.nodes.set("n2", { ready: "Unknown", taints, labels: { "topology.topolvm.io/node": "second" } });
  const wakeHost = async (groupId: string, host: string) => {
    woken.push(`${groupId}/${host}`);
    if (engine.refuses) throw new Error("the state cannot be saved");
  };
  wakeForPinnedPods({ ...world, groups: { wakeHost } });
  return { ...world, woken, engine };
}

type World = ReturnType<typeof pool>;

test.each<[string, (world: World) => object]>([
  ["a node selector", () => ON_H2],
  ["nodeName", () => ({ nodeName: "n2" })],
  [
    "a local volume",
    ({ claim }) =>
      claim("data", { spec: { nodeAffinity: { required: selecting("topology.topolvm.io/node", "second") } } }),
  ],
])("the host that %s names is switched on, once for all its pods", async (_, specOf) => {
  const world = pool();
  for (const name of ["a", "b"]) world.wait(name, specOf(world));
  await world.clock.advance(10 * MINUTE);
  expect(world.woken).toEqual(["metal/h2"]);
  expect((await world.model.explainPod("shop", "a")).summary).toBe(
    "It can run only on the host h2 of metal, which kubellows switches on for it.",
  );
});

test.each<[string, () => World, object, RegExp]>([
  [
    "the pool has not asked for it",
    () => pool({}, false),
    ON_H2,
    /NodeSelector: needs the host h2, which is off; the autoscaler cannot/,
  ],
  [
    "the host is held",
    () => pool({ idleHosts: idle("it is held") }),
    ON_H2,
    /NodeSelector: needs the host h2, which stays off: it is held/,
  ],
  [
    "the pool is full",
    () => pool({ growthObstacle: { reason: "AtMaxSize", message: "full" } }),
    ON_H2,
    /AtMaxSize: needs the host h2, but full/,
  ],
  [
    "the pod is too large for it",
    pool,
    { ...ON_H2, ...requesting({ cpu: "9" }) },
    /TooLarge: needs the host h2, but needs 9 CPUs/,
  ],
  ["any host would do", pool, {}, /Fits: a new node/],
  ["the pod is gated", pool, { ...ON_H2, schedulingGates: [{ name: "quota" }] }, /NodeSelector/],
  ["the pod is expendable", pool, { ...ON_H2, priority: -11 }, /NodeSelector/],
])("no host is switched on when %s", async (_, setUp, spec, verdict) => {
  const { wait, settle, woken, verdicts } = setUp();
  wait("p", spec);
  await settle();
  expect(verdicts()).toEqual([expect.stringMatching(verdict)]);
  expect(woken).toEqual([]);
});

test("no host is switched on for a DaemonSet's pod, or on what a stale watch says", async () => {
  const { wait, settle, woken, workloads } = pool();
  wait("agent", ON_H2, { metadata: { ownerReferences: [{ kind: "DaemonSet", name: "agent", controller: true }] } });
  await settle();
  workloads.setHealth({ state: "stale", message: "no answer" }, { state: "fresh" });
  wait("p", ON_H2);
  await settle();
  expect(woken).toEqual([]);
  workloads.setHealth({ state: "fresh" }, { state: "fresh" });
  await settle();
  expect(woken).toEqual(["metal/h2"]);
});

test("while one of a pod's hosts is starting, no other is switched on", async () => {
  const { groups, wait, settle, woken, verdicts } = pool();
  groups.set("metal", [comingMember("m", { machineName: "n1" })], { kind: "pool", idleHosts: idle().slice(1) });
  const nodeAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: selecting("kubernetes.io/hostname", "n2", "n1"),
  };
  wait("p", { affinity: { nodeAffinity } });
  await settle();
  expect(verdicts()).toEqual(["metal Fits: the host n1 would take it, and is starting"]);
  expect(woken).toEqual([]);
});

test("a pod that its host did not help wakes it ever more rarely, and a new wait starts afresh", async () => {
  const { wait, remove, settle, woken, clock } = pool();
  wait("p", ON_H2);
  await clock.advance(29 * MINUTE);
  expect(woken).toHaveLength(1);
  await clock.advance(60 * MINUTE);
  expect(woken).toHaveLength(2);
  remove("p");
  await settle();
  wait("p", ON_H2);
  await settle();
  expect(woken).toHaveLength(3);
});

test("a refusal is logged, and tried again within a minute or two", async () => {
  const { wait, settle, woken, engine, clock, lines } = pool();
  engine.refuses = true;
  wait("p", ON_H2);
  await settle();
  expect(lines.at(-1)).toMatchObject({ host: "h2", error: "the state cannot be saved" });
  engine.refuses = false;
  await clock.advance(2 * MINUTE);
  expect(woken).toHaveLength(2);
});

test.each([
  [undefined, 1],
  ["cordoned", 0],
])("a pod whose host has the obstacle %s counts %i times as waiting for a full pool", async (obstacle, count) => {
  const growthObstacle = { reason: "AtMaxSize", message: "full" };
  const { wait, settle, model } = pool({ idleHosts: idle(obstacle), growthObstacle });
  wait("p", ON_H2);
  await settle();
  expect(model.group("metal")?.waitingPods).toBe(count);
});

test("a pod that does not suit its host is told only what would make it suit", async () => {
  const { wait, group, model } = pool();
  group("other");
  wait("p", { ...ON_H2, ...requesting({ cpu: "9" }) });
  expect((await model.explainPod("shop", "p")).advice).toEqual([expect.stringMatching(/^Lower .* to fit metal/)]);
});

import { expect, test } from "@jest/globals";
import { explainNode, explainPod, type ExplainFlags } from "../../../src/cli/explain.js";
import type { GroupView, MemberView } from "../../../src/groups/types.js";
import { FakeClock } from "../../support/fake-clock.js";
import { groupConfig } from "../../support/group-config.js";
import { serveStatus } from "../../support/status-server.js";
import { blocker, member, statusWorld } from "../../support/status-world.js";
import { requesting, waitingWorld } from "../../support/waiting-world.js";

async function run(command: typeof explainPod, name: string, flags: ExplainFlags) {
  const seen = { out: "", err: "" };
  const writingTo = (key: keyof typeof seen) => ({ write: (text: string) => (seen[key] += text) });
  return { code: await command(name, flags, { stdout: writingTo("out"), stderr: writingTo("err"), env: {} }), ...seen };
}

async function withWaitingPod() {
  const world = waitingWorld();
  world.group("small");
  world.group("large", { template: { allocatable: { cpu: 8, pods: 9 } } } as never, {
    growthObstacle: { reason: "AtMaxSize", message: "at its maximum of 2" },
  });
  const topologySpreadConstraints = [{ whenUnsatisfiable: "DoNotSchedule" }];
  world.wait(
    "api",
    { ...requesting({ cpu: "6" }), topologySpreadConstraints },
    { message: "0/2 nodes are available: 2 Insufficient cpu." },
  );
  world.objects.set("/api/v1/namespaces/default/pods", {
    items: [{ metadata: { name: "web" }, spec: { nodeName: "n1" } }],
  });
  world.objects.set("/api/v1/namespaces/shop/pods", { items: [] });
  return { ...world, address: await serveStatus(world.model) };
}

test("explain pod gives each group's verdict, what was not judged and what would help", async () => {
  expect((await run(explainPod, "shop/api", await withWaitingPod())).out).toBe(`\
Pod shop/api: Nothing that was judged keeps it off large, but that group cannot grow.
The scheduler says: Insufficient cpu

GROUP   VERDICT     MESSAGE
large   AtMaxSize   at its maximum of 2
small   TooLarge    needs 6 CPUs, a node has 4 free

Not judged:
  - topology spread

What would help:
  - Raise the maxSize of large, or give it more hosts or addresses.
  - Lower the pod's requests to fit small, or add a group of larger machines.
`);
});

test("a pod may be named as kubectl names it, and the answer takes kubectl's formats", async () => {
  const { address } = await withWaitingPod();
  for (const name of ["api", "pod/api", "shop/api"]) {
    expect(
      (await run(explainPod, name, { address, namespace: "shop", output: "jsonpath={.groups[*].reason}" })).out,
    ).toBe("AtMaxSize TooLarge");
  }
  await expect(run(explainPod, "a/b/c", { address })).rejects.toThrow("name the pod as NAMESPACE/NAME");
  await expect(run(explainPod, "a/b", { address, namespace: "c" })).rejects.toThrow("two namespaces");
});

test("a pod that has a Node, an unknown pod and an impossible name are each told apart", async () => {
  const { address, requests } = await withWaitingPod();
  expect(await run(explainPod, "web", { address })).toMatchObject({
    code: 0,
    out: "Pod default/web: It does not wait: it has the Node n1.\n",
  });
  expect(await run(explainPod, "shop/gone", { address })).toMatchObject({
    code: 1,
    err: "kubellows: there is no pod shop/gone\n",
  });
  expect((await run(explainPod, "../nodes", { address })).err).toContain("is not a pod's NAMESPACE/NAME");
  expect(requests.join()).not.toContain("..");
});

test("a pod that the autoscaler passes over is told why, though it would fit", async () => {
  const { address, objects, wait } = await withWaitingPod();
  const summaryOf = async (name: string) =>
    (await run(explainPod, name, { address, output: "jsonpath={.summary}" })).out;
  objects.set("/api/v1/namespaces/shop/pods", {
    items: [{ metadata: { name: "unseen" }, spec: requesting({ cpu: "1" }) }],
  });
  wait("gated", { schedulingGates: [{ name: "quota" }] });
  wait("spare", { priority: -11 });
  expect(await summaryOf("shop/unseen")).toContain("No scheduler has marked it unschedulable");
  expect(await summaryOf("shop/gated")).toContain("A scheduling gate");
  expect(await summaryOf("shop/spare")).toContain("priority is below -10");
});

async function withNode(overrides: Partial<MemberView> = {}, view: Partial<GroupView> = {}) {
  const world = statusWorld(new FakeClock());
  world.groups.set("workers", [member("a", overrides), member("b")], view);
  const address = await serveStatus(world.model);
  const reasons = async (name = "a") =>
    (await run(explainNode, name, { address, output: "jsonpath={.reasons[*].reason}" })).out;
  return { ...world, address, reasons };
}

test("explain node gives every reason for which a Node stays", async () => {
  const { address, workloads } = await withNode({ held: true }, { minSize: 2, heldMinimum: 2 });
  workloads.set("workers", { requested: { cpu: 2, memory: 0, gpu: 0 }, blockers: [blocker()] }, "a");
  const { out } = await run(explainNode, "node/a", { address });
  expect(out).toContain(`\
Node a of workers: It stays: Held, AtMinSize, Utilization, NotEnoughPdb.

REASON         MESSAGE
Held           it has the annotation kubellows.dev/hold
AtMinSize      workers is at its minimum of 2, which a schedule sets
Utilization    its pods request 50% of its cpu (2/4), and only a Node under 50% is removed
NotEnoughPdb   StatefulSet shop/db: budget db
`);
  expect(out).toContain('Run "kubellows release a".');
});

test.each<[string, Partial<MemberView>, Partial<GroupView>]>([
  ["", {}, {}],
  ["Paused", {}, { config: groupConfig({ paused: true }), minSize: 2 }],
  ["Replacing", {}, { minSize: 2 }],
  ["Retiring", { retiring: { reason: "Outdated", step: "Soaking" } }, {}],
  ["Deleting SaveFailing", { phase: "deleting" }, { stalled: { reason: "SaveFailing", message: "the disk is full" } }],
])("explain node finds the reasons [%s]", async (expected, overrides, view) => {
  expect(await (await withNode(overrides, view)).reasons()).toBe(expected);
});

test("explain node knows a host that is off and a Node of no group, and says when pods are not known", async () => {
  const { address, nodes, workloads, reasons } = await withNode({}, { idleHosts: [{ name: "h1", state: "stopped" }] });
  nodes.set("control", {});
  expect([await reasons("h1"), await reasons("control")]).toEqual(["HostOff", "NotManaged"]);
  expect(await run(explainNode, "nope", { address })).toMatchObject({
    code: 1,
    err: "kubellows: there is no Node or member nope\n",
  });
  workloads.setHealth({ state: "forbidden", message: "may not list pods" });
  expect((await run(explainNode, "a", { address })).out).toContain("Not judged:\n  - its pods (may not list pods)");
});

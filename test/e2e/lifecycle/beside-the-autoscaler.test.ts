import { describe, expect, jest, test } from "@jest/globals";
import { parse } from "yaml";
import { haveAutoscaler, startAutoscaler } from "../../support/autoscaler.js";
import { inTime, isReady, nameOf, taintKeysOf } from "../../support/cluster-objects.js";
import { haveControlPlane } from "../../support/control-plane.js";
import { marksOn, useFleet } from "../../support/fleet.js";
import { labGroup } from "../../support/simulated-cluster.js";

jest.setTimeout(400_000);

// Several times what the eager autoscaler needs to find a Node unneeded and remove it.
const ENOUGH_LOOPS = 12;
const SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

(haveAutoscaler() && haveControlPlane() ? describe : describe.skip)("beside an eager autoscaler", () => {
  const fleet = useFleet();
  const { cluster } = fleet;
  const autoscale = ({ address }: { address: string }, flags = {}) =>
    startAutoscaler({ kubeconfig: cluster.plane.kubeconfig, address, flags });
  const nodeNames = async () => (await cluster.objects.nodes()).map(nameOf);

  /** Members that only their pods keep from being scaled down. */
  async function start(size: number, group: object = {}, flags: object = {}) {
    const { kubellows, names } = await fleet.busyGroup(size, { maxSize: 20, ...group });
    await kubellows.change({ minSize: 0 });
    const autoscaler = await autoscale(kubellows, flags);
    return { kubellows, names, autoscaler, seen: await fleet.record() };
  }

  test("ten members are replaced with no pod waiting for a machine, and no surplus machine", async () => {
    const { kubellows, autoscaler, seen } = await start(10, { replace: { outdated: true, soak: "3s" } });
    await kubellows.change({ machine: { image: "v2" } });
    for (let left = 9; left >= 0; left--) {
      await inTime(async () => expect((await kubellows.group()).outdated).toBeLessThanOrEqual(left));
    }
    await kubellows.settled(10);
    await autoscaler.loops(ENOUGH_LOOPS);

    const nodes = await cluster.objects.readyNodes("workers", 10);
    expect(nodes.map(({ status }) => status?.nodeInfo?.osImage)).toEqual(Array(10).fill("v2"));
    expect(seen).toMatchObject({ mostNodes: 11, fewestReadyPods: 9, unschedulable: new Set() });
    expect(seen.nodeNames.size).toBe(20);
    expect([autoscaler.scaleUps(), autoscaler.complaints(), nodes.flatMap(marksOn)]).toEqual([[], [], []]);
  });

  test("nothing is evicted until the new Node is Ready and rid of its start-up taints", async () => {
    const template = { ...labGroup("").template, startupTaints: ["example.com/cni:NoSchedule"] };
    const flags = { "startup-taint": "example.com/cni" };
    const { kubellows, names, autoscaler, seen } = await start(1, { template }, flags);
    await kubellows.change({ machine: { bootDelay: "4s", startupDelay: "4s" } });
    expect(await fleet.run("replace", names[0], "--wait")).toMatchObject({ exitCode: 0 });
    await cluster.objects.readyPods(1);
    expect([seen.unschedulable.size, seen.nodeNames.size, autoscaler.scaleUps()]).toEqual([0, 2, []]);
  });

  test("neither the empty new Node nor the drained old one is scaled down, and the minimum falls afterwards", async () => {
    const group = { replace: { soak: "1h" } };
    const { kubellows, names, autoscaler, seen } = await start(1, group);
    await kubellows.change({ machine: { bootDelay: "4s" } });
    await fleet.run("replace", names[0]);
    await kubellows.step("Surging");
    await fleet.shop().allowDisruptions(0);
    await cluster.objects.readyNodes("workers", 2);
    await autoscaler.loops(ENOUGH_LOOPS);
    await fleet.shop().allowDisruptions(1);
    await kubellows.step("Soaking");
    await autoscaler.loops(ENOUGH_LOOPS);
    expect([await nodeNames(), seen.nodeNames.size]).toEqual([[...seen.nodeNames].sort(), 2]);
    expect(await kubellows.client.nodeGroups()).toMatchObject([{ minSize: 2 }]);

    await kubellows.change({ replace: { soak: "1s" } });
    await kubellows.settled(1);
    await fleet.shop().scale(0);
    await kubellows.settled(0);
    expect([autoscaler.scaleUps(), autoscaler.complaints()]).toEqual([[], []]);
  });

  test("a surge does not use up the room below the maximum", async () => {
    const { kubellows, names, autoscaler } = await start(1, { maxSize: 2, replace: { soak: "1h" } });
    await fleet.run("replace", names[0]);
    await kubellows.step("Soaking");
    await fleet.shop().scale(3);
    await inTime(async () => expect((await cluster.objects.pods()).filter(isReady)).toHaveLength(2));
    await autoscaler.loops(ENOUGH_LOOPS);
    expect([autoscaler.scaleUps(), autoscaler.complaints()]).toEqual([["workers=3"], []]);
  });

  test("a scale-down that began before the minimum rose is accepted", async () => {
    const flags = { "node-delete-delay-after-taint": "10s" };
    const { kubellows, autoscaler } = await start(2, { replace: { soak: "1h" } }, flags);
    await fleet.shop().scale(1);
    const [leaving] = await inTime(async () => {
      const nodes = await cluster.objects.nodes();
      const tainted = nodes.filter((node) => taintKeysOf(node).includes("ToBeDeletedByClusterAutoscaler"));
      expect(tainted).toHaveLength(1);
      return tainted.map(nameOf);
    });
    await fleet.run("replace", ...(await nodeNames()).filter((name) => name !== leaving));
    await kubellows.step("Soaking");
    await inTime(async () => expect(await nodeNames()).not.toContain(leaving));

    await kubellows.change({ replace: { soak: "1s" } });
    await kubellows.settled(1);
    await cluster.objects.readyPods(1);
    expect(autoscaler.complaints()).toEqual([]);
  });

  test("no surge begins while the autoscaler's own increase is booting", async () => {
    const { kubellows, names, autoscaler } = await start(1);
    await kubellows.change({ machine: { bootDelay: "1h" } });
    await fleet.shop().scale(2);
    await inTime(() => expect(autoscaler.scaleUps()).toEqual(["workers=2"]));
    await fleet.shop().allowDisruptions(1, 2);
    await fleet.run("replace", names[0]);
    await kubellows.step("Waiting");
    await autoscaler.loops(ENOUGH_LOOPS);
    expect((await kubellows.group()).members).toHaveLength(2);
  });

  test("when its own request times out, the surge member stays", async () => {
    // With slow, even loops its request times out a loop before it gives up on the machines themselves.
    const flags = { "max-node-provision-time": "7s", "scan-interval": "3s", "frequent-loops-enabled": false };
    const template = { ...labGroup("").template, startupTaints: ["example.com/cni:NoSchedule"] };
    const { kubellows, names, autoscaler } = await start(1, { template, maxSize: 3, revision: "1" }, flags);
    await kubellows.change({ machine: { startupDelay: "1h" } });
    await fleet.run("replace", names[0]);
    const both = (await cluster.objects.readyNodes("workers", 2)).map(nameOf);
    await kubellows.change({ machine: { startupDelay: "1h", bootDelay: "1h" } });
    await fleet.shop().scale(3);
    await inTime(() => expect(autoscaler.lines(/Scale-up timed out/)).not.toEqual([]));
    await fleet.shop().scale(1);
    await autoscaler.loops(2);
    // Earlier releases do not decrease the target size.
    if (autoscaler.version?.startsWith("1.36")) {
      expect(kubellows.logLines()).toContainEqual(
        expect.objectContaining({ method: "NodeGroupDecreaseTargetSize", outcome: "OK" }),
      );
    }
    expect(await nodeNames()).toEqual(both);

    await kubellows.change({ machine: {} });
    expect((await kubellows.settled(1))[0].nodeName).toBe(both.find((name) => name !== names[0]));
  });

  test("a surge of 100% does not make it call the group unhealthy", async () => {
    const { kubellows, autoscaler } = await start(5, { replace: { outdated: true, maxSurge: "100%" } });
    await kubellows.change({ machine: { bootDelay: "1h" } });
    await kubellows.step("Surging");
    await autoscaler.loops(ENOUGH_LOOPS);
    const query = [
      "configmap",
      "cluster-autoscaler-status",
      "--namespace=kube-system",
      "--output=jsonpath={.data.status}",
    ];
    const { nodeGroups } = parse(await cluster.plane.kubectl("get", ...query));
    expect(nodeGroups).toMatchObject([{ health: { status: "Healthy", cloudProviderTarget: 8 } }]);
  });

  test("the taints of a rollout do not get into the template, so the group still grows", async () => {
    const { kubellows, names, autoscaler } = await start(1, { replace: { soak: "1h" } });
    // What makes a Node the autoscaler's model is that it is Ready and not cordoned.
    await fleet.run("replace", names[0]);
    await kubellows.step("Soaking");
    const taints = (await fleet.node(names[0])).spec?.taints?.filter(({ key }) => key.includes("kubellows")) ?? [];
    expect(taints).toContainEqual(expect.objectContaining({ effect: "NoSchedule" }));
    await kubellows.change({ replace: { soak: "1s" } });
    const [{ nodeName }] = await kubellows.settled(1);
    await kubellows.change({ paused: true });
    await cluster.plane.client.request({
      method: "PATCH",
      path: `/api/v1/nodes/${nodeName}`,
      body: { spec: { taints } },
    });
    await autoscaler.stop();
    const fresh = await autoscale(kubellows);
    await fresh.loops(3);

    await kubellows.change({ paused: false });
    await fleet.shop().scale(2);
    await inTime(() => expect(fresh.scaleUps()).toEqual(["workers=2"]));
  });

  test("a restart of the autoscaler does not put a drained Node back into service", async () => {
    const { kubellows, names, autoscaler } = await start(1, { maxSize: 1, replace: { soak: "1h" } });
    await fleet.run("replace", names[0]);
    await kubellows.step("Soaking");
    await autoscaler.stop();
    await fleet.shop().scale(2);
    await (await autoscale(kubellows, { "cordon-node-before-terminating": true })).loops(ENOUGH_LOOPS);
    expect(marksOn(await fleet.node(names[0]))).toEqual(
      expect.arrayContaining(["cordon", expect.stringMatching(/draining/)]),
    );
    expect((await cluster.objects.pods()).map(({ spec }) => spec?.nodeName)).not.toContain(names[0]);
  });

  test("a hold keeps it from draining, and a release leaves someone else's scale-down-disabled", async () => {
    const { kubellows, names, autoscaler } = await start(2);
    await cluster.plane.kubectl("annotate", "node", names[1], `${SCALE_DOWN_DISABLED}=true`);
    expect(await fleet.run("hold", "--group", "workers", "--wait")).toMatchObject({ exitCode: 0 });
    await fleet.shop().scale(0);
    await autoscaler.loops(ENOUGH_LOOPS);
    expect(await nodeNames()).toHaveLength(2);

    expect(await fleet.run("release", "--group", "workers", "--wait")).toMatchObject({ exitCode: 0 });
    expect(await kubellows.settled(1)).toMatchObject([{ nodeName: names[1], held: false }]);
    expect(marksOn(await fleet.node(names[1]))).toEqual([SCALE_DOWN_DISABLED]);
    expect(autoscaler.complaints()).toEqual([]);
  });
});

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { describe, expect, jest, test } from "@jest/globals";
import { parse } from "yaml";
import { configMapStore } from "../../../src/state/config-map-store.js";
import { haveAutoscaler, startAutoscaler } from "../../support/autoscaler.js";
import { inTime, isReady, nameOf, taintKeysOf, wireNodeOf } from "../../support/cluster-objects.js";
import { haveControlPlane } from "../../support/control-plane.js";
import { blocksOf, marksOn, useFleet } from "../../support/fleet.js";
import { scratchDirectory } from "../../support/scratch.js";

jest.setTimeout(300_000);

const { CAPACITY_BUFFER_CRD: bufferDefinition } = process.env;
const withAutoscaler = haveAutoscaler() ? test : test.skip;

(haveControlPlane() ? describe : describe.skip)("the recipes in docs/tasks, as they are written", () => {
  const fleet = useFleet();
  const { cluster } = fleet;
  const autoscale = ({ address }: { address: string }, flags = {}) =>
    startAutoscaler({ kubeconfig: cluster.plane.kubeconfig, address, flags });
  async function follow(page: string) {
    const cwd = scratchDirectory();
    const env = { PATH: process.env.PATH, HOME: cwd, KUBECONFIG: cluster.plane.kubeconfig };
    await promisify(execFile)("sh", ["-ec", blocksOf(page, "sh").join("\n")], { cwd, env });
  }
  const [placeholders, buffer] = blocksOf("tasks/spare-capacity.md", "yaml");

  test("an uninstall leaves a pool's hosts on and untainted, and an operator's own cordon in place", async () => {
    const hosts = ["rack-1", "rack-2", "rack-3"];
    const machine = { hosts: hosts.map((name) => ({ name })) };
    const kubellows = await fleet.serve({ maxSize: 3, machine }, { kind: "pool" });
    await inTime(() => kubellows.client.increaseSize("workers", 3));
    await kubellows.settled(3);
    await kubellows.client.deleteNodes("workers", [wireNodeOf(await fleet.node("rack-1"))]);
    await kubellows.settled(2);
    await inTime(async () =>
      expect(taintKeysOf(await fleet.node("rack-1"))).toContain("ToBeDeletedByClusterAutoscaler"),
    );
    await cluster.plane.kubectl("taint", "node", "rack-2", "DeletionCandidateOfClusterAutoscaler=1:PreferNoSchedule");
    await cluster.plane.kubectl("cordon", "rack-3");
    expect(await fleet.run("hold", "rack-2", "rack-3", "--wait")).toMatchObject({ exitCode: 0 });

    await kubellows.change({ minSize: 3 });
    await kubellows.settled(3);
    await kubellows.stop();
    await follow("tasks/uninstall.md");

    await inTime(async () => {
      const nodes = await cluster.objects.nodes();
      expect(nodes.filter(isReady).map(nameOf)).toEqual(hosts);
      expect(nodes.map(marksOn)).toEqual([[], [], ["cordon"]]);
      expect(nodes.map(taintKeysOf)).toEqual([[], [], ["node.kubernetes.io/unschedulable"]]);
    });
  });

  test("a group's ConfigMap is backed up and restored", async () => {
    const open = () => configMapStore({ client: cluster.plane.client, namespace: "kubellows", clusterName: "prod" });
    const record = { kind: "machines", members: [{ name: "a", requestedAt: 1 }], tombstones: [] } as const;
    const store = open();
    await store.load("workers");
    await store.save("workers", record);
    await follow("tasks/back-up-and-restore.md");
    expect(await open().load("workers")).toEqual(record);
  });

  withAutoscaler("low-priority pods keep room for two more pods, and a real one starts at once", async () => {
    const kubellows = await fleet.serve({}, { bootDelay: "2s" });
    await fleet.applyManifest(placeholders);
    const autoscaler = await autoscale(kubellows);
    const spare = (await cluster.objects.readyPods(2)).map(({ spec }) => spec?.nodeName);

    await fleet.shop().deploy(1);
    const pods = await cluster.objects.readyPods(3);
    expect(spare).toContain(pods.find((pod) => nameOf(pod).startsWith("shop"))?.spec?.nodeName);
    await kubellows.settled(3);
    await fleet.shop().scale(0);
    await kubellows.settled(2);
    expect(autoscaler.complaints()).toEqual([]);
  });

  (bufferDefinition ? withAutoscaler : test.skip)("a CapacityBuffer does the same with no pods", async () => {
    await cluster.plane.kubectl("apply", "--server-side", "--filename", bufferDefinition ?? "");
    const kubellows = await fleet.serve({});
    await inTime(() => fleet.applyManifest(buffer));
    const flags = { "capacity-buffer-controller-enabled": true, "capacity-buffer-pod-injection-enabled": true };
    const autoscaler = await autoscale(kubellows, flags);
    await kubellows.settled(2);
    await autoscaler.loops(10);
    await kubellows.settled(2);

    await fleet.shop().deploy(1);
    await kubellows.settled(3);
    await cluster.plane.kubectl("delete", "capacitybuffer", "spare-capacity");
    await kubellows.settled(1);
  });

  withAutoscaler("a group for each zone gets an even share of a scale-up", async () => {
    const { groups } = parse(blocksOf("tasks/spread-over-zones.md", "yaml")[0]);
    const lines = blocksOf("tasks/spread-over-zones.md", "text")[0].trim().split("\n");
    const kubellows = await cluster.serve(cluster.settings(groups));
    await fleet.shop().deploy(4);
    await inTime(async () => expect(await cluster.objects.pods()).toHaveLength(4));
    await autoscale(kubellows, Object.fromEntries(lines.map((line) => line.slice(2).split("="))));
    await cluster.objects.readyPods(4);
    expect((await kubellows.status()).groups.map(({ targetSize }) => targetSize)).toEqual([2, 2]);
  });
});

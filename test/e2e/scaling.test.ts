import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, jest, test } from "@jest/globals";
import { inTime, nameOf, wireNodeOf } from "../support/cluster-objects.js";
import { haveControlPlane } from "../support/control-plane.js";
import type { Kubellows } from "../support/kubellows-process.js";
import { fakeNode } from "../support/provider-client.js";
import { labGroup, useSimulatedCluster } from "../support/simulated-cluster.js";

jest.setTimeout(300_000);

const FAILED_PRECONDITION = 9;

(haveControlPlane() ? describe : describe.skip)("scaling by RPC in a real cluster", () => {
  const cluster = useSimulatedCluster();
  const loaded = ({ client }: Kubellows, count = 1) =>
    inTime(async () => expect(await client.nodeGroups()).toHaveLength(count));
  const phasesBecome = (kubellows: Kubellows, phases: string[]) =>
    inTime(async () => {
      const { groups } = await kubellows.status();
      expect(groups.flatMap(({ members }) => members.map(({ phase }) => phase))).toEqual(phases);
    });

  test("Nodes register with the template's labels and taints, run pods, and only the deleted one goes", async () => {
    const template = {
      capacity: { cpu: 4, memory: "16Gi" },
      labels: { "example.com/tier": "batch", "node-role.kubernetes.io/worker": "" },
      taints: [{ key: "dedicated", value: "batch", effect: "NoSchedule" }],
    };
    const kubellows = await cluster.serve(cluster.settings([labGroup("workers", { template })]));
    await loaded(kubellows);
    await kubellows.client.increaseSize("workers", 2);
    const [doomed, kept] = await cluster.objects.readyNodes("workers", 2);
    for (const node of [doomed, kept]) {
      expect(node.metadata?.labels).toMatchObject(template.labels);
      expect(node.spec?.taints).toContainEqual(template.taints[0]);
    }
    await cluster.objects.runPods("app", 2, { tolerations: [{ key: "dedicated", value: "batch" }] });
    await inTime(async () => expect((await kubellows.status()).groups[0].pods).toEqual({ total: 2, ready: 2 }));

    await kubellows.client.deleteNodes("workers", [wireNodeOf(doomed)]);
    expect((await cluster.objects.readyNodes("workers", 1)).map(nameOf)).toEqual([nameOf(kept)]);
    await kubellows.client.deleteNodes("workers", [wireNodeOf(doomed)]);
    expect(await kubellows.client.instances("workers")).toMatchObject([{ id: kept.spec?.providerID }]);
  });

  test("an instance's id is what its Node carries, be that the driver's, none or another's", async () => {
    const schemes = { same: "simulated", empty: "simulated", other: "other" };
    const groups = Object.keys(schemes).map((id) => labGroup(id, { machine: { nodeProviderId: id } }));
    const kubellows = await cluster.serve(cluster.settings(groups));
    const { client } = kubellows;
    await loaded(kubellows, 3);
    await Promise.all(
      Object.entries(schemes).map(async ([id, scheme]) => {
        await client.increaseSize(id, 1);
        const node = await inTime(async () => {
          const [found] = await cluster.objects.readyNodes(id, 1);
          expect(found.spec?.providerID).toMatch(new RegExp(`^${scheme}://`));
          const running = { id: found.spec?.providerID, status: { instanceState: "instanceRunning" } };
          expect(await client.instances(id)).toMatchObject([running]);
          return wireNodeOf(found);
        });
        expect(await client.groupForNode({ providerID: node.providerID })).toMatchObject({ id });
        // As the autoscaler asks for an instance that it takes for unregistered, without a drain.
        await expect(client.deleteNodes(id, [fakeNode(node.providerID ?? "")])).rejects.toMatchObject({
          code: FAILED_PRECONDITION,
        });
        await client.deleteNodes(id, [node]);
      }),
    );
    await inTime(async () => expect(await cluster.objects.nodes()).toEqual([]));
  });

  test("changes made while the API server is down are completed once it is back", async () => {
    const kubellows = await cluster.serve(cluster.settings([labGroup("workers")]));
    await loaded(kubellows);
    await kubellows.client.increaseSize("workers", 2);
    const [doomed, kept] = await cluster.objects.readyNodes("workers", 2);
    await phasesBecome(kubellows, ["joined", "joined"]);

    await cluster.plane.stopApiServer();
    try {
      await kubellows.client.deleteNodes("workers", [wireNodeOf(doomed)]);
      await kubellows.client.increaseSize("workers", 1);
      await phasesBecome(kubellows, ["joined", "running"]);
    } finally {
      await cluster.plane.startApiServer();
    }

    await phasesBecome(kubellows, ["joined", "joined"]);
    const names = (await cluster.objects.readyNodes("workers", 2)).map(nameOf);
    expect(names).toContain(nameOf(kept));
    expect(names).not.toContain(nameOf(doomed));
  });

  test("with its state lost, it adopts the machines that have Nodes and can delete them", async () => {
    const first = await cluster.serve(
      cluster.settings([labGroup("workers", { machine: { nodeProviderId: "other" } })]),
    );
    await loaded(first);
    await first.client.increaseSize("workers", 2);
    const nodes = (await cluster.objects.readyNodes("workers", 2)).map(wireNodeOf);
    await first.stop("SIGKILL");
    rmSync(join(dirname(first.configFile), "state", "groups", "workers.json"));

    const second = await cluster.serve(first.configFile);
    await loaded(second);
    // At the first answer: a size of 0, however brief, would make the autoscaler ask for more.
    const ids = (await second.client.instances("workers")).map(({ id }) => id);
    expect(ids.sort()).toEqual(nodes.map(({ providerID }) => providerID).sort());
    await second.client.deleteNodes("workers", nodes);
    await cluster.objects.readyNodes("workers", 0);
    expect((await second.status()).groups).toMatchObject([{ targetSize: 0, members: [], unmatched: [] }]);
  });
});

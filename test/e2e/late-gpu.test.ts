import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { haveAutoscaler, startAutoscaler } from "../support/autoscaler.js";
import { inTime, taintKeysOf } from "../support/cluster-objects.js";
import { haveControlPlane } from "../support/control-plane.js";
import { scratchDirectory } from "../support/scratch.js";
import { labGroup, useSimulatedCluster } from "../support/simulated-cluster.js";

// Its machines register no Node, so that the test can play a kubelet whose device plugin never reports.
const DRIVER = `const machines = [];
export default { kind: "machines", open: () => ({
  list: async () => machines,
  create: async ({ name }) => void machines.push({ name, state: "running", providerId: "test://" + name }),
  delete: async () => {},
}) };`;

(haveAutoscaler() && haveControlPlane() ? describe : describe.skip)("with the real autoscaler", () => {
  const cluster = useSimulatedCluster();

  test.each([
    ["a GPU, whose label is supplied", "nvidia.com/gpu", ["gpu=1"]],
    ["a device that it knows no label for", "example.com/dongle", ["gpu=1", "gpu=2"]],
  ])(
    "a Node that is Ready before it reports %s (%s) gives the scale-ups %j",
    async (_, device, scaleUps) => {
      const { objects, plane } = cluster;
      const use = join(scratchDirectory(), "driver.mjs");
      writeFileSync(use, DRIVER);
      const capacity = { cpu: "4", memory: "16Gi", pods: "110" };
      const groups = [labGroup("gpu", { template: { capacity: { ...capacity, [device]: 1 } } })];
      const kubellows = await cluster.serve({
        ...cluster.settings(groups),
        drivers: { lab: { use, pollInterval: "1s" } },
      });
      const flags = { "scale-down-unneeded-time": "1h" };
      const autoscaler = await startAutoscaler({ kubeconfig: plane.kubeconfig, address: kubellows.address, flags });
      await objects.runPods("train", 1, {
        containers: [{ name: "app", image: "example.com/app", resources: { limits: { [device]: 1 } } }],
      });
      const name = await inTime(async () => (await kubellows.status()).groups[0].members[0].name);

      const status = (ready: string) => {
        const time = new Date().toISOString();
        const conditions = [{ type: "Ready", status: ready, lastHeartbeatTime: time, lastTransitionTime: time }];
        return { capacity, allocatable: capacity, conditions };
      };
      const body = { metadata: { name }, spec: { providerID: `test://${name}` }, status: status("False") };
      await plane.client.request({ method: "POST", path: "/api/v1/nodes", body });
      await inTime(async () => expect(await objects.nodes("gpu")).toHaveLength(1));
      await inTime(async () => {
        await plane.client.request({
          method: "PATCH",
          path: `/api/v1/nodes/${name}/status`,
          body: { status: status("True") },
        });
        expect((await objects.nodes("gpu")).flatMap(taintKeysOf)).not.toContain("node.kubernetes.io/not-ready");
      });
      await autoscaler.loops(10);
      expect(autoscaler.scaleUps()).toEqual(scaleUps);
    },
    300_000,
  );
});

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { haveAutoscaler, startAutoscaler } from "../support/autoscaler.js";
import { inTime } from "../support/cluster-objects.js";
import { haveControlPlane } from "../support/control-plane.js";
import { providerMethods, type WireNode } from "../support/provider-client.js";
import { RECORDED_GROUPS, RECORDINGS_DIRECTORY, type Recording } from "../support/recorded-requests.js";
import { startRecordingProxy } from "../support/recording-proxy.js";
import { useSimulatedCluster } from "../support/simulated-cluster.js";

interface Request {
  id?: string;
  node?: WireNode;
  nodes?: WireNode[];
}

/** What the request is about, or undefined if it is not worth keeping. */
function subjectOf(rpc: string, bytes: Buffer) {
  const { id, node, nodes } = providerMethods[rpc].requestDeserialize(bytes) as Request;
  const first = node ?? nodes?.[0];
  if (rpc === "PricingPodPrice") return bytes.includes("example.com/app") ? "pending" : "synthetic";
  if (rpc === "PricingNodePrice") return first?.name?.includes("-workers-") ? "workers" : undefined;
  if (first?.annotations?.["k8s.io/cluster-autoscaler/fake-node-reason"] === "create-error") return "failed";
  if (first?.name?.includes("://") && first.name.includes("test-stuck-")) return "stuck";
  if (first)
    return first.name?.startsWith("test-workers-") && first.labels?.["kubellows.dev/group"] ? "joined" : undefined;
  if (rpc === "NodeGroupDecreaseTargetSize") return id;
  if (id === undefined) return "empty";
  return id === "stuck" ? undefined : id;
}

(haveAutoscaler() && haveControlPlane() ? describe : describe.skip)("the real cluster-autoscaler", () => {
  const cluster = useSimulatedCluster();

  test("has every RPC answered, gives up on a machine that never boots, and leaves kubellows serving", async () => {
    // An instance's id changes once it is listed, which restarts the autoscaler's timer for unregistered instances.
    // With the lag, the scale-up as a whole times out first, and only that leads to a DecreaseTargetSize.
    const kubellows = await cluster.serve(cluster.settings(RECORDED_GROUPS, { listLag: "3s" }));
    const proxy = await startRecordingProxy(kubellows.client);
    const sizesBecome = (sizes: number[]) =>
      inTime(async () => expect((await kubellows.status()).groups.map(({ members }) => members.length)).toEqual(sizes));
    try {
      await cluster.objects.runPods("app", 2);
      await inTime(async () => expect(await cluster.objects.pods()).toHaveLength(2));
      // Unlike the stock values, these can reach a reply only by way of the request.
      const defaults = {
        "scale-down-gpu-utilization-threshold": 0.7,
        "scale-down-unready-time": "7m",
        "max-node-provision-time": "9m",
      };
      const flags = { expander: "price", ...defaults };
      const autoscaler = await startAutoscaler({ kubeconfig: cluster.plane.kubeconfig, address: proxy.address, flags });
      await cluster.objects.readyPods(2);
      await cluster.objects.scalePods("app", 0);
      await sizesBecome([0, 0, 0]);

      const nodeSelector = { "kubellows.dev/group": "stuck" };
      await cluster.objects.runPods("waiting", 1, {
        nodeSelector,
        tolerations: [{ key: "stuck", operator: "Exists" }],
      });
      await inTime(() =>
        expect(autoscaler.lines(/Scale-up timed out for node group stuck|Removing .*unregistered/)).not.toEqual([]),
      );
      await sizesBecome([0, 0, 0]);
      await autoscaler.loops(2);
      await autoscaler.stop();
      expect(autoscaler.complaints()).toEqual([]);
      expect(await kubellows.client.nodeGroups()).toHaveLength(3);

      const recording: Recording = {};
      for (const { rpc, bytes } of proxy.requests) {
        const subject = subjectOf(rpc, bytes);
        if (subject) (recording[rpc] ??= {})[subject] ??= bytes.toString("base64");
      }
      // Before 1.36 the autoscaler deletes an instance that is late, and has no occasion to decrease a size.
      const expected = Object.keys(providerMethods).filter((rpc) => rpc !== "NodeGroupDecreaseTargetSize");
      expect(Object.keys(recording)).toEqual(expect.arrayContaining(expected));
      if (process.env.RECORD_AUTOSCALER_REQUESTS) {
        writeFileSync(
          join(RECORDINGS_DIRECTORY, `${autoscaler.version}.json`),
          `${JSON.stringify(recording, undefined, 2)}\n`,
        );
      }
    } finally {
      proxy.stop();
    }
  }, 400_000);
});

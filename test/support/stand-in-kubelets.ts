import { setTimeout } from "node:timers/promises";
import type { KubeClient } from "../../src/cluster/api/client.js";
import { clusterObjects, isReady, nameOf } from "./cluster-objects.js";

/** A machine as its backend shows it to an administrator, with what its kubelet would report. */
export interface BackendMachine {
  name: string;
  isRunning: boolean;
  providerId?: string;
  systemUuid?: string;
}

const HEARTBEAT_MS = 10_000;
const STRATEGIC_MERGE = "application/strategic-merge-patch+json";

/**
 * Plays the kubelets of machines that cannot boot: each running one registers a Ready Node once, and its pods start
 * and stop. The returned function ends that.
 */
export function startStandInKubelets(
  client: KubeClient,
  machines: () => Promise<BackendMachine[]>,
  capacity: Record<string, string>,
) {
  const heardAt = new Map<string, number>();
  const readyNow = () => [{ type: "Ready", status: "True", lastHeartbeatTime: new Date().toISOString() }];
  const patchStatus = (path: string, status: object) =>
    client.request({ method: "PATCH", path: `${path}/status`, contentType: STRATEGIC_MERGE, body: { status } });

  async function report({ name, providerId, systemUuid }: BackendMachine) {
    if (!heardAt.has(name)) {
      const labels = { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64" };
      const resources = { ...capacity, pods: "110" };
      const conditions = readyNow().map((ready) => ({ ...ready, lastTransitionTime: ready.lastHeartbeatTime }));
      const status = { capacity: resources, allocatable: resources, nodeInfo: { systemUUID: systemUuid }, conditions };
      const body = { metadata: { name, labels }, spec: { providerID: providerId }, status };
      await client.request({ method: "POST", path: "/api/v1/nodes", body });
    } else if (Date.now() - heardAt.get(name)! > HEARTBEAT_MS) {
      await patchStatus(`/api/v1/nodes/${name}`, { conditions: readyNow() });
    } else return;
    heardAt.set(name, Date.now());
  }

  async function round() {
    const running = (await machines()).filter(({ isRunning }) => isRunning);
    // A Node or a pod may be deleted at any moment, and the next round sees to whatever else has failed.
    await Promise.allSettled(running.map(report));
    for (const pod of await clusterObjects(client).pods()) {
      if (!running.some(({ name }) => name === pod.spec?.nodeName)) continue;
      const path = `/api/v1/namespaces/default/pods/${nameOf(pod)}`;
      if (pod.metadata?.deletionTimestamp)
        await client.request({ method: "DELETE", path, body: { gracePeriodSeconds: 0 } });
      else if (!isReady(pod))
        await patchStatus(path, { phase: "Running", conditions: [{ type: "Ready", status: "True" }] });
    }
  }

  let isStopped = false;
  const loop = (async () => {
    for (; !isStopped; await setTimeout(500)) await round().catch(() => {});
  })();
  return () => ((isStopped = true), loop);
}

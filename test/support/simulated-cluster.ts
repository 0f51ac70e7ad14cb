import { afterAll, afterEach, beforeAll } from "@jest/globals";
import { killAutoscalers } from "./autoscaler.js";
import { clusterObjects, type ClusterObjects } from "./cluster-objects.js";
import { startControlPlane, type ControlPlane } from "./control-plane.js";
import { startKubellows, type Kubellows } from "./kubellows-process.js";

/** A group of the driver `lab`, whose Nodes have four cores. */
export function labGroup(id: string, settings: object = {}) {
  return { id, driver: "lab", maxSize: 10, template: { capacity: { cpu: 4, memory: "16Gi" } }, ...settings };
}

/** Gives the enclosing `describe` a real control plane, which is emptied after each test. */
export function useSimulatedCluster() {
  const started: Kubellows[] = [];
  const cluster = {
    plane: undefined as unknown as ControlPlane,
    objects: undefined as unknown as ClusterObjects,

    /** A configuration with the simulated driver as `lab`. */
    settings: (groups: object[], options: object = {}) => ({
      kubernetes: { kubeconfig: cluster.plane.kubeconfig },
      drivers: { lab: { use: "simulated", pollInterval: "1s", options: { bootDelay: "200ms", ...options } } },
      groups,
    }),

    /** Like startKubellows, but it is killed after the test. */
    async serve(...args: Parameters<typeof startKubellows>) {
      const kubellows = await startKubellows(...args);
      started.push(kubellows);
      return kubellows;
    },
  };
  beforeAll(async () => {
    cluster.plane = await startControlPlane({ controllers: true });
    cluster.objects = clusterObjects(cluster.plane.client);
  }, 180_000);
  afterEach(async () => {
    await killAutoscalers();
    await Promise.all(started.splice(0).map(({ stop }) => stop("SIGKILL")));
    await cluster.objects.clear();
  });
  afterAll(() => cluster.plane.stop());
  return cluster;
}

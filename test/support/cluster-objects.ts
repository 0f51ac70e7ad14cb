import { expect } from "@jest/globals";
import type { V1Node, V1Pod } from "@kubernetes/client-node";
import type { KubeClient } from "../../src/cluster/api/client.js";
import { eventually } from "./eventually.js";

const NODES = "/api/v1/nodes";
const PODS = "/api/v1/namespaces/default/pods";
export const DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments";
export const BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
const REPLICA_SETS = "/apis/apps/v1/namespaces/default/replicasets";

/** Waits for something that takes several programs a few rounds each. */
export const inTime = <T>(check: () => T | Promise<T>) => eventually(check, { timeoutMs: 120_000, intervalMs: 250 });

export const isReady = ({ status }: V1Node | V1Pod) =>
  status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") === true;

export const nameOf = ({ metadata }: V1Node | V1Pod) => metadata?.name ?? "";

export const taintKeysOf = ({ spec }: V1Node) => (spec?.taints ?? []).map(({ key }) => key);

/** The Node as the autoscaler describes it in a request. */
export const wireNodeOf = (node: V1Node) => ({ name: nameOf(node), providerID: node.spec?.providerID });

/** What the scaling tests do to a cluster's Nodes and pods. */
export function clusterObjects(client: KubeClient) {
  const list = async <T>(path: string, labelSelector?: string) =>
    (await client.request<{ items: T[] }>({ method: "GET", path, query: labelSelector ? { labelSelector } : {} }))
      .items;
  const nodes = (groupId?: string) => list<V1Node>(NODES, groupId && `kubellows.dev/group=${groupId}`);
  const pods = () => list<V1Pod>(PODS);
  return {
    nodes,
    pods,

    /** Waits until the group has that many Nodes, all of them Ready. */
    readyNodes: (groupId: string, count: number) =>
      inTime(async () => {
        const found = await nodes(groupId);
        expect(found.map(isReady)).toEqual(Array(count).fill(true));
        return found;
      }),

    /** Waits until there are that many pods, all of them Ready. */
    readyPods: (count: number) =>
      inTime(async () => {
        const found = await pods();
        expect(found.map(isReady)).toEqual(Array(count).fill(true));
        return found;
      }),

    /** Starts a ReplicaSet. By default each pod needs a Node of four cores to itself. */
    async runPods(name: string, replicas: number, podSpec: object = {}) {
      const labels = { app: name };
      const containers = [{ name, image: "example.com/app", resources: { requests: { cpu: "3", memory: "1Gi" } } }];
      const template = { metadata: { labels }, spec: { containers, terminationGracePeriodSeconds: 1, ...podSpec } };
      const body = { metadata: { name }, spec: { replicas, selector: { matchLabels: labels }, template } };
      await client.request({ method: "POST", path: REPLICA_SETS, body });
    },

    /** Makes a volume and, in `default`, a claim of the same name that is bound to it. */
    async bindVolume(name: string, { labels, spec }: { labels?: object; spec?: object } = {}) {
      const common = { accessModes: ["ReadWriteMany"], storageClassName: "" };
      const source = { capacity: { storage: "1Gi" }, nfs: { server: "files.example.com", path: "/" } };
      const volume = { metadata: { name, labels }, spec: { ...common, ...source, ...spec } };
      await client.request({ method: "POST", path: "/api/v1/persistentvolumes", body: volume });
      const path = "/api/v1/namespaces/default/persistentvolumeclaims";
      const claim = {
        metadata: { name },
        spec: { ...common, volumeName: name, resources: { requests: source.capacity } },
      };
      await client.request({ method: "POST", path, body: claim });
      await inTime(async () =>
        expect(await client.request({ method: "GET", path: `${path}/${name}` })).toMatchObject({
          status: { phase: "Bound" },
        }),
      );
    },

    /** A pod with no controller. */
    createPod: (name: string, spec: object) =>
      client.request({ method: "POST", path: PODS, body: { metadata: { name }, spec } }),

    scalePods: (name: string, replicas: number) =>
      client.request({ method: "PATCH", path: `${REPLICA_SETS}/${name}`, body: { spec: { replicas } } }),

    async clear() {
      for (const path of [DEPLOYMENTS, REPLICA_SETS, BUDGETS]) await client.request({ method: "DELETE", path });
      await client.request({ method: "DELETE", path: NODES });
      await inTime(async () => {
        await client.request({ method: "DELETE", path: PODS, body: { gracePeriodSeconds: 0 } });
        expect(await pods()).toEqual([]);
      });
    },
  };
}

export type ClusterObjects = ReturnType<typeof clusterObjects>;

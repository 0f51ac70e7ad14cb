import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, beforeAll, expect } from "@jest/globals";
import type { V1Node, V1Pod } from "@kubernetes/client-node";
import { parseAllDocuments } from "yaml";
import type { KubeClient } from "../../src/cluster/api/client.js";
import { watchResource } from "../../src/cluster/watch/watch.js";
import { systemClock } from "../../src/support/clock.js";
import { packagePath } from "../../src/support/package-path.js";
import { BUDGETS, DEPLOYMENTS, inTime, isReady, nameOf, taintKeysOf } from "./cluster-objects.js";
import { runKubellows, spawnKubellows, writeConfig, type Kubellows } from "./kubellows-process.js";
import { silentLog } from "./log.js";
import { scratchDirectory } from "./scratch.js";
import { labGroup, useSimulatedCluster } from "./simulated-cluster.js";

const watches: { stop(): void }[] = [];

afterEach(() => watches.splice(0).forEach((watch) => watch.stop()));

/** Whatever a replacement, a repair or a hold may put on a Node, and must take off again. */
export function marksOn(node: V1Node) {
  const annotations = Object.keys(node.metadata?.annotations ?? {});
  return [
    ...annotations.filter((key) => /kubellows.dev\/(replace|remove|marks|requested-for)|scale-down-disabled/.test(key)),
    ...taintKeysOf(node).filter((key) => /kubellows|out-of-service/.test(key)),
    ...(node.spec?.unschedulable ? ["cordon"] : []),
  ];
}

/** The code blocks of one language on a page under docs/. */
export function blocksOf(page: string, language: string) {
  const text = readFileSync(packagePath(`docs/${page}`), "utf8");
  return [...text.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"))].map(([, block]) => block);
}

/** Follows every change to Nodes and pods from now until the test ends, so that no brief state is missed. */
export async function recordCluster(client: KubeClient) {
  const seen = {
    nodeNames: new Set<string>(),
    mostNodes: 0,
    fewestReadyPods: Infinity,
    unschedulable: new Set<string>(),
  };
  const common = { client, clock: systemClock, log: silentLog, onHealth: () => {} };
  const nodes = watchResource<V1Node, V1Node>({
    ...common,
    path: "/api/v1/nodes",
    slim: (node) => node,
    onChange: look,
  });
  const path = "/api/v1/namespaces/default/pods";
  const pods = watchResource<V1Pod, V1Pod>({ ...common, path, slim: (pod) => pod, onChange: look });
  watches.push(nodes, pods);
  let isSynced = false;

  function look() {
    if (!isSynced) return;
    const running = [...nodes.records.values()].filter(isReady);
    for (const node of running) seen.nodeNames.add(nameOf(node));
    seen.mostNodes = Math.max(seen.mostNodes, running.length);
    const live = [...pods.records.values()].filter(({ metadata }) => !metadata?.deletionTimestamp);
    seen.fewestReadyPods = Math.min(seen.fewestReadyPods, live.filter(isReady).length);
    for (const pod of live) {
      if (pod.status?.conditions?.some(({ reason }) => reason === "Unschedulable")) seen.unschedulable.add(nameOf(pod));
    }
  }

  await inTime(() => expect([nodes.health.state, pods.health.state]).toEqual(["fresh", "fresh"]));
  isSynced = true;
  look();
  return seen;
}

/** The Deployment `shop` and its budget. By default each pod needs a Node of four cores to itself. */
export function shopOn(client: KubeClient) {
  const labels = { app: "shop" };
  const [metadata, selector] = [{ name: "shop" }, { matchLabels: labels }];
  const patch = (path: string, spec: object) =>
    client.request({ method: "PATCH", path: `${path}/shop`, body: { spec } });
  return {
    async deploy(replicas: number, podSpec: object = {}) {
      const containers = [{ name: "app", image: "example.com/app", resources: { requests: { cpu: "3" } } }];
      const template = { metadata: { labels }, spec: { containers, terminationGracePeriodSeconds: 1, ...podSpec } };
      await client.request({
        method: "POST",
        path: DEPLOYMENTS,
        body: { metadata, spec: { replicas, selector, template } },
      });
      await client.request({
        method: "POST",
        path: BUDGETS,
        body: { metadata, spec: { selector, maxUnavailable: 1 } },
      });
    },
    scale: (replicas: number) => patch(DEPLOYMENTS, { replicas }),
    /** Resolves once the budget's controller has caught up. */
    async allowDisruptions(count: number, maxUnavailable = count) {
      await patch(BUDGETS, { maxUnavailable });
      await inTime(async () =>
        expect(await client.request({ method: "GET", path: `${BUDGETS}/shop` })).toMatchObject({
          status: { disruptionsAllowed: count },
        }),
      );
    },
    async remove() {
      for (const path of [DEPLOYMENTS, BUDGETS]) await client.request({ method: "DELETE", path });
    },
  };
}

/** Questions about the first group of a running kubellows. */
export function statusOf(kubellows: Kubellows) {
  const group = async () => (await kubellows.status()).groups[0];
  return {
    group,
    /** Waits until the condition UpToDate has that reason, and gives its message. */
    rollout: (reason: string) =>
      inTime(async () => {
        const condition = (await group()).conditions.find(({ type }) => type === "UpToDate");
        expect(condition).toEqual(expect.objectContaining({ reason }));
        return condition?.message;
      }),
    /** Waits until a member is at that step, and gives it. */
    step: (step: string) =>
      inTime(async () => {
        const { members } = await group();
        expect(members.map(({ retiring }) => retiring?.step)).toContain(step);
        return members.filter(({ retiring }) => retiring?.step === step)[0];
      }),
    /** Waits until the group has that many members, all ready and none on its way out. */
    settled: (count: number) =>
      inTime(async () => {
        const { members } = await group();
        expect(members.map(({ ready, retiring }) => retiring ?? ready)).toEqual(Array(count).fill(true));
        return members;
      }),
  };
}

/** Gives the enclosing `describe` a control plane, on which kubellows has only the rights that the chart grants. */
export function useFleet() {
  const cluster = useSimulatedCluster();
  let kubeconfig: string;
  const commandLine = (args: string[]) => [...args, "--kubeconfig", cluster.plane.kubeconfig];

  beforeAll(async () => {
    const { plane } = cluster;
    await plane.kubectl("create", "namespace", "kubellows");
    const manifests = parseAllDocuments(readFileSync(packagePath("examples/manifests/kubellows.yaml"), "utf8"));
    const items = manifests.map((document) => document.toJS()).filter(({ kind }) => /Role|ServiceAccount/.test(kind));
    await applyManifest(JSON.stringify({ apiVersion: "v1", kind: "List", items }));
    kubeconfig = plane.kubeconfigFor(
      (await plane.kubectl("create", "token", "kubellows", "-n", "kubellows", "--duration=4h")).trim(),
    );
  }, 180_000);

  async function applyManifest(text: string) {
    const file = join(scratchDirectory(), "manifest.yaml");
    writeFileSync(file, text);
    await cluster.plane.kubectl("apply", "--filename", file);
  }

  /** Serves the group `workers`, with a short soak. */
  async function serve(group: Record<string, unknown>, options: object = {}) {
    const settingsFor = ({ replace, ...rest }: Record<string, unknown>) => ({
      ...cluster.settings([labGroup("workers", { ...rest, replace: { soak: "1s", ...(replace as object) } })], options),
      kubernetes: { kubeconfig, namespace: "kubellows" },
    });
    const withStatus = (kubellows: Kubellows) => ({
      ...kubellows,
      ...statusOf(kubellows),
      /** Changes keys of the group in the file. */
      write(keys: object) {
        writeConfig(settingsFor(Object.assign(group, keys)), dirname(kubellows.configFile));
      },
      /** The same, and resolves once that is in force. */
      async change(keys: object) {
        const reloads = () => kubellows.logLines().filter(({ msg }) => msg === "configuration reloaded").length;
        const before = reloads();
        this.write(keys);
        kubellows.child.kill("SIGHUP");
        await inTime(() => expect(reloads()).toBeGreaterThan(before));
      },
      async killAndRestart() {
        await kubellows.stop("SIGKILL");
        return withStatus(await cluster.serve(kubellows.configFile));
      },
    });
    return withStatus(await cluster.serve(settingsFor(group)));
  }

  return {
    cluster,
    applyManifest,
    serve,
    shop: () => shopOn(cluster.plane.client),
    record: () => recordCluster(cluster.plane.client),
    node: (name: string) => cluster.plane.client.request<V1Node>({ method: "GET", path: `/api/v1/nodes/${name}` }),
    /** An operator's command, to its end or in the background. */
    run: (...args: string[]) => runKubellows(commandLine(args)),
    spawn: (...args: string[]) => spawnKubellows(commandLine(args)),

    /** A group at its minimum of `size`, with one pod of `shop` on each member. */
    async busyGroup(size: number, group: object = {}, options: object = {}) {
      const kubellows = await serve({ minSize: size, ...group }, options);
      const names = (await kubellows.settled(size)).map(({ nodeName = "" }) => nodeName);
      await shopOn(cluster.plane.client).deploy(size);
      await cluster.objects.readyPods(size);
      await shopOn(cluster.plane.client).allowDisruptions(1);
      return { kubellows, names };
    },

    /** Waits until no Node that is Ready carries a mark. */
    unmarked: () =>
      inTime(async () => expect((await cluster.objects.nodes()).filter(isReady).flatMap(marksOn)).toEqual([])),
  };
}

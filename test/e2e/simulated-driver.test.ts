import type { V1Deployment, V1Job, V1Lease, V1Node, V1Pod } from "@kubernetes/client-node";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import type { KubeClient, KubeRequest } from "../../src/cluster/api/client.js";
import { taintKeysOf } from "../support/cluster-objects.js";
import { haveControlPlane, startControlPlane, type ControlPlane } from "../support/control-plane.js";
import { eventually } from "../support/eventually.js";
import { recordingLog } from "../support/log.js";
import { scratchDirectory } from "../support/scratch.js";
import { callAbout, openSimulated } from "../support/simulated-driver.js";

const NODES = "/api/v1/nodes";
const PODS = "/api/v1/namespaces/default/pods";
const QUICK = { bootDelay: "0s", jobDuration: "1s", heartbeatInterval: "500ms" };
const containers = [{ name: "app", image: "example.com/app" }];
const capacity = { cpu: 4, memory: 2 ** 34, pods: 110 };

/** A group whose Nodes carry the label `group`. */
function group(id: string, machine: object = {}, extra: object = {}) {
  const taints = [{ key: "spot", effect: "PreferNoSchedule" as const }];
  const template = {
    capacity,
    allocatable: { ...capacity, cpu: 3.9 },
    labels: { group: id },
    taints,
    startupTaints: [],
    ...extra,
  };
  return callAbout({ id, machine, template });
}

(haveControlPlane() ? describe : describe.skip)("simulated machines in a cluster", () => {
  let plane: ControlPlane;
  let cluster: KubeClient;
  const get = <T>(path: string) => cluster.request<T>({ method: "GET", path });
  const post = (path: string, body: object) => cluster.request({ method: "POST", path, body });
  const patch = (path: string, body: object) =>
    cluster.request({ method: "PATCH", path, body, contentType: "application/strategic-merge-patch+json" });
  const runPod = (name: string, nodeName: string) => post(PODS, { metadata: { name }, spec: { nodeName, containers } });
  const readiness = ({ status }: V1Node | V1Pod) => status?.conditions?.find(({ type }) => type === "Ready")?.status;
  const once = <T extends V1Node | V1Pod = V1Node>(path: string, ready: string) =>
    eventually(async () => {
      const object = await get<T>(path);
      expect(readiness(object)).toBe(ready);
      return object;
    });

  /** Renewals of the Lease. Two are time enough for the driver to have done anything that it was going to. */
  async function heartbeats(name: string, count = 2) {
    const seen = new Set();
    await eventually(async () => {
      const lease = await get<V1Lease>(`/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${name}`);
      expect(seen.add(lease.spec?.renewTime).size).toBeGreaterThan(count);
    });
  }

  beforeAll(async () => {
    plane = await startControlPlane({ controllers: true });
    cluster = plane.client;
  }, 180_000);
  afterAll(() => plane.stop());

  test("a Deployment becomes available and scales away, and a Job completes", async () => {
    const cloud = await openSimulated("machines", { ...QUICK, bootDelay: "200ms" }, { cluster });
    const web = group("web");
    await Promise.all(["web-1", "web-2"].map((name) => cloud.create({ name }, web)));
    const initContainers = [
      { name: "setup", image: "example.com/setup" },
      { name: "proxy", image: "example.com/proxy", restartPolicy: "Always" },
    ];
    const spec = { nodeSelector: { group: "web" }, containers, initContainers };
    const deployments = "/apis/apps/v1/namespaces/default/deployments";
    const jobs = "/apis/batch/v1/namespaces/default/jobs";
    const labels = { app: "shop" };
    await post(deployments, {
      metadata: { name: "shop" },
      spec: { replicas: 3, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    });
    await post(jobs, { metadata: { name: "once" }, spec: { template: { spec: { ...spec, restartPolicy: "Never" } } } });
    await eventually(
      async () => expect((await get<V1Deployment>(`${deployments}/shop`)).status?.availableReplicas).toBe(3),
      { timeoutMs: 120_000 },
    );
    await eventually(async () => expect((await get<V1Job>(`${jobs}/once`)).status?.succeeded).toBe(1));
    await patch(`${deployments}/shop`, { spec: { replicas: 0 } });
    await eventually(async () => expect(await get(`${PODS}?labelSelector=app`)).toMatchObject({ items: [] }));
  }, 180_000);

  test("a Node is made from the template, and its deletion is left to others", async () => {
    const cloud = await openSimulated("machines", QUICK, { cluster });
    const plain = group("plain");
    await cloud.create({ name: "plain-1" }, plain);
    await cloud.create({ name: "empty-1" }, group("empty", { nodeProviderId: "empty" }));
    await cloud.create({ name: "other-1" }, group("other", { nodeProviderId: "other" }));
    await cloud.create({ name: "never-1" }, group("never", { joins: false }));
    const [machine] = await cloud.list(plain);
    expect(await once(`${NODES}/plain-1`, "True")).toMatchObject({
      metadata: { labels: { group: "plain", "kubernetes.io/hostname": "plain-1", "kubernetes.io/os": "linux" } },
      spec: { providerID: machine?.providerId, taints: expect.arrayContaining([...plain.group.template.taints]) },
      status: {
        capacity: { memory: "16Gi" },
        allocatable: { cpu: "3900m" },
        nodeInfo: { systemUUID: machine?.systemUuid },
      },
    });
    expect((await once(`${NODES}/empty-1`, "True")).spec?.providerID).toBeUndefined();
    expect((await once(`${NODES}/other-1`, "True")).spec?.providerID).toMatch(/^other:/);

    await cloud.delete({ name: "plain-1" }, plain);
    await once(`${NODES}/plain-1`, "Unknown");
    for (const name of ["plain-1", "empty-1"]) await cluster.request({ method: "DELETE", path: `${NODES}/${name}` });
    await heartbeats("other-1");
    for (const name of ["plain-1", "empty-1", "never-1"]) {
      await expect(get(`${NODES}/${name}`)).rejects.toMatchObject({ status: 404 });
    }
  });

  test("a delete returns only when no Node can appear for the machine any more", async () => {
    let letThrough: (() => void) | undefined;
    const request = async <T>(call: KubeRequest) => {
      if (call.method === "POST") await new Promise<void>((resolve) => (letThrough = resolve));
      return cluster.request<T>(call);
    };
    const slow = { request, stream: cluster.stream.bind(cluster), close() {} };
    const cloud = await openSimulated("machines", QUICK, { cluster: slow });
    const brief = group("brief");
    await cloud.create({ name: "brief-1" }, brief);
    await eventually(() => expect(letThrough).toBeDefined());
    let returned = false;
    const deletion = cloud.delete({ name: "brief-1" }, brief).then(() => (returned = true));
    await cloud.create({ name: "brief-2" }, group("idle", { joins: false }));
    await get(NODES);
    const returnedEarly = returned;
    letThrough?.();
    await deletion;
    expect(returnedEarly).toBe(false);
    await once(`${NODES}/brief-1`, "Unknown");
  });

  test("a host's Node stays while it is off, and reports afresh with its taints and cordon as they were", async () => {
    const pool = await openSimulated("pool", QUICK, { cluster });
    const rack = group("rack", { hosts: [{ name: "host-1" }] });
    const path = `${NODES}/host-1`;
    await pool.powerOn({ name: "host-1" }, rack);
    const first = await once(path, "True");
    await pool.powerOff({ name: "host-1" }, rack);
    await once(path, "Unknown");
    await plane.kubectl("taint", "node", "host-1", "kept=yes:NoSchedule");
    await plane.kubectl("cordon", "host-1");
    await pool.powerOn({ name: "host-1" }, rack);
    const second = await once(path, "True");
    expect(second.metadata?.uid).toBe(first.metadata?.uid);
    expect(second.status?.nodeInfo?.bootID).not.toBe(first.status?.nodeInfo?.bootID);
    expect(second.spec?.unschedulable).toBe(true);
    expect(second.spec?.taints?.map(({ key }) => key)).toContain("kept");
  });

  test("a Node has a CSINode and its address, and start-up taints until their time is up", async () => {
    const cloud = await openSimulated("machines", QUICK, { cluster });
    const address = { ip: "192.0.2.7", prefixLength: 24, nameservers: [] };
    const startupTaints = [{ key: "cni-missing", effect: "NoSchedule" as const }];
    await cloud.create({ name: "slow-1" }, group("slow", { startupDelay: "1h" }, { startupTaints }));
    await cloud.create({ name: "quick-1", address }, group("quick", { startupDelay: "1s" }, { startupTaints }));
    await eventually(async () => expect(taintKeysOf(await once(`${NODES}/quick-1`, "True"))).toEqual(["spot"]));
    expect(taintKeysOf(await once(`${NODES}/slow-1`, "True"))).toContain("cni-missing");
    const { metadata, status } = await get<V1Node>(`${NODES}/quick-1`);
    expect(status?.addresses).toContainEqual({ type: "InternalIP", address: address.ip });
    expect(await get("/apis/storage.k8s.io/v1/csinodes/quick-1")).toMatchObject({
      metadata: { ownerReferences: [{ uid: metadata?.uid }] },
    });
  });

  test("a machine keeps the image that it was created with, and a bad one breaks pods until they are evicted", async () => {
    const cloud = await openSimulated("machines", QUICK, { cluster });
    for (const pods of ["run", "crash", "unready"]) {
      await cloud.create({ name: `${pods}-1` }, group("images", { image: pods, pods }));
    }
    await cloud.list(group("images", { joins: false }));
    for (const pods of ["run", "crash", "unready"]) await runPod(`on-${pods}`, `${pods}-1`);
    await once(`${PODS}/on-run`, "True");
    const stateOn = async (pods: string) =>
      (await once<V1Pod>(`${PODS}/on-${pods}`, "False")).status?.containerStatuses?.[0]?.state;
    expect(await stateOn("crash")).toEqual({ waiting: { reason: "CrashLoopBackOff" } });
    expect(await stateOn("unready")).toHaveProperty("running");
    expect((await once(`${NODES}/crash-1`, "True")).status?.nodeInfo?.osImage).toBe("crash");
    await post(`${PODS}/on-crash/eviction`, {
      apiVersion: "policy/v1",
      kind: "Eviction",
      metadata: { name: "on-crash" },
    });
    await eventually(() => expect(get(`${PODS}/on-crash`)).rejects.toMatchObject({ status: 404 }));
  });

  test.each([
    ["machines", true],
    ["machines", false],
    ["pool", true],
  ] as const)("of %s, one that hangs is listed as running, and a restart cures it: %s", async (kind, restartCures) => {
    const name = `hangs-${kind}-${restartCures}`;
    const cloud = await openSimulated(kind, QUICK, { cluster });
    const call = group(name, { hangAfter: "1s", restartCures, ...(kind === "pool" && { hosts: [{ name }] }) });
    const bootIdOnceSilent = async () => (await once(`${NODES}/${name}`, "Unknown")).status?.nodeInfo?.bootID;
    await ("create" in cloud ? cloud.create({ name }, call) : cloud.powerOn({ name }, call));
    const firstBoot = await bootIdOnceSilent();
    expect(await cloud.list(call)).toMatchObject([{ state: "running" }]);
    if ("create" in cloud) await cloud.restart?.({ name }, call);
    else await cloud.powerOff({ name }, call).then(() => cloud.powerOn({ name }, call));
    if (!restartCures) return eventually(async () => expect(await bootIdOnceSilent()).not.toBe(firstBoot));
    await heartbeats(name, 5);
    expect((await once(`${NODES}/${name}`, "True")).status?.nodeInfo?.bootID).not.toBe(firstBoot);
  });

  test("other Nodes, their pods, and statuses that were patched in are left alone", async () => {
    const { log, lines } = recordingLog();
    const cloud = await openSimulated("machines", QUICK, { cluster, log });
    await post(NODES, { metadata: { name: "real-1" } });
    await runPod("elsewhere", "real-1");
    for (const name of ["real-1", "mine-1"]) await cloud.create({ name }, group("mine"));
    const patched = { crashing: ["Running", "CrashLoopBackOff"], pulling: ["Pending", "ImagePullBackOff"] };
    for (const [name, [phase, reason]] of Object.entries(patched)) {
      await runPod(name, "mine-1");
      await once(`${PODS}/${name}`, "True");
      const containerStatuses = [{ ...containers[0], ready: false, state: { waiting: { reason } } }];
      const conditions = [{ type: "Ready", status: "False" }];
      await patch(`${PODS}/${name}/status`, { status: { phase, containerStatuses, conditions } });
    }
    await heartbeats("mine-1");
    for (const name of Object.keys(patched)) expect(readiness(await get(`${PODS}/${name}`))).toBe("False");
    expect((await get<V1Pod>(`${PODS}/elsewhere`)).status?.phase).toBe("Pending");
    expect((await get<V1Node>(`${NODES}/real-1`)).status?.nodeInfo?.bootID).toBe("");
    expect(lines).toContainEqual(expect.objectContaining({ level: "warn", node: "real-1" }));
  });

  test("after a restart, Nodes and pods that were given up for lost are Ready again", async () => {
    const context = { cluster, directory: scratchDirectory() };
    const first = await openSimulated("machines", QUICK, context);
    await first.create({ name: "kept-1" }, group("kept"));
    await runPod("survivor", "kept-1");
    await once(`${PODS}/survivor`, "True");
    await first.close?.();
    await patch(`${NODES}/kept-1/status`, { status: { conditions: [{ type: "Ready", status: "Unknown" }] } });
    await patch(`${PODS}/survivor/status`, { status: { conditions: [{ type: "Ready", status: "False" }] } });

    await (await openSimulated("machines", QUICK, context)).list(group("kept"));
    await once(`${NODES}/kept-1`, "True");
    await once(`${PODS}/survivor`, "True");
  });

  test("a replica that stays open does not take another one's machines for off", async () => {
    const context = { cluster, directory: scratchDirectory() };
    await (await openSimulated("machines", QUICK, context)).list(group("shared"));
    await (await openSimulated("machines", QUICK, context)).create({ name: "shared-1" }, group("shared"));
    await heartbeats("shared-1");
    const { status } = await get<V1Node>(`${NODES}/shared-1`);
    await heartbeats("shared-1");
    expect((await once(`${NODES}/shared-1`, "True")).status).toEqual(status);
  });

  test("a machine that boots while the API server is away joins when it is back", async () => {
    const cloud = await openSimulated("machines", QUICK, { cluster });
    await cloud.create({ name: "early-1" }, group("outage"));
    await once(`${NODES}/early-1`, "True");
    await plane.stopApiServer();
    await cloud.create({ name: "late-1" }, group("outage"));
    await plane.startApiServer();
    await runPod("afterwards", "late-1");
    await once(`${PODS}/afterwards`, "True");
    await heartbeats("early-1");
  }, 180_000);
});

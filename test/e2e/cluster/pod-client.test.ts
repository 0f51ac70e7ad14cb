import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { connectCluster } from "../../../src/cluster/api/connect-cluster.js";
import type { PodClient } from "../../../src/cluster/types.js";
import { systemClock } from "../../../src/support/clock.js";
import { podClient } from "../../../src/workloads/drain/pod-client.js";
import { haveControlPlane, startControlPlane, type ControlPlane } from "../../support/control-plane.js";
import { eventually } from "../../support/eventually.js";
import { FakeClock } from "../../support/fake-clock.js";

const NAMESPACE = "/api/v1/namespaces/default";
const BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
const ownedBy = (kind: string) => ({
  ownerReferences: [{ apiVersion: "apps/v1", kind, name: "shop", uid: "1", controller: true }],
});
const safeToEvict = (value: string) => ({ annotations: { "cluster-autoscaler.kubernetes.io/safe-to-evict": value } });
const running = (ready: string) => ({ phase: "Running", conditions: [{ type: "Ready", status: ready }] });

// With no controllers, the budgets' counts and the pods' states stay as each test sets them.
(haveControlPlane() ? describe : describe.skip)("pods on a real API server", () => {
  let plane: ControlPlane;
  let pods: PodClient;
  let count = 0;
  const post = (path: string, body: object) => plane.client.request({ method: "POST", path, body });
  const setStatus = (path: string, status: object) =>
    plane.client.request({ method: "PATCH", path: `${path}/status`, body: { status } });
  const reasonsOn = async (name: string) => (await pods.examine(name)).obstacles.map(({ reason }) => reason);

  /** A pod on a Node of its own, whose name it shares. */
  async function runPod({ metadata = {}, spec = {}, status = running("True") as object, name = `p${++count}` } = {}) {
    await post(`${NAMESPACE}/pods`, {
      metadata: { name, labels: { app: name }, ...ownedBy("StatefulSet"), ...metadata },
      spec: { nodeName: name, containers: [{ name: "app", image: "example.com/app" }], ...spec },
    });
    await setStatus(`${NAMESPACE}/pods/${name}`, status);
    return name;
  }

  async function addBudget(app: string, { spec = {}, status = {} }) {
    const name = `b${++count}`;
    await post(BUDGETS, { metadata: { name }, spec: { selector: { matchLabels: { app } }, minAvailable: 2, ...spec } });
    const counts = { observedGeneration: 1, expectedPods: 3, desiredHealthy: 2, currentHealthy: 2 };
    await setStatus(`${BUDGETS}/${name}`, { ...counts, disruptionsAllowed: 0, ...status });
  }

  beforeAll(async () => {
    plane = await startControlPlane();
    pods = podClient(plane.client, systemClock);
  }, 180_000);
  afterAll(() => plane?.stop());

  const spare = { status: { disruptionsAllowed: 1, currentHealthy: 3 } };
  const broken = { status: { currentHealthy: 1 } };
  test.each([
    ["ready, with a disruption to spare", running("True"), [spare], false],
    ["ready, with none", running("True"), [{}], true],
    ["ready, under a budget that is not counted yet", running("True"), [{ status: { observedGeneration: 0 } }], true],
    ["ready, under two budgets", running("True"), [spare, spare], true],
    ["unready, beside enough healthy ones", running("False"), [{}], false],
    ["unready, beside too few", running("False"), [broken], true],
    [
      "unready, under AlwaysAllow",
      running("False"),
      [{ ...broken, spec: { unhealthyPodEvictionPolicy: "AlwaysAllow" } }],
      false,
    ],
    ["pending, under two spent budgets", { phase: "Pending" }, [broken, broken], false],
  ])("the forecast is the server's own verdict for a pod that is %s", async (_, status, budgets, isHeld) => {
    const name = await runPod({ status });
    for (const budget of budgets) await addBudget(name, budget);
    const { pods: found, obstacles } = await pods.examine(name);
    expect(obstacles).toMatchObject(
      isHeld ? [{ reason: "Budget", message: expect.stringContaining(`default/${name}`) }] : [],
    );
    expect(await pods.evict(found[0])).toEqual(
      isHeld ? { refused: expect.stringMatching(/^(Cannot|This).*udget/) } : undefined,
    );
    expect(await pods.onNode(name)).toMatchObject([{ terminating: !isHeld }]);
  });

  test.each([
    ["says that it is not safe", safeToEvict("false"), ["NotSafeToEvict"], false],
    ["has no controller", { ownerReferences: [] }, ["NoController"], false],
    ["has no controller, but says that it is safe", { ownerReferences: [], ...safeToEvict("true") }, [], false],
    ["is a DaemonSet's", { ...ownedBy("DaemonSet"), ...safeToEvict("false") }, [], true],
    ["is static", { ownerReferences: [], annotations: { "kubernetes.io/config.mirror": "x" } }, [], true],
  ])("a pod that %s", async (_, metadata, reasons, staysOnNode) => {
    const name = await runPod({ metadata, spec: { automountServiceAccountToken: false } });
    expect(await reasonsOn(name)).toEqual(reasons);
    expect(await pods.onNode(name)).toMatchObject([{ staysOnNode, ready: true }]);
  });

  const host = (...values: string[]) => ({
    matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values }],
  });
  const needs = (...nodeSelectorTerms: object[]) => ({
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
  });
  test.each([
    ["its host name", { nodeSelector: { "kubernetes.io/hostname": "a" } }, ["SelectsNode"]],
    ["its host name by affinity", needs(host("a")), ["SelectsNode"]],
    ["its name", needs({ matchFields: [{ key: "metadata.name", operator: "In", values: ["a"] }] }), ["SelectsNode"]],
    ["one of two hosts", needs(host("a", "b")), []],
    ["its host or any with a label", needs(host("a"), { matchExpressions: [{ key: "db", operator: "Exists" }] }), []],
    ["a role", { nodeSelector: { "node-role.kubernetes.io/node": "true" } }, []],
  ])("a pod that selects a Node by %s", async (_, spec, reasons) => {
    expect(await reasonsOn(await runPod({ spec }))).toEqual(reasons);
  });

  test.each([
    ["kubernetes.io/hostname", ["LocalVolume"]],
    ["topology.topolvm.io/node", ["LocalVolume"]],
    ["topology.kubernetes.io/zone", []],
  ])("a volume that is tied to %s gives %j", async (key, reasons) => {
    const volumeName = `v${++count}`;
    const common = { accessModes: ["ReadWriteOnce"] };
    const nodeAffinity = {
      required: { nodeSelectorTerms: [{ matchExpressions: [{ key, operator: "In", values: ["a"] }] }] },
    };
    const csi = { driver: "example.com", volumeHandle: volumeName };
    const metadata = { name: volumeName };
    await post("/api/v1/persistentvolumes", {
      metadata,
      spec: { ...common, capacity: { storage: 1 }, csi, nodeAffinity },
    });
    await post(`${NAMESPACE}/persistentvolumeclaims`, {
      metadata,
      spec: { ...common, volumeName, resources: { requests: { storage: 1 } } },
    });
    const volumes = [
      { name: "data", persistentVolumeClaim: { claimName: volumeName } },
      { name: "unbound", persistentVolumeClaim: { claimName: "missing" } },
      { name: "scratch", emptyDir: {} },
    ];
    expect(await reasonsOn(await runPod({ spec: { volumes } }))).toEqual(reasons);
  });

  test("a deletion passes over a budget, and a pod that is leaving or has ended blocks nothing", async () => {
    const name = await runPod({ metadata: safeToEvict("false") });
    await addBudget(name, {});
    const [pod] = (await pods.examine(name)).pods;
    expect(pod.workload).toBe("StatefulSet default/shop");
    await pods.delete(pod);
    expect(await pods.examine(name)).toMatchObject({ pods: [{ terminating: true }], obstacles: [] });
    expect(await pods.onNode(await runPod({ status: { phase: "Succeeded" } }))).toEqual([]);
  });

  test("an evicted pod that has ended counts until its kubelet is done with it, whatever its finalizers", async () => {
    const name = await runPod({ metadata: { finalizers: ["example.com/keep"] } });
    const path = `${NAMESPACE}/pods/${name}`;
    await pods.evict((await pods.examine(name)).pods[0]);
    await setStatus(path, { phase: "Failed" });
    expect(await pods.onNode(name)).toMatchObject([{ terminating: true }]);
    await plane.client.request({ method: "DELETE", path, body: { gracePeriodSeconds: 0 } });
    expect(await pods.onNode(name)).toEqual([]);
  });

  test("a pod that is gone counts as done, and one that took over its name is left alone", async () => {
    const name = await runPod();
    const [old] = (await pods.examine(name)).pods;
    const both = async () => [await pods.evict(old), await pods.delete(old)];
    await plane.client.request({
      method: "DELETE",
      path: `${NAMESPACE}/pods/${name}`,
      body: { gracePeriodSeconds: 0 },
    });
    expect(await both()).toEqual([undefined, undefined]);
    await runPod({ name });
    expect(await both()).toEqual([undefined, undefined]);
    expect(await pods.onNode(name)).toMatchObject([{ terminating: false }]);
  });

  test("a pod's age counts from its binding, whatever our own clock says, and is never overstated", async () => {
    const before = Date.now();
    const name = await runPod({ spec: { nodeName: undefined }, status: {} });
    const clock = new FakeClock();
    const ageOnOurClock = async () =>
      clock.now() - (await podClient(plane.client, clock).examine(name)).pods[0].boundAt;
    await eventually(() => expect(Date.now() - before).toBeGreaterThan(2000));
    const boundAfter = Date.now();
    await post(`${NAMESPACE}/pods/${name}/binding`, { metadata: { name }, target: { name } });
    await eventually(async () => expect(await ageOnOurClock()).toBeGreaterThan(0));
    expect(await ageOnOurClock()).toBeLessThanOrEqual(Date.now() - boundAfter);
  });

  test("with no right to list pods, nothing is claimed about a Node", async () => {
    const path = plane.kubeconfigFor((await plane.kubectl("create", "token", "default")).trim());
    const client = await connectCluster({ connection: { kind: "kubeconfig", path } });
    const powerless = podClient(client, systemClock);
    const name = await runPod();
    expect(await powerless.onNode(name)).toBeUndefined();
    await expect(powerless.examine(name)).rejects.toThrow(/cannot list resource "pods"/);
    await expect(powerless.evict((await pods.examine(name)).pods[0])).rejects.toThrow(/pods\/eviction/);
    client.close();
  });
});

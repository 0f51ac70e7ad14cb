import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { packagePath } from "../../src/support/package-path.js";
import { haveControlPlane, startControlPlane, type ControlPlane } from "../support/control-plane.js";
import { eventually } from "../support/eventually.js";
import { runKubellows, spawnKubellows, startKubellows, type Kubellows } from "../support/kubellows-process.js";

const PODS = "/api/v1/namespaces/default/pods";
const SLOW = { timeoutMs: 90_000, intervalMs: 200 };
const template = { capacity: { cpu: 4, memory: "16Gi" } };

(haveControlPlane() ? describe : describe.skip)("workload status on a real control plane", () => {
  let cluster: ControlPlane;
  let kubellows: Kubellows;

  const kubectl = (...args: string[]) => cluster.kubectl("--namespace=kube-system", ...args);
  const waitFor = (condition: string, ...what: string[]) =>
    eventually(() => kubectl("wait", `--for=condition=${condition}`, "--timeout=30s", ...what), SLOW);
  const debugLineIs = (pattern: RegExp) =>
    eventually(async () => expect((await kubellows.client.nodeGroups())[0]?.debug).toMatch(pattern), SLOW);
  const statusCommand = async () => (await runKubellows(["status", "--address", kubellows.address])).stdout;
  const resources = async () => JSON.parse(await kubectl("get", "kubellows", "--output=json")).items;

  /** Every write to the two kinds that the API server has been asked for, whether it changed anything or not. */
  async function writesReceived() {
    const counters = (await kubectl("get", "--raw=/metrics")).split("\n");
    const write = /^apiserver_request_total\{.*group="kubellows.dev".*verb="(POST|PUT|PATCH|DELETE)"/;
    return counters.filter((line) => write.test(line));
  }

  function setContainer(ready: boolean, rest: object) {
    const conditions = ["Ready", "ContainersReady"].map((type) => ({ type, status: ready ? "True" : "False" }));
    const containerStatuses = [{ name: "app", image: "api", imageID: "", ready, started: ready, ...rest }];
    const body = { status: { phase: "Running", conditions, containerStatuses } };
    return cluster.client.request({ method: "PATCH", path: `${PODS}/api-0/status`, body });
  }

  /** For status resources and Events, exactly the permissions that the manual lists. */
  async function restrictedKubeconfig() {
    const rule = (group: string, resources: string[], verbs: string[]) => ({ apiGroups: [group], resources, verbs });
    const rules = [
      rule("kubellows.dev", ["nodegroups"], ["list", "watch", "create", "delete"]),
      rule("kubellows.dev", ["groupmembers"], ["list", "watch", "create", "patch", "delete"]),
      rule("kubellows.dev", ["nodegroups/status", "groupmembers/status"], ["update"]),
      rule("", ["events"], ["create"]),
      rule("", ["nodes", "nodes/status", "pods", "pods/status"], ["*"]),
      rule("policy", ["poddisruptionbudgets"], ["list", "watch"]),
      rule("coordination.k8s.io", ["leases"], ["*"]),
    ];
    const path = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
    await cluster.client.request({ method: "POST", path, body: { metadata: { name: "kubellows" }, rules } });
    await kubectl("create", "serviceaccount", "kubellows");
    const binding = ["--clusterrole=kubellows", "--serviceaccount=kube-system:kubellows"];
    await kubectl("create", "clusterrolebinding", "kubellows", ...binding);
    return cluster.kubeconfigFor((await kubectl("create", "token", "kubellows")).trim());
  }

  beforeAll(async () => {
    cluster = await startControlPlane();
    await kubectl("apply", "--filename", packagePath("charts/kubellows/crds"));
    kubellows = await startKubellows({
      kubernetes: { kubeconfig: await restrictedKubeconfig(), statusResources: true },
      drivers: { lab: { use: "simulated", options: { bootDelay: "100ms" }, pollInterval: "1s" } },
      groups: [
        { id: "workers", driver: "lab", minSize: 2, maxSize: 5, template },
        { id: "full", driver: "lab", maxSize: 5, machine: { quota: 0 }, template },
      ],
    });
    await debugLineIs(/^workers: 2\/2 nodes ready \(min 2, max 5\) \| 0\/0 pods ready$/);
  }, 240_000);

  afterAll(async () => {
    await kubellows?.stop();
    await cluster?.stop();
  });

  test("a crash loop shows in every view, outlasts an API server restart, and is retracted on recovery", async () => {
    const [member] = (await kubellows.status()).groups[0]?.members ?? [];
    const both = ["nodegroup/workers", `groupmember/${member?.name}`];
    const watcher = spawnKubellows(["status", "workers", "--watch", "--address", kubellows.address]);
    const owner = { apiVersion: "apps/v1", kind: "StatefulSet", name: "api", uid: "1", controller: true };
    const spec = { nodeName: member?.nodeName, containers: [{ name: "app", image: "api" }] };
    const body = { metadata: { name: "api-0", ownerReferences: [owner] }, spec };
    await cluster.client.request({ method: "POST", path: PODS, body });
    await debugLineIs(/\| 1\/1 pods ready$/);
    await waitFor("WorkloadsHealthy", ...both);

    // Long ago, or the pod would count as recently restarted once it has recovered.
    const anHourAgo = new Date(Date.now() - 3_600_000).toISOString();
    const lastState = { terminated: { exitCode: 1, reason: "Error", startedAt: anHourAgo, finishedAt: anHourAgo } };
    await setContainer(false, { restartCount: 5, state: { waiting: { reason: "CrashLoopBackOff" } }, lastState });
    const crashLoop = /\| 0\/1 pods ready \| error CrashLoop StatefulSet default\/api x1/;
    await debugLineIs(crashLoop);
    expect(await statusCommand()).toMatch(/^error +CrashLoop +workers +StatefulSet default\/api +app +1/m);
    await waitFor("WorkloadsHealthy=False", ...both);
    expect(await kubectl("get", "nodegroup", "workers")).toMatch(/^workers +2 +2 +2 +5 +0\/1 +AllReady +False +True/m);
    expect(await kubectl("get", "groupmembers")).toMatch(/ workers +joined +True +\S+ +0\/1 +False +True/);

    await cluster.stopApiServer();
    await debugLineIs(/pods ready \(stale\) \| error CrashLoop/);
    expect(await statusCommand()).toMatch(/^workers .* Unknown +Unknown/m);
    await cluster.startApiServer();
    await debugLineIs(crashLoop);

    await setContainer(true, { restartCount: 5, state: { running: { startedAt: anHourAgo } }, lastState });
    await debugLineIs(/\| 1\/1 pods ready$/);
    await waitFor("WorkloadsHealthy", ...both);
    expect(await statusCommand()).toMatch(/^workers +2\/2 +2 +2 +5 +1\/1 .* Healthy +Yes +Ready$/m);
    const verdicts = () => [...watcher.output.stdout.matchAll(/^WorkloadsHealthy +(\w+)/gm)].map(([, word]) => word);
    await eventually(() => expect(verdicts().join()).toMatch(/False,.*Unknown,.*True$/));
    await watcher.stop();
  }, 300_000);

  test("a member that fails has a resource and an Event, and the resource goes when it is deleted", async () => {
    await kubellows.client.increaseSize("full", 1);
    await eventually(async () => {
      const description = await kubectl("describe", "groupmembers", "--selector=kubellows.dev/group=full");
      expect(description).toMatch(/Phase: +failed.*Warning +OutOfCapacity/s);
    }, SLOW);
    await kubellows.client.decreaseTargetSize("full", -1);
    await eventually(async () => expect(await kubectl("get", "groupmembers")).not.toContain("full"), SLOW);
  }, 200_000);

  test("neither a quiet cluster nor a restart causes a write, and an outside edit or deletion is repaired", async () => {
    await waitFor("MachinesReady", "nodegroups", "--all");
    await waitFor("Drainable", "kubellows", "--all");
    const [stored, writes] = [await resources(), await writesReceived()];
    expect(writes).not.toEqual([]);

    await kubellows.stop();
    kubellows = await startKubellows(kubellows.configFile);
    await debugLineIs(/^workers: 2\/2 nodes ready .* pods ready$/);
    // There is no event to wait for. This spans several polls of the driver and a renewal of each watch.
    await setTimeout(6000);
    expect(await writesReceived()).toEqual(writes);
    expect(await resources()).toEqual(stored);

    await kubectl(
      "patch",
      "nodegroup/workers",
      "--subresource=status",
      "--type=merge",
      '--patch={"status":{"maxSize":9}}',
    );
    await kubectl("wait", "nodegroup/workers", "--for=jsonpath={.status.maxSize}=5");
    await kubectl("delete", "nodegroup/workers", "--wait=false");
    await eventually(async () => {
      const uid = await kubectl("get", "nodegroup/workers", "--output=jsonpath={.metadata.uid}");
      const owners = await kubectl("get", "groupmembers", "--output=jsonpath={..ownerReferences[*].uid}");
      expect(owners).toBe(`${uid} ${uid}`);
    }, SLOW);
  }, 200_000);
});

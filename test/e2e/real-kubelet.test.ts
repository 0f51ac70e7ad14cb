import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import type { V1CertificateSigningRequest, V1Secret } from "@kubernetes/client-node";
import { haveAutoscaler, startAutoscaler } from "../support/autoscaler.js";
import { clusterObjects, inTime, nameOf, wireNodeOf } from "../support/cluster-objects.js";
import { haveControlPlane, startControlPlane, type ControlPlane } from "../support/control-plane.js";
import {
  allowJoining,
  BUSYBOX_IMAGE,
  canRunKubelets,
  kubeletUserData,
  startKubeletMachines,
} from "../support/kubelet-machines.js";
import { startKubellows } from "../support/kubellows-process.js";

const JOINERS = "system:bootstrappers:workers";
const template = {
  capacity: { cpu: 1, memory: "1Gi" },
  // A kubelet that was told to set the second would refuse to start.
  labels: { "example.com/tier": "batch", "node-role.kubernetes.io/worker": "" },
  taints: [{ key: "dedicated", value: "batch", effect: "NoSchedule" }],
};
const podSpec = {
  nodeSelector: template.labels,
  tolerations: [{ key: "dedicated", value: "batch" }],
  containers: [
    { name: "app", image: BUSYBOX_IMAGE, imagePullPolicy: "Never", resources: { requests: { cpu: "100m" } } },
  ],
};
const hostSettings = () =>
  ["kernel/panic", "kernel/panic_on_oops", "kernel/hostname", "vm/overcommit_memory", "net/ipv4/ip_forward"].map(
    (setting) => readFileSync(`/proc/sys/${setting}`, "utf8"),
  );
const textUnder = (directory: string) =>
  readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => readFileSync(join(parentPath, name), "utf8"))
    .join();

(haveControlPlane() && canRunKubelets() ? describe : describe.skip)("a real kubelet", () => {
  let plane: ControlPlane;
  let machines: Awaited<ReturnType<typeof startKubeletMachines>>;
  const list = async <T>(path: string) => (await plane.client.request<{ items: T[] }>({ method: "GET", path })).items;

  beforeAll(async () => {
    plane = await startControlPlane({ controllers: true });
    machines = await startKubeletMachines(plane);
    await allowJoining(plane, JOINERS);
  }, 180_000);
  afterAll(async () => {
    await machines.stop();
    await plane.stop();
  }, 180_000);

  const driver = haveAutoscaler() ? "the real autoscaler" : "RPCs";
  test(`joins with a minted token, runs a pod and is removed, driven by ${driver}`, async () => {
    const settingsBefore = hostSettings();
    const objects = clusterObjects(plane.client);
    const userData = kubeletUserData(plane);
    const kubellows = await startKubellows({
      logLevel: "debug",
      kubernetes: { kubeconfig: plane.kubeconfig },
      drivers: { local: machines.driver },
      groups: [{ id: "workers", driver: "local", maxSize: 1, template, userData, joinToken: { groups: [JOINERS] } }],
    });
    const autoscaler = haveAutoscaler()
      ? await startAutoscaler({ kubeconfig: plane.kubeconfig, address: kubellows.address })
      : undefined;

    await objects.runPods("app", 1, podSpec);
    if (!autoscaler) await inTime(() => kubellows.client.increaseSize("workers", 1));
    const [node] = await objects.readyNodes("workers", 1).catch(machines.withConsoles);
    const name = nameOf(node);
    expect(machines.names()).toEqual([name]);
    expect(node.status?.nodeInfo?.containerRuntimeVersion).toMatch(/^containerd:/);
    expect(node.metadata?.labels).toMatchObject(template.labels);
    expect(node.spec?.taints).toContainEqual(template.taints[0]);

    const [, tokenId, tokenSecret] = /"token":"(\w{6})\.(\w{16})"/.exec(machines.read(name, "user-data")) ?? [];
    expect(
      await list<V1CertificateSigningRequest>("/apis/certificates.k8s.io/v1/certificatesigningrequests"),
    ).toMatchObject([{ spec: { username: `system:bootstrap:${tokenId}`, groups: expect.arrayContaining([JOINERS]) } }]);
    await inTime(async () => expect(await list<V1Secret>("/api/v1/namespaces/kube-system/secrets")).toEqual([]));

    const [pod] = await objects.readyPods(1);
    expect(pod.status?.containerStatuses?.[0].containerID).toMatch(/^containerd:/);
    const status = await inTime(async () => {
      const current = await kubellows.status();
      const member = { phase: "joined", nodeName: name, instanceId: node.spec?.providerID, pods: { ready: 1 } };
      expect(current.groups).toMatchObject([{ pods: { total: 1, ready: 1 }, problems: [], members: [member] }]);
      return current;
    });
    expect((await kubellows.client.nodeGroups())[0].debug).toMatch(/1\/1 nodes? ready.*1\/1 pods? ready/);
    const state = textUnder(join(dirname(kubellows.configFile), "state"));
    expect(state).toContain(name);
    expect(state + JSON.stringify(status) + kubellows.output.stderr).not.toContain(tokenSecret);

    const cgroups = machines.read(name, "cgroups").trim().split("\n");
    await objects.scalePods("app", 0);
    if (!autoscaler) await kubellows.client.deleteNodes("workers", [wireNodeOf(node)]);
    await objects.readyNodes("workers", 0);
    expect(machines.names()).toEqual([]);
    // A cgroup can be removed only once it has no process.
    expect(cgroups.filter((cgroup) => existsSync(cgroup))).toEqual([]);
    expect((await kubellows.status()).groups).toMatchObject([{ targetSize: 0, members: [] }]);
    expect(autoscaler?.complaints() ?? []).toEqual([]);
    expect(hostSettings()).toEqual(settingsBefore);
  }, 400_000);
});

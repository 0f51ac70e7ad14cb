import { dirname } from "node:path";
import { afterAll, beforeAll, describe, expect, jest, test } from "@jest/globals";
import { clusterObjects, inTime, isReady, nameOf, type ClusterObjects } from "../../support/cluster-objects.js";
import { haveControlPlane, startControlPlane, type ControlPlane } from "../../support/control-plane.js";
import { marksOn, shopOn, statusOf } from "../../support/fleet.js";
import {
  allowJoining,
  BUSYBOX_IMAGE,
  canRunKubelets,
  kubeletUserData,
  startKubeletMachines,
} from "../../support/kubelet-machines.js";
import { startKubellows, writeConfig, type Kubellows } from "../../support/kubellows-process.js";

jest.setTimeout(400_000);

const JOINERS = "system:bootstrappers:workers";
// The pod needs a file that only a good image has.
const podSpec = {
  volumes: [{ name: "image", hostPath: { path: "/run/image" } }],
  containers: [
    {
      name: "app",
      image: BUSYBOX_IMAGE,
      imagePullPolicy: "Never",
      command: ["sh", "-c", "[ -e /image/library ] || exit 3; trap 'exit 0' TERM; sleep 1d & wait"],
      volumeMounts: [{ name: "image", mountPath: "/image" }],
    },
  ],
};

// Each test begins where the one before it ended: with one member that runs one pod.
(haveControlPlane() && canRunKubelets() ? describe : describe.skip)("a fleet of real kubelets", () => {
  let plane: ControlPlane;
  let objects: ClusterObjects;
  let machines: Awaited<ReturnType<typeof startKubeletMachines>>;
  let kubellows: Kubellows;

  function settings(files: string, group: object = {}) {
    // The machine stays on when its kubelet dies.
    const userData = `${kubeletUserData(plane).replace("exec kubelet", `mkdir /run/image; (cd /run/image; touch ${files})\nkubelet`)}sleep 1d\n`;
    const template = { capacity: { cpu: 1, memory: "1Gi" } };
    const replace = { outdated: true, soak: "8s" };
    const common = { id: "workers", driver: "local", minSize: 1, maxSize: 1, joinToken: { groups: [JOINERS] } };
    return {
      kubernetes: { kubeconfig: plane.kubeconfig },
      drivers: { local: machines.driver },
      groups: [{ ...common, template, userData, replace, ...group }],
    };
  }
  const change = (files: string, group?: object) => writeConfig(settings(files, group), dirname(kubellows.configFile));

  /** Waits for one unmarked Node that runs the pod, and for no other machine to be left. */
  async function soleNode() {
    await statusOf(kubellows).settled(1).catch(machines.withConsoles);
    const [pod] = await objects.readyPods(1);
    return inTime(async () => {
      const [node] = await objects.readyNodes("workers", 1);
      expect([machines.names(), pod.spec?.nodeName, marksOn(node)]).toEqual([[nameOf(node)], nameOf(node), []]);
      return node;
    });
  }

  beforeAll(async () => {
    plane = await startControlPlane({ controllers: true, controllerFlags: { "node-monitor-grace-period": "20s" } });
    objects = clusterObjects(plane.client);
    machines = await startKubeletMachines(plane);
    await allowJoining(plane, JOINERS);
    kubellows = await startKubellows(settings("library v1"));
    await shopOn(plane.client).deploy(1, podSpec);
  }, 180_000);
  afterAll(async () => {
    await kubellows?.stop();
    await machines.stop();
    await plane.stop();
  }, 180_000);

  test("a rollout moves a real pod", async () => {
    const old = nameOf(await soleNode());
    change("library v2");
    await statusOf(kubellows).step("Soaking");
    expect(machines.names()).toContain(old);
    const renewed = nameOf(await soleNode());
    expect(renewed).not.toBe(old);
    expect(machines.read(renewed, "user-data")).toContain("library v2");
  });

  test("an image whose pods crash is rolled back, and the old machine never went down", async () => {
    const before = await soleNode();
    change("v3");
    expect(await statusOf(kubellows).rollout("Halted")).toMatch(/Deployment default\/shop.*exit code 3/);
    const after = await soleNode();
    expect([after.metadata?.uid, after.status?.nodeInfo?.bootID]).toEqual([
      before.metadata?.uid,
      before.status?.nodeInfo?.bootID,
    ]);
  });

  test("a killed kubelet is repaired by a restart", async () => {
    change("library v2", { repair: { after: "1s" } });
    await statusOf(kubellows).rollout("AllCurrent");
    const before = await soleNode();
    machines.killKubelet(nameOf(before));
    await inTime(async () => {
      const [node] = await objects.nodes();
      expect([isReady(node), node.status?.nodeInfo?.bootID === before.status?.nodeInfo?.bootID]).toEqual([true, false]);
    }).catch(machines.withConsoles);
    expect((await soleNode()).metadata?.uid).toBe(before.metadata?.uid);
  });
});

import { execFileSync } from "node:child_process";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import type { V1Node, V1Pod } from "@kubernetes/client-node";
import { packagePath } from "../../src/support/package-path.js";
import { isReady, nameOf } from "../support/cluster-objects.js";
import { BUSYBOX_IMAGE } from "../support/kubelet-machines.js";
import { scratchDirectory } from "../support/scratch.js";
import { BACKEND_DRIVER, startBackend } from "./support/backend.js";
import { canRunPods, patiently, SLOW, startCluster, type Cluster } from "./support/cluster.js";
import { buildImage } from "./support/images.js";
import { autoscalerImages, haveAutoscaler, reader } from "./support/manual.js";

const PREVIOUS_RELEASE = "79bb319";
const INSTALL = "docs/install.md";
const FLAGS = "--node-labels={{ kubellows.labels }}";

function valuesOf(tag: string, group = {}) {
  const template = { capacity: { cpu: 2, memory: "4Gi" }, labels: { tier: "work" } };
  return {
    image: { repository: "registry.example.com/kubellows", tag },
    driverFiles: { "driver.mjs": BACKEND_DRIVER },
    config: {
      clusterName: "prod",
      drivers: { own: { use: "./driver.mjs", pollInterval: "5s" } },
      groups: [{ id: "workers", driver: "own", maxSize: 10, template, userData: FLAGS, ...group }],
    },
  };
}

/** Pods that each need a machine, and a budget that lets one of them go at a time. */
function loadOf(replicas: number) {
  const [metadata, selector] = [{ name: "load", labels: { app: "load" } }, { matchLabels: { app: "load" } }];
  const containers = [{ name: "app", image: BUSYBOX_IMAGE }];
  const podAntiAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: [
      { topologyKey: "kubernetes.io/hostname", labelSelector: selector },
    ],
  };
  const template = { metadata, spec: { nodeSelector: { tier: "work" }, affinity: { podAntiAffinity }, containers } };
  return [
    { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { replicas, selector, template } },
    { apiVersion: "policy/v1", kind: "PodDisruptionBudget", metadata, spec: { maxUnavailable: 1, selector } },
  ];
}

// The tests follow one cluster through its life, so they depend on their order. No driver here is simulated, so
// kubellows has no rights but those that every installation gets.
(haveAutoscaler && canRunPods() ? describe : describe.skip)(
  "real pods and machines under the real autoscaler (needs CLUSTER_AUTOSCALER_BIN and _CHART)",
  () => {
    let cluster: Cluster;
    let backend: Awaited<ReturnType<typeof startBackend>>;
    let previous: string;
    let user: ReturnType<typeof reader>;
    let size = 0;
    const step = (name: string, body: () => Promise<void>) => test(name, () => body().catch(cluster.withReport), SLOW);
    const setLoad = (replicas: number) => cluster.apply(...loadOf((size = replicas)));
    const autoscaler = async () => (await cluster.pods("kubellows.dev/client=true"))[0];
    const statusOf = async () => (await cluster.get("nodegroup/workers", "-n", "kubellows")).status;

    /** Waits until machines, Nodes, members and pods all match the load. */
    const settled = () =>
      patiently(async () => {
        const nodes: V1Node[] = (await cluster.get("nodes", "-l", "tier=work")).items;
        const pods: V1Pod[] = await cluster.pods("app=load", "default");
        expect(nodes.map(nameOf)).toEqual(backend.names());
        expect([nodes.map(isReady), pods.map(isReady)]).toEqual([Array(size).fill(true), Array(size).fill(true)]);
        expect(await statusOf()).toMatchObject({ targetSize: size, readyMembers: size, unmatchedMachines: 0 });
      });

    /** Adds a pod, and resolves to the seconds until its machine was asked for. */
    async function timeScaleUp(label: string, startedAt = Date.now()) {
      await setLoad(size + 1);
      await patiently(() => expect(backend.created).toHaveLength(size));
      const seconds = Math.round((Date.now() - startedAt) / 1000);
      process.stdout.write(`${label}: the next machine was asked for after ${seconds} s\n`);
      return seconds;
    }

    /** Has the autoscaler's one connection end at this replica, by turning it away from the other. */
    async function steerAutoscaler(to: string, from: string) {
      const ip = (await autoscaler()).status?.podIP;
      const undo = await cluster.withRules(
        `filter FORWARD -s ${ip} -d ${from} -p tcp -j REJECT --reject-with tcp-reset`,
      );
      // An earlier silence leaves a flow on record that nothing uses.
      await cluster.shell(`conntrack -D -p tcp -s ${ip} --dport 8086 || true`);
      await patiently(async () => {
        const flows = await cluster.shell(`conntrack -L -p tcp -s ${ip} --dport 8086 --state ESTABLISHED`);
        expect(flows).toMatch(new RegExp(`src=${to} .*ASSURED`));
      });
      await undo();
    }

    beforeAll(async () => {
      previous = scratchDirectory();
      execFileSync("sh", ["-c", `git archive ${PREVIOUS_RELEASE} | tar -x -C ${previous}`], { cwd: packagePath("") });
      const images = [await buildImage("previous", previous), await buildImage("0.1.0"), ...autoscalerImages()];
      cluster = await startCluster(images);
      backend = await startBackend(cluster);
      user = reader(cluster);
    }, 3 * SLOW);

    afterAll(async () => {
      backend?.stop();
      await cluster?.stop();
    }, SLOW);

    step(
      `an upgrade from ${PREVIOUS_RELEASE} in the middle of a scale-up ends with the machines that were asked for`,
      async () => {
        const earlier = reader(cluster, previous);
        earlier.saveValues(valuesOf("previous"));
        await earlier.type("helm install kubellows charts/kubellows -n kubellows -f values.yaml --wait");
        await cluster.publishService();
        await earlier.follow(INSTALL, "helm install cluster-autoscaler");
        await setLoad(1);
        await settled();

        const release = backend.holdBoots();
        await setLoad(2);
        await patiently(() => expect(backend.created).toHaveLength(2));
        user.saveValues(valuesOf("0.1.0", { replace: { outdated: true, soak: "5s" } }));
        await user.follow(INSTALL, "helm upgrade kubellows");
        await cluster.replicas();
        release();
        await settled();
        await user.follow(INSTALL, "helm upgrade cluster-autoscaler");
        expect([backend.created.length, backend.destroyed]).toEqual([2, []]);
        expect(await statusOf()).toMatchObject({ outdatedMembers: 0 });
        expect(await cluster.exec("deploy/kubellows", "kubellows", "status")).toContain("workers");
      },
    );

    step("scaling goes on when the leader is deleted", async () => {
      const { leader, standby } = await cluster.replicas();
      await steerAutoscaler(leader.ip, standby.ip);
      await cluster.kubectl("-n", "kubellows", "delete", "pod", leader.name, "--wait=false");
      await timeScaleUp("the leader deleted");
      await settled();
    });

    for (const role of ["leader", "standby"] as const) {
      step(
        `scaling goes on within 3 minutes when the ${role} goes silent with the autoscaler's connection`,
        async () => {
          const replicas = await cluster.replicas();
          const { ip } = replicas[role];
          await steerAutoscaler(ip, replicas[role === "leader" ? "standby" : "leader"].ip);
          const restartsOf = async () => (await autoscaler()).status?.containerStatuses?.[0].restartCount ?? 0;
          const [restarts, silencedAt] = [await restartsOf(), Date.now()];
          const rules = [`raw PREROUTING -s ${ip}`, `filter FORWARD -d ${ip}`, `filter OUTPUT -d ${ip}`];
          const undo = await cluster.withRules(...rules.map((rule) => `${rule} -j DROP`));
          expect(await timeScaleUp(`the ${role} silent`, silencedAt).finally(undo)).toBeLessThan(180);
          // Or else the silence did not touch its connection, and the time says nothing.
          expect(await restartsOf()).toBe(restarts + 1);
          await settled();
          expect(backend.destroyed).toEqual([]);
        },
      );
    }

    step("the autoscaler removes the machines that are no longer needed", async () => {
      await cluster.replicas();
      await setLoad(2);
      await settled();
      expect([backend.created.length, backend.destroyed.length]).toEqual([5, 3]);
    });

    step("new user data replaces every machine once, under the chart's own rights", async () => {
      const old = backend.names();
      user.saveValues(valuesOf("0.1.0", { userData: `${FLAGS} --v=1`, replace: { outdated: true, soak: "5s" } }));
      await user.follow(INSTALL, "helm upgrade kubellows");
      await patiently(() => expect(backend.destroyed).toEqual(expect.arrayContaining(old)));
      await settled();
      expect([backend.created.length, backend.destroyed.length]).toEqual([7, 5]);
      await cluster.kubectl("-n", "kubellows", "wait", "--for=condition=UpToDate", "nodegroup/workers");
      const { leader } = await cluster.replicas();
      expect(await cluster.kubectl("-n", "kubellows", "logs", leader.name)).not.toMatch(/forbidden/i);
    });
  },
);

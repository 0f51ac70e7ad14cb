import { beforeAll, describe, expect, jest, test } from "@jest/globals";
import type { GroupVerdict } from "../../src/status/types.js";
import { haveAutoscaler, startAutoscaler } from "../support/autoscaler.js";
import { inTime, nameOf } from "../support/cluster-objects.js";
import { haveControlPlane } from "../support/control-plane.js";
import { eventually } from "../support/eventually.js";
import { DAEMON_SETS, generateScheduling, VOLUMES } from "../support/generated-scheduling.js";
import type { Kubellows } from "../support/kubellows-process.js";
import { labGroup, useSimulatedCluster } from "../support/simulated-cluster.js";

jest.setTimeout(400_000);

const SEED = Number(process.env.KUBELLOWS_SEED ?? 1);
const [GROUPS, PODS] = [12, 80];

// The autoscaler names the first filter that failed, and kubellows all that would.
const OUR_WORDS_FOR: Record<string, RegExp> = {
  TaintToleration: /does not tolerate/,
  NodeAffinity: /(^|; )(needs (the label|the host|a )|has a node affinity)/,
  NodeResourcesFit: /a node has (\S+ free|none)/,
  VolumeBinding: /its (volume|claim)/,
  VolumeZone: /its volume/,
  VolumeRestrictions: /its claim/,
};

(haveAutoscaler() && haveControlPlane() ? describe : describe.skip)("verdicts, beside the real autoscaler's", () => {
  const cluster = useSimulatedCluster();
  const { templates, podSpecs } = generateScheduling(SEED, GROUPS, PODS);
  const groups = (settings: object) =>
    templates.map((template, index) => labGroup(`g${index}`, { template, ...settings }));

  beforeAll(async () => {
    await Promise.all(Object.entries(VOLUMES).map(([name, volume]) => cluster.objects.bindVolume(name, volume)));
    for (const [name, spec] of Object.entries(DAEMON_SETS)) {
      const labels = { daemon: name };
      const body = {
        metadata: { name },
        spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
      };
      await cluster.plane.client.request({ method: "POST", path: "/apis/apps/v1/namespaces/default/daemonsets", body });
    }
  }, 180_000);

  async function ourVerdicts(kubellows: Kubellows) {
    for (const [index, spec] of podSpecs.entries()) await cluster.objects.createPod(`p${index}`, spec);
    return inTime(async () => {
      const pairs = new Map<string, GroupVerdict>();
      for (const { workload, groups } of (await kubellows.status()).unscheduled) {
        if (workload.kind === "Pod")
          for (const verdict of groups) pairs.set(`${workload.name} on ${verdict.id}`, verdict);
      }
      expect(pairs.size).toBe(GROUPS * PODS);
      expect([...pairs.values()].filter(({ message }) => message.includes("not judged"))).toEqual([]);
      return pairs;
    });
  }

  /** The first loop that looks at the pods tries each on every group, and logs the pairs that do not fit. */
  async function theirRefusals({ address }: Kubellows) {
    const autoscaler = await startAutoscaler({ kubeconfig: cluster.plane.kubeconfig, address });
    await inTime(() => expect(autoscaler.scaleUps()).not.toEqual([]));
    const log = autoscaler.lines(/./).join("\n");
    const loop = log.split("Starting main loop").find((part) => part.includes("can't be scheduled on")) ?? "";
    expect(loop).not.toContain("Skipping node group");
    const lines = loop.matchAll(/Pod default\/(p\d+) can't be scheduled on (g\d+), predicate checking error: (.*)/g);
    return new Map([...lines].map(([, pod, group, error]) => [`${pod} on ${group}`, error]));
  }

  async function compare(kubellows: Kubellows) {
    const ours = await ourVerdicts(kubellows);
    const theirs = await theirRefusals(kubellows);
    const differing = [...ours].flatMap(([pair, { reason, message }]) => {
      const refusal = theirs.get(pair);
      const words = OUR_WORDS_FOR[/predicate "(\w+)"/.exec(refusal ?? "")?.[1] ?? ""];
      const agrees = refusal === undefined ? reason === "Fits" : reason !== "Fits" && words?.test(message);
      return agrees ? [] : { pair, ours: `${reason}: ${message}`, theirs: refusal ?? "fits" };
    });
    expect(differing).toEqual([]);
    for (const reason of ["Fits", "Taint", "NodeSelector", "TooLarge", "Volume"]) {
      expect([reason, [...ours.values()].filter((verdict) => verdict.reason === reason).length >= 5]).toEqual([
        reason,
        true,
      ]);
    }
  }

  test(`agree on ${GROUPS * PODS} pairs of pod and empty group`, async () => {
    await compare(await cluster.serve(cluster.settings(groups({}), { bootDelay: "1h" })));
  });

  test(`agree on ${GROUPS * PODS} pairs where each group has a Node that differs from its template`, async () => {
    const kubellows = await cluster.serve(cluster.settings(groups({ minSize: 1 })));
    const { client } = cluster.plane;
    for (let index = 0; index < GROUPS; index++) {
      const [node] = await cluster.objects.readyNodes(`g${index}`, 1);
      const labels = index % 2 === 0 ? { added: "later", disk: "ssd" } : {};
      await client.request({ method: "PATCH", path: `/api/v1/nodes/${nameOf(node)}`, body: { metadata: { labels } } });
    }
    const readyAt = Date.now();
    // The autoscaler copies a Node only once it has been ready for a minute. By then it has its DaemonSets' pods.
    await eventually(() => expect(Date.now() - readyAt).toBeGreaterThan(62_000), {
      timeoutMs: 90_000,
      intervalMs: 1000,
    });
    for (const node of await cluster.objects.nodes()) {
      const containers = [{ name: "filler", image: "example.com/app", resources: { requests: { cpu: "64" } } }];
      await cluster.objects.createPod(`fills-${nameOf(node)}`, {
        nodeName: nameOf(node),
        tolerations: [{ operator: "Exists" }],
        containers,
      });
    }
    await compare(kubellows);
  });
});

import { readFileSync, writeFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "@jest/globals";
import type { CoreV1Event } from "@kubernetes/client-node";
import type { Report } from "../../src/status/cost/types.js";
import type { HistoryAnswer } from "../../src/status/history/types.js";
import { inTime, nameOf } from "../support/cluster-objects.js";
import { haveControlPlane } from "../support/control-plane.js";
import { runKubellows } from "../support/kubellows-process.js";
import { providerClient } from "../support/provider-client.js";
import { leaderOf, startReplica, startSharedBackend } from "../support/replicas.js";
import { labGroup, useSimulatedCluster } from "../support/simulated-cluster.js";

const NAMESPACE = "kube-system";

async function ask<Answer>(address: string, ...args: string[]) {
  const { exitCode, stdout, stderr } = await runKubellows([...args, "--address", address, "-o", "json"]);
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: "" });
  return JSON.parse(stdout) as Answer;
}

(haveControlPlane() ? describe : describe.skip)("history and cost in a real cluster", () => {
  const cluster = useSimulatedCluster();

  test("a scale-up, a removal and a reload are told, as Events too, and outlive a restart", async () => {
    const { objects, plane } = cluster;
    const first = await cluster.serve(cluster.settings([labGroup("workers")]));
    const entriesOf = async ({ httpUrl }: typeof first) =>
      ((await (await fetch(`${httpUrl}/api/history?group=workers`)).json()) as HistoryAnswer).entries;
    await objects.runPods("api", 1);
    await inTime(async () => expect((await first.status()).unscheduled).toHaveLength(1));
    await first.client.increaseSize("workers", 1);
    await objects.readyPods(1);
    await inTime(async () => {
      const { namespaces, total } = await ask<Report>(first.address, "report");
      expect(namespaces).toEqual([expect.objectContaining({ name: "default" })]);
      expect(namespaces[0].cost + total.idleCost + total.unattributedCost).toBeCloseTo(total.cost, 6);
    });

    const [node] = await objects.readyNodes("workers", 1);
    await plane.kubectl("annotate", "node", nameOf(node), "kubellows.dev/remove=noisy");
    await inTime(async () => expect((await entriesOf(first)).map(({ type }) => type)).toContain("MemberRemoved"));
    const settings = JSON.parse(readFileSync(first.configFile, "utf8"));
    writeFileSync(first.configFile, JSON.stringify({ ...settings, groups: [labGroup("workers", { maxSize: 4 })] }));
    const told = await inTime(async () => {
      const entries = await entriesOf(first);
      expect(entries.at(-1)).toMatchObject({ message: "changed groups.workers.maxSize (10 to 4)" });
      return entries;
    });
    const waiting = [{ workload: { kind: "ReplicaSet", namespace: "default", name: "api" }, count: 1 }];
    expect(told).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ type: "Scaled", reason: "Autoscaler", size: { from: 0, to: 1 }, waiting }),
        expect.objectContaining({ type: "MemberJoined", node: nameOf(node) }),
        expect.objectContaining({ type: "MemberRetiring", reason: "Requested", step: "Draining" }),
      ]),
    );
    await inTime(async () => {
      const { items } = await plane.client.request<{ items: CoreV1Event[] }>({ method: "GET", path: "/api/v1/events" });
      expect(
        items.map(({ reason, involvedObject }) => `${reason} ${involvedObject.uid ?? involvedObject.name}`),
      ).toEqual(expect.arrayContaining(["ScaledUp workers", `RetirementDraining ${node.metadata?.uid}`]));
    });

    expect(await first.stop()).toBe(0);
    expect(await entriesOf(await cluster.serve(first.configFile))).toEqual(told);
  }, 400_000);

  test("the history and the totals come whole through a handover, and through the death of the leader", async () => {
    const backend = await startSharedBackend();
    const replicas = await Promise.all(["a", "b"].map((name) => startReplica(name, "past", cluster.plane, backend)));
    const stored = async (name: string) => {
      const path = "jsonpath={.binaryData.document\\.json\\.gz}";
      const packed = await cluster.plane.kubectl(
        "get",
        "configmap",
        `kubellows.past.${name}`,
        "-n",
        NAMESPACE,
        "-o",
        path,
      );
      return JSON.parse(gunzipSync(Buffer.from(packed, "base64")).toString()).content;
    };
    const timed = async (address: string) => ({
      from: Date.now(),
      ...(await ask<Report>(address, "report")),
      to: Date.now(),
    });
    try {
      for (const [round, signal] of (["SIGTERM", "SIGKILL"] as const).entries()) {
        const leader = await leaderOf(replicas);
        const standby = replicas.find((replica) => replica !== leader)!;
        const machines = 2 * (round + 1);
        const client = providerClient(leader.address);
        await inTime(() => client.targetSize("workers"));
        await client.increaseSize("workers", 2).finally(() => client.close());
        const told = await inTime(async () => {
          expect((await stored("costs")).perHour.groups).toMatchObject([{ nodeHours: machines }]);
          const { entries } = await ask<HistoryAnswer>(leader.address, "history", "workers");
          expect(entries.filter(({ type }) => type === "MemberAdded")).toHaveLength(machines);
          expect((await stored("history.workers")).entries).toHaveLength(entries.length);
          return entries;
        });
        expect(told.filter(({ type }) => type === "Scaled")).toHaveLength(round + 1);
        const before = await timed(leader.address);

        await leader.process.stop(signal);
        await leaderOf([standby]);
        expect(await ask<HistoryAnswer>(standby.address, "history", "workers")).toMatchObject({ entries: told });
        const after = await timed(standby.address);
        // Each report was made at some moment of its call. A new size is rated within half a second.
        const seconds = ((after.total.nodeHours - before.total.nodeHours) * 3600) / machines;
        expect(seconds).toBeGreaterThan((after.from - before.to) / 1000 - 0.5);
        expect(seconds).toBeLessThan((after.to - before.from) / 1000 + 0.5);
        expect(after.estimatedHours).toBeGreaterThan(before.estimatedHours);
        expect(after.missingHours).toBe(0);
        expect(await ask(standby.address, "status")).not.toHaveProperty("abandoned");
        if (signal === "SIGTERM") leader.restart();
      }
    } finally {
      await Promise.all(replicas.map((replica) => replica.process.stop("SIGKILL")));
      backend.stop();
    }
  }, 600_000);
});

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../../support/eventually.js";
import { usageOf } from "../processes.js";
import { FULL_SIZE, POD_EVENT_RATE } from "../rig.js";
import { median } from "../rounds.js";

// The pods are summarised after the last page, and that must not escape the measurement.
const AFTERMATH_MS = 2000;

/** A cluster whose groups have state already, as they do whenever kubellows restarts. */
async function knownCluster(rig, size) {
  const cluster = await rig.cluster(size);
  await (await rig.settled(cluster, { watchPods: false })).stop();
  return cluster;
}

export async function lists(rig) {
  const cluster = await knownCluster(rig, FULL_SIZE);
  const loop = rig.script(FULL_SIZE);
  const [first, second] = [await rig.client(loop), await rig.client(loop)];
  await cluster.ask("setPodEventRate", POD_EVENT_RATE);
  const server = await rig.kubellows(cluster);
  const list = await first(server).callUntil(server.podsSynced().then(() => sleep(AFTERMATH_MS)));

  await cluster.ask("expirePods");
  const listedAgain = async () => assert.equal((await cluster.ask("podLists")).finished, 2);
  const relist = await second(server).callUntil(
    eventually(listedAgain, { timeoutMs: 180_000, intervalMs: 250 }).then(() => sleep(AFTERMATH_MS)),
  );
  for (const [name, { calls, seconds }] of Object.entries({ list, relist })) {
    console.log(`  ${name}: ${calls} calls in ${seconds.toFixed(1)} s`);
  }
  const limits = { unit: "ms", must: 100, aim: 25 };
  return [
    { what: "Slowest RPC during the first list of 150,000 pods", value: list.slowestMs, ...limits },
    { what: "Slowest RPC during a relist", value: relist.slowestMs, ...limits },
    { what: "Peak RSS with 150,000 pods", value: usageOf(server.child).peakRssMb, unit: "MB", must: 350, aim: 250 },
  ];
}

export async function firstSync(rig) {
  async function measure(size, times) {
    const cluster = await knownCluster(rig, size);
    const runs = [];
    while (runs.length < times) {
      const server = await rig.settled(cluster);
      const syncedAt = Date.parse((await server.podsSynced()).time);
      runs.push({ seconds: (syncedAt - (await cluster.ask("podLists")).startedAt) / 1000, ...usageOf(server.child) });
      await server.stop();
    }
    const [seconds, mb, cpu] = ["seconds", "peakRssMb", "cpuSeconds"].map((key) => median(runs.map((run) => run[key])));
    console.log(
      `  ${size.pods} pods: ${seconds.toFixed(1)} s, ${cpu.toFixed(1)} s of CPU, peak RSS ${mb.toFixed(0)} MB`,
    );
    return { seconds, mb };
  }
  const small = await measure({ ...FULL_SIZE, nodes: 500, pods: 15_000 }, 3);
  const large = await measure(FULL_SIZE, 1);
  const limits = { unit: "x", must: 11, aim: 10 };
  return [
    { what: "Time of the first sync, 150,000 pods against 15,000", value: large.seconds / small.seconds, ...limits },
    { what: "Peak RSS of the first sync, 150,000 pods against 15,000", value: large.mb / small.mb, ...limits },
  ];
}

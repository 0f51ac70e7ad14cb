import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { loopOf } from "../loop.js";
import { stopAll } from "../processes.js";
import { FULL_SIZE, POD_EVENT_RATE } from "../rig.js";
import { interleave } from "../rounds.js";
import { groupIdOf } from "../stand-in/nodes.js";

const NO_PODS = { ...FULL_SIZE, pods: 0 };
// Work follows an event by a moment. It must have begun before a busy turn, and ended before a quiet one.
const RAMP_MS = 400;

export async function baselines(rig, { rounds }) {
  const loop = rig.script(NO_PODS);
  const rows = [];
  for (const tls of [false, true]) {
    const transport = tls ? "mutual TLS" : "plaintext";
    console.log(`  ${loop.calls.length} calls, ${transport}`);
    const servers = {
      "node:http2": await rig.baseline("node:http2", { tls }),
      "grpc-go": await rig.baseline("grpc-go", { tls }),
      kubellows: await rig.settled(await rig.cluster(NO_PODS), { tls }),
      "grpc-js": await rig.baseline("grpc-js", { tls }),
    };
    const contenders = {};
    for (const [name, server] of Object.entries(servers)) contenders[name] = (await rig.connect(loop, server)).call;
    const ratio = await interleave(contenders, loop.calls.length, rounds);
    const against = (other) => ({
      what: `Loop time against ${other}, ${transport}`,
      value: ratio("kubellows", other),
      unit: "x",
    });
    rows.push({ ...against("grpc-go"), must: 1.2, aim: 1 }, against("node:http2"), against("grpc-js"));
    await stopAll();
  }
  return rows;
}

export async function podEvents(rig, { rounds }) {
  const loop = rig.script(FULL_SIZE);
  const empty = await rig.connect(loop, await rig.settled(await rig.cluster(NO_PODS)));
  const cluster = await rig.cluster(FULL_SIZE);
  const server = await rig.settled(cluster);
  const full = await rig.connect(loop, server);
  const keptUp = [];
  async function busy(count) {
    await cluster.ask("setPodEventRate", POD_EVENT_RATE);
    await sleep(RAMP_MS);
    const before = await cluster.ask("counts");
    const group = keptUp.length % FULL_SIZE.groups;
    // A watch that put its work off would look cheap, so a pod fails halfway and must show by the end.
    const first = await full.call(count >> 1);
    const workload = await cluster.ask("failPod", groupIdOf(group));
    const result = await full.call(count - first.calls);
    keptUp.push((await server.client.nodeGroups())[group].debug.includes(workload));
    for (const key of ["calls", "seconds", "cpuSeconds"]) result[key] += first[key];
    const events = (await cluster.ask("counts")).podEvents - before.podEvents;
    assert(events >= 0.9 * POD_EVENT_RATE * result.seconds, "the stand-in fell behind");
    await cluster.ask("setPodEventRate", 0);
    await sleep(RAMP_MS);
    return result;
  }
  const ratio = await interleave({ "no pods": empty.call, busy, quiet: full.call }, loop.calls.length, rounds);
  const timely = keptUp.filter(Boolean).length;
  console.log(`  the watch kept up in ${timely} of ${keptUp.length} turns`);
  assert(timely >= 0.9 * keptUp.length, "kubellows fell behind");
  const what = "Loop time with 150,000 pods and 500 events a second";
  return [
    { what: `${what}, against quiet`, value: ratio("busy", "quiet"), unit: "x", must: 1.15, aim: 1.05 },
    { what: `${what}, against no pods`, value: ratio("busy", "no pods"), unit: "x" },
  ];
}

export async function nodeCount(rig, { rounds }) {
  async function contender(nodes) {
    const size = { ...NO_PODS, nodes };
    return (await rig.connect(rig.script(size), await rig.settled(await rig.cluster(size)))).call;
  }
  const contenders = { "500 nodes": await contender(500), "5,000 nodes": await contender(5000) };
  const ratio = await interleave(contenders, loopOf(NO_PODS).length, rounds);
  const value = ratio("5,000 nodes", "500 nodes");
  return [{ what: "Time per call at 5,000 nodes against 500", value, unit: "x", must: 1.1, aim: 1 }];
}

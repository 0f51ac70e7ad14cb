import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { loopOf } from "../loop.js";
import { FULL_SIZE, POD_EVENT_RATE } from "../rig.js";
import { interleave } from "../rounds.js";
import { groupIdOf } from "../stand-in/nodes.js";

const NO_PODS = { ...FULL_SIZE, pods: 0 };
const CALLS_A_LOOP = loopOf(NO_PODS).length;
// Work follows an event by a moment. It must have begun before a busy turn, and ended before a quiet one.
const RAMP_MS = 400;
// Events gather for a while before they are read, which on a fast machine is longer than a turn.
const SHORTEST_TURN_MS = 300;

/** The servers, warmed up, as contenders for `interleave`. */
async function contendersOf(rig, size, servers) {
  const loop = rig.script(size);
  const contenders = {};
  for (const [name, server] of Object.entries(servers)) {
    contenders[name] = (await rig.connect(loop, server)).call;
    await contenders[name](CALLS_A_LOOP);
  }
  return contenders;
}

async function againstBaselines(rig, rounds, tls) {
  const kubellows = async (options) => rig.settled(await rig.cluster(NO_PODS), { tls, ...options });
  const contenders = await contendersOf(rig, NO_PODS, {
    "grpc-go": await rig.baseline("grpc-go", { tls }),
    "kubellows, short reply": await kubellows({ shortOptionsReply: true }),
    "grpc-js, short reply": await rig.baseline("grpc-js", { tls, shortOptionsReply: true }),
    kubellows: await kubellows(),
    "grpc-js": await rig.baseline("grpc-js", { tls }),
  });
  const ratio = await interleave(contenders, CALLS_A_LOOP, rounds);
  const row = (name, other, note = "") => ({
    what: `Loop time against ${other}${note}, ${tls ? "mutual TLS" : "plaintext"}`,
    value: ratio(name, other),
    unit: "x",
  });
  return [
    { ...row("kubellows", "grpc-js"), must: 1.1, aim: 1.03 },
    { ...row("kubellows, short reply", "grpc-go", " with shortOptionsReply"), must: 1.55, aim: 1.35 },
    { ...row("grpc-js, short reply", "grpc-go"), what: "  The same for a grpc-js server that does nothing" },
    row("kubellows", "grpc-go"),
  ];
}

export const baselines = (rig, { rounds }) => againstBaselines(rig, rounds, false);
export const baselinesOverTls = (rig, { rounds }) => againstBaselines(rig, rounds, true);

export async function podEvents(rig, { rounds }) {
  const cluster = await rig.cluster(FULL_SIZE);
  const server = await rig.settled(cluster);
  const { quiet } = await contendersOf(rig, FULL_SIZE, { quiet: server });
  const keptUp = [];
  async function busy(count) {
    await cluster.ask("setPodEventRate", POD_EVENT_RATE);
    await sleep(RAMP_MS);
    const before = await cluster.ask("counts");
    const group = keptUp.length % FULL_SIZE.groups;
    // A watch that put its work off would look cheap, so a pod fails as the turn begins and must show by its end.
    const workload = await cluster.ask("failPod", groupIdOf(group));
    const [result] = await Promise.all([quiet(count), sleep(SHORTEST_TURN_MS)]);
    keptUp.push((await server.client.nodeGroups())[group].debug.includes(workload));
    const events = (await cluster.ask("counts")).podEvents - before.podEvents;
    assert(events >= 0.9 * POD_EVENT_RATE * result.seconds, "the stand-in fell behind");
    await cluster.ask("setPodEventRate", 0);
    await sleep(RAMP_MS);
    return result;
  }
  const ratio = await interleave({ busy, quiet }, CALLS_A_LOOP, rounds);
  const timely = keptUp.filter(Boolean).length;
  console.log(`  the watch kept up in ${timely} of ${keptUp.length} turns`);
  assert(timely >= 0.9 * keptUp.length, "kubellows fell behind");
  const what = "Loop time with 150,000 pods and 500 events a second, against quiet";
  return [{ what, value: ratio("busy", "quiet"), unit: "x", must: 1.2, aim: 1.05 }];
}

export async function nodeCount(rig, { rounds }) {
  async function contender(nodes) {
    const size = { ...NO_PODS, nodes };
    return (await contendersOf(rig, size, { server: await rig.settled(await rig.cluster(size)) })).server;
  }
  const contenders = { "500 nodes": await contender(500), "5,000 nodes": await contender(5000) };
  const ratio = await interleave(contenders, CALLS_A_LOOP, rounds);
  const value = ratio("5,000 nodes", "500 nodes");
  return [{ what: "Time per call at 5,000 nodes against 500", value, unit: "x", must: 1.1, aim: 1 }];
}

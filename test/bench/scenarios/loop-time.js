import assert from "node:assert/strict";
import { loopOf } from "../loop.js";
import { stopAll } from "../processes.js";
import { FULL_SIZE, POD_EVENT_RATE } from "../rig.js";
import { interleave } from "../rounds.js";

const NO_PODS = { ...FULL_SIZE, pods: 0 };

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
    const contenders = Object.entries(servers).map(([name, server]) => [name, () => rig.replay(loop, server)]);
    const ratio = await interleave(Object.fromEntries(contenders), rounds);
    const value = ratio("kubellows", "grpc-go");
    rows.push({ what: `Loop time against grpc-go, ${transport}`, value, unit: "x", must: 1.2, aim: 1 });
    await stopAll();
  }
  return rows;
}

export async function podEvents(rig, { rounds }) {
  const loop = rig.script(FULL_SIZE);
  const empty = await rig.settled(await rig.cluster(NO_PODS));
  const cluster = await rig.cluster(FULL_SIZE);
  const full = await rig.settled(cluster);
  async function busy() {
    const before = await cluster.ask("counts");
    await cluster.ask("setPodEventRate", POD_EVENT_RATE);
    const result = await rig.replay(loop, full);
    await cluster.ask("setPodEventRate", 0);
    const events = (await cluster.ask("counts")).podEvents - before.podEvents;
    assert(events >= 0.95 * POD_EVENT_RATE * result.seconds, "the stand-in fell behind");
    return result;
  }
  const ratio = await interleave(
    { "no pods": () => rig.replay(loop, empty), busy, quiet: () => rig.replay(loop, full) },
    rounds,
  );
  const what = "Loop time with 150,000 pods and 500 events a second";
  return [
    { what: `${what}, against quiet`, value: ratio("busy", "quiet"), unit: "x", must: 1.15, aim: 1.05 },
    { what: `${what}, against no pods`, value: ratio("busy", "no pods"), unit: "x" },
  ];
}

export async function nodeCount(rig, { rounds }) {
  async function contender(nodes) {
    const size = { ...NO_PODS, nodes };
    // As many calls for either size, so that both pay the same for connecting.
    const loop = rig.script(
      size,
      Array(FULL_SIZE.nodes / nodes)
        .fill(loopOf(size))
        .flat(),
    );
    const server = await rig.settled(await rig.cluster(size));
    return () => rig.replay(loop, server);
  }
  const ratio = await interleave({ "500 nodes": await contender(500), "5,000 nodes": await contender(5000) }, rounds);
  const value = ratio("5,000 nodes", "500 nodes");
  return [{ what: "Time per call at 5,000 nodes against 500", value, unit: "x", must: 1.1, aim: 1 }];
}

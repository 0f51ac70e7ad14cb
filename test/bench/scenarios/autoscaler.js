import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startControlPlane } from "../../support/control-plane.js";
import { eventually } from "../../support/eventually.js";
import { freePort } from "../../support/programs.js";
import { startKubellows } from "../kubellows.js";
import { loopOf } from "../loop.js";
import { start, stopAll } from "../processes.js";
import { groupIdOf, machineOf } from "../stand-in/nodes.js";

const SIZE = { nodes: 1000, groups: 100 };
const SCAN_INTERVAL_SECONDS = 5;
const LOOPS = 5;
const PATIENCE = { timeoutMs: 300_000, intervalMs: 500 };

/** Counts the real autoscaler's calls in a loop, on a real control plane with simulated Nodes, beside the replay's. */
export async function autoscaler(rig) {
  const program = process.env.CLUSTER_AUTOSCALER_BIN;
  assert(program, "set CLUSTER_AUTOSCALER_BIN to a cluster-autoscaler of 1.35 or later");
  const plane = await startControlPlane();
  try {
    const server = await startSimulated(rig, plane);
    const loopsOf = await startAutoscaler(program, rig, plane, server);
    const afterLoop = async (count) => {
      // Just after a loop's end, so that no loop is counted in part.
      await eventually(async () => assert((await loopsOf()).count >= count), { ...PATIENCE, intervalMs: 200 });
      return { calls: callCounts(await server.metrics()), ...(await loopsOf()) };
    };
    const before = await afterLoop((await afterLoop(3)).count + 1);
    const after = await afterLoop(before.count + LOOPS);
    const loops = after.count - before.count;

    const replayed = loopOf(SIZE);
    let total = 0;
    for (const method of Object.keys(after.calls)) {
      const real = (after.calls[method] - before.calls[method]) / loops;
      const ours = replayed.filter((call) => call.method === method).length;
      if (real + ours > 0) console.log(`  ${method}: ${real} calls a loop, replayed ${ours}`);
      total += real;
    }
    await stopAll();
    const standIn = await rig.settled(await rig.cluster({ ...SIZE, pods: 0 }));
    const script = rig.script(SIZE);
    for (let warmUp = 0; warmUp < 4; warmUp++) await rig.replay(script, standIn);
    return [
      {
        what: "The real autoscaler's calls in a loop, against the replay's",
        value: total / replayed.length,
        unit: "x",
      },
      { what: "Its loop at 1,000 nodes", value: ((after.seconds - before.seconds) / loops) * 1000, unit: "ms" },
      {
        what: "The replayed loop at 1,000 nodes",
        value: (await rig.replay(script, standIn)).seconds * 1000,
        unit: "ms",
      },
    ];
  } finally {
    await stopAll();
    await plane.stop();
  }
}

async function startSimulated(rig, plane) {
  const { "kubernetes.io/hostname": _, ...labels } = machineOf(undefined, "template").labels;
  const ids = Array.from({ length: SIZE.groups }, (_, i) => groupIdOf(i));
  const config = {
    clusterName: "bench",
    kubernetes: { kubeconfig: plane.kubeconfig },
    drivers: { lab: { use: "simulated", options: { bootDelay: "0s", heartbeatInterval: "10m" } } },
    groups: ids.map((id) => ({
      id,
      driver: "lab",
      maxSize: 100,
      template: { capacity: { cpu: 16, memory: "64Gi" }, labels },
    })),
  };
  const server = await startKubellows({ directory: rig.newDirectory(), config, nodeOptions: rig.nodeOptions });
  const members = SIZE.nodes / SIZE.groups;
  await eventually(async () => assert.equal((await server.client.nodeGroups()).length, SIZE.groups), PATIENCE);
  for (const id of ids) await server.client.increaseSize(id, members);
  await eventually(async () => {
    for (const { debug } of await server.client.nodeGroups())
      assert(debug.includes(` ${members}/${members} nodes`), debug);
  }, PATIENCE);
  return server;
}

/** Resolves to a function that reads how many loops the autoscaler has finished, and their total time. */
async function startAutoscaler(program, rig, plane, server) {
  const cloudConfig = join(rig.newDirectory(), "cloud-config.yaml");
  writeFileSync(cloudConfig, `address: "${server.address}"\n`);
  const address = `127.0.0.1:${await freePort()}`;
  const flags = {
    "cloud-provider": "externalgrpc",
    "cloud-config": cloudConfig,
    kubeconfig: plane.kubeconfig,
    "leader-elect": false,
    address,
    "scan-interval": `${SCAN_INTERVAL_SECONDS}s`,
    // Every node is a candidate, and none is found unneeded, as in a cluster whose nodes are well used.
    "scale-down-utilization-threshold": 0,
    "scale-down-delay-after-add": "0s",
    "unremovable-node-recheck-timeout": "0s",
  };
  start(
    program,
    Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`),
    "ignore",
  );
  return async () => {
    const metrics = await (await fetch(`http://${address}/metrics`)).text();
    const read = (part) =>
      Number(new RegExp(`function_duration_seconds_${part}\\{function="main"\\} (.+)`).exec(metrics)[1]);
    return { count: read("count"), seconds: read("sum") };
  };
}

function callCounts(metrics) {
  const lines = metrics.matchAll(/^kubellows_rpc_requests_total\{method="(\w+)",code="OK"\} (\d+)/gm);
  return Object.fromEntries([...lines].map(([, method, count]) => [method, Number(count)]));
}

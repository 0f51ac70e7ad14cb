import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../../support/eventually.js";
import { loopOf } from "../loop.js";
import { monotonicMs, stopAll } from "../processes.js";
import { FULL_SIZE, POD_EVENT_RATE } from "../rig.js";
import { median } from "../rounds.js";
import { groupIdOf } from "../stand-in/nodes.js";

async function millisecondsOf(work) {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

function worstOf(name, times) {
  console.log(`  ${name}: median ${median(times).toFixed(0)} ms of ${times.map((ms) => ms.toFixed(0)).join(", ")}`);
  return Math.max(...times);
}

export async function podFailure(rig) {
  const cluster = await rig.cluster(FULL_SIZE);
  const { client } = await rig.settled(cluster);
  await cluster.ask("setPodEventRate", POD_EVENT_RATE);
  const times = [];
  for (let i = 0; i < 20; i++) {
    // Long enough for the failures to fall on every part of a round of watching.
    await sleep(300);
    const failAndWait = async () => {
      const workload = await cluster.ask("failPod", groupIdOf(i));
      const isShown = async () =>
        assert((await client.nodeGroups())[i].debug.includes(`OOMKilled Deployment ${workload}`));
      await eventually(isShown, { intervalMs: 5 });
    };
    times.push(await millisecondsOf(failAndWait));
  }
  const value = worstOf("to the debug line", times);
  return [{ what: "A pod's failure to the debug line, worst of 20", value, unit: "ms", must: 1000, aim: 250 }];
}

/** One member at a time is added to 5,000 in one group, where a pass costs most, and is followed until it has joined. */
export async function join(rig) {
  const size = { ...FULL_SIZE, groups: 1, pods: 0 };
  const id = groupIdOf(0);
  const cluster = await rig.cluster(size, { nodesBoot: true });
  const { client } = await rig.settled(cluster);
  const toCreate = [];
  const toJoin = [];
  for (let i = 1; i <= 10; i++) {
    const previous = await cluster.ask("lastCreate");
    await client.increaseSize(id, 1);
    const acknowledgedAt = monotonicMs();
    await eventually(async () => assert.notDeepEqual(await cluster.ask("lastCreate"), previous), { intervalMs: 20 });
    const { name, at } = await cluster.ask("lastCreate");
    // The create may overtake the reply.
    toCreate.push(Math.max(at - acknowledgedAt, 0));

    // Of different lengths, so that some fall just after a pass.
    await sleep(100 * i);
    const hasJoined = async () => (await client.nodeGroups())[0].debug.startsWith(`${id}: ${size.nodes + i}/`);
    assert(!(await hasJoined()), "the member joined before its Node was Ready");
    const becomeReady = async () => {
      await cluster.ask("makeReady", name);
      await eventually(async () => assert(await hasJoined()), { intervalMs: 5 });
    };
    toJoin.push(await millisecondsOf(becomeReady));
  }
  return [
    {
      what: "An acknowledged increase to the driver's create, worst of 10",
      value: worstOf("to the create", toCreate),
      unit: "ms",
      must: 100,
      aim: 20,
    },
    {
      what: "A Node's Ready to its member's joining, worst of 10",
      value: worstOf("to the joining", toJoin),
      unit: "ms",
      must: 250,
      aim: 50,
    },
  ];
}

/** A start is followed by writes of history. */
async function countsAtRest(cluster) {
  const check = async () => {
    const counts = await cluster.ask("counts");
    await sleep(2000);
    assert.deepEqual(await cluster.ask("counts"), counts);
    return counts;
  };
  return eventually(check, { timeoutMs: 60_000 });
}

export async function changes(rig) {
  const size = { ...FULL_SIZE, pods: 0 };
  const rows = [];
  const caused = { backendCalls: 0, clusterWrites: 0 };
  for (const configMaps of [false, true]) {
    const store = configMaps ? "ConfigMaps" : "files";
    const cluster = await rig.cluster(size, { createsHang: true });
    // Listings follow the clock. With none due, whatever is counted was caused by the loop.
    const options = { configMaps, driver: { pollInterval: "1h" } };
    // The first start adopts the machines, and its Events would trickle out for some time.
    await (await rig.settled(cluster, options)).stop();
    const server = await rig.settled(cluster, options);
    const loop = rig.script(size);
    const before = await countsAtRest(cluster);
    await rig.replay(loop, server);
    const after = await cluster.ask("counts");
    for (const key in caused) caused[key] += after[key] - before[key];

    const times = [];
    for (let i = 0; i < 5; i++) {
      times.push(await millisecondsOf(() => server.client.increaseSize(groupIdOf(i), 1000)));
      assert.equal(await server.client.targetSize(groupIdOf(i)), size.nodes / size.groups + 1000);
      await sleep(300);
    }
    const counted = await cluster.ask("counts");
    assert(counted.backendCalls > after.backendCalls, "the stand-in does not count backend calls");
    assert(!configMaps || counted.clusterWrites > after.clusterWrites, "the stand-in does not count writes");
    const value = worstOf(store, times);
    rows.push({ what: `IncreaseSize by 1,000, ${store}, worst of 5`, value, unit: "ms", must: 250, aim: 50 });
    // A graceful stop would wait for the creates.
    server.child.kill("SIGKILL");
    await stopAll();
  }
  return [
    ...rows,
    { what: "Backend calls caused by a quiet loop", value: caused.backendCalls, unit: "", must: 0, aim: 0 },
    { what: "Cluster writes caused by a quiet loop", value: caused.clusterWrites, unit: "", must: 0, aim: 0 },
  ];
}

export async function oneGroup(rig) {
  const size = { ...FULL_SIZE, groups: 1 };
  const id = groupIdOf(0);
  const cluster = await rig.cluster(size);
  const server = await rig.settled(cluster);
  await cluster.ask("setPodEventRate", POD_EVENT_RATE);
  const loop = rig.script(size);
  await rig.replay(loop, server);
  const steady = await rig.replay(loop, server);

  async function grow() {
    await server.client.increaseSize(id, 100);
    const hasGrown = async () =>
      assert((await server.client.nodeGroups())[0].debug.startsWith(`${id}: ${size.nodes + 100}/`));
    await eventually(hasGrown, { timeoutMs: 120_000, intervalMs: 250 });
  }
  const sizeFree = loopOf(size).filter(({ method }) => method !== "NodeGroupTargetSize");
  const growing = await (await rig.connect(rig.script(size, sizeFree), server)).callUntil(grow());
  for (const [name, { seconds, cpuSeconds, calls }] of Object.entries({ steady, growing })) {
    const perCall = (total) => ((total / calls) * 1e6).toFixed(0);
    console.log(
      `  ${name}: ${perCall(seconds)} µs a call, ${perCall(cpuSeconds)} µs of CPU, for ${seconds.toFixed(1)} s`,
    );
  }
  return [
    { what: "Slowest RPC with all 5,000 members in one group", value: steady.slowestMs, unit: "ms" },
    { what: "Slowest RPC while that group grows by 100", value: growing.slowestMs, unit: "ms", must: 100, aim: 25 },
  ];
}

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { loopOf } from "../loop.js";
import { usageOf } from "../processes.js";
import { FULL_SIZE, POD_EVENT_RATE } from "../rig.js";
import { median } from "../rounds.js";
import { groupIdOf } from "../stand-in/nodes.js";

const MEMBERS_A_SECOND = 5;
const SCAN_INTERVAL_MS = 10_000;
const MEBIBYTE_IN_MB = 2 ** 20 / 1e6;

/** Replaces members and pods without pause, under the autoscaler's loop, and follows the memory. */
export async function churn(rig, { minutes }) {
  const cluster = await rig.cluster(FULL_SIZE);
  const server = await rig.settled(cluster, { group: { tombstoneTtl: "1m" }, nodeOptions: ["--trace-gc"] });
  const { client, child } = server;
  // Each thread has a heap of its own.
  const liveHeapsMb = new Map();
  createInterface({ input: child.stdout }).on("line", (line) => {
    const [, thread, after] = /^\[(.+?)\].*Mark-(?:Compact|sweep).*? -> ([\d.]+)/.exec(line) ?? [];
    if (after) liveHeapsMb.set(thread, after * MEBIBYTE_IN_MB);
  });
  await cluster.ask("setPodEventRate", POD_EVENT_RATE);
  const endsAt = Date.now() + minutes * 60_000;
  const every = async (intervalMs, work) => {
    for (let turn = 0; Date.now() < endsAt; turn++) await Promise.all([work(turn), sleep(intervalMs)]);
  };

  let replaced = 0;
  async function replaceMembers(turn) {
    const id = groupIdOf(turn % FULL_SIZE.groups);
    const oldest = (await client.instances(id)).slice(0, MEMBERS_A_SECOND);
    await client.increaseSize(id, MEMBERS_A_SECOND);
    await client.deleteNodes(
      id,
      oldest.map((instance) => ({ providerID: instance.id })),
    );
    replaced += MEMBERS_A_SECOND;
  }
  // The script names the first machines, whose answers change as they go.
  const calls = loopOf(FULL_SIZE).map((call) => ({ ...call, check() {} }));
  const loop = rig.script(FULL_SIZE, calls);
  const samples = [];
  function sample(turn) {
    const { rssMb } = usageOf(child);
    const liveHeapMb = [...liveHeapsMb.values()].reduce((sum, each) => sum + each, 0);
    samples.push({ rssMb, liveHeapMb });
    if (turn % 12 === 0)
      console.log(`  minute ${turn / 12}: RSS ${rssMb.toFixed(0)} MB, live heap ${liveHeapMb.toFixed(0)} MB`);
  }
  await Promise.all([
    every(1000, replaceMembers),
    every(SCAN_INTERVAL_MS, () => rig.replay(loop, server)),
    every(5000, sample),
  ]);

  const { podEvents, pods } = await cluster.ask("counts");
  console.log(`  ${replaced} members replaced, ${podEvents} pod events, ${pods} pods at the end`);
  assert(Math.abs(pods / FULL_SIZE.pods - 1) < 0.02, "the cluster did not keep its size");
  assert(!server.hasLogged("the thread that watches pods failed"), "a new thread would start with a new heap");
  const counted = (await client.nodeGroups()).reduce(
    (sum, { debug }) => sum + Number(/\/(\d+) pods/.exec(debug)[1]),
    0,
  );
  assert(Math.abs(counted / pods - 1) < 0.02, `kubellows counts ${counted} pods`);
  // In the first quarter tombstones build up.
  const quarter = (n, key) =>
    median(samples.slice((samples.length * (n - 1)) / 4, (samples.length * n) / 4).map((each) => each[key]));
  const growth = (key) => ({ value: quarter(4, key) / quarter(2, key), unit: "x" });
  return [
    { what: `RSS in the last quarter of ${minutes} minutes of churn, against the second`, ...growth("rssMb") },
    { what: "Live heap, likewise", ...growth("liveHeapMb") },
    { what: "Peak RSS under churn", value: usageOf(child).peakRssMb, unit: "MB", must: 350, aim: 250 },
  ];
}

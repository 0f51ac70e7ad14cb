import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../../support/eventually.js";
import { stopAll, usageOf } from "../processes.js";
import { groupIdOf } from "../stand-in/nodes.js";

const ID = groupIdOf(0);
// They are adopted, and so never outdated.
const FIRST_MEMBERS = 10;
const PODS_PER_NODE = 2;
// A large group saves what it has learnt late, and that belongs to the cost.
const AFTERMATH_MS_PER_MEMBER = 2;
const PATIENCE = { timeoutMs: 300_000, intervalMs: 250 };

/** Grows one group by `count`, replaces those members and deletes their successors. Resolves to what each step cost. */
async function costsOf(rig, count) {
  const size = { nodes: FIRST_MEMBERS, groups: 1, pods: FIRST_MEMBERS * PODS_PER_NODE, workloads: count / 25 };
  const cluster = await rig.cluster(size);
  const server = await rig.settled(cluster);
  const { client, child } = server;
  const instanceIds = async () => (await client.instances(ID)).map(({ id }) => id);
  const firstIds = new Set(await instanceIds());
  const newIds = async () => (await instanceIds()).filter((id) => !firstIds.has(id));
  const first = await cluster.ask("counts");

  /** Waits until the group and the cluster have that many more members, and that many pods have been evicted. */
  async function measure(name, begin, added, evictions) {
    const startedAt = performance.now();
    const before = usageOf(child);
    await begin();
    const members = FIRST_MEMBERS + added;
    await eventually(async () => {
      const counts = await cluster.ask("counts");
      assert.deepEqual([counts.nodes, counts.evictions], [first.nodes + added, evictions]);
      const [{ debug }] = await client.nodeGroups();
      assert(debug.startsWith(`${ID}: ${members}/${members} nodes`), debug);
    }, PATIENCE);
    const seconds = (performance.now() - startedAt) / 1000;
    await sleep(AFTERMATH_MS_PER_MEMBER * count);
    const after = usageOf(child);
    const [cpu, mb] = ["cpuSeconds", "writtenMb"].map((key) => after[key] - before[key]);
    console.log(
      `  ${name} by ${count}: ${seconds.toFixed(1)} s, ${cpu.toFixed(2)} s of CPU, ${mb.toFixed(1)} MB written`,
    );
    return { cpu, mb };
  }

  const evictions = count * PODS_PER_NODE;
  const grow = await measure("grow", () => client.increaseSize(ID, count), count, 0);
  const outdated = new Set(await newIds());
  const roll = await measure("roll", () => server.reload({ revision: "second" }), count, evictions);
  const successors = await newIds();
  assert(successors.length === count && !successors.some((id) => outdated.has(id)), "the rollout left members behind");
  const nodes = successors.map((providerID) => ({ providerID }));
  const shrink = await measure("shrink", () => client.deleteNodes(ID, nodes), 0, evictions);
  await stopAll();
  return { grow, shrink, roll };
}

export async function scaling(rig) {
  const small = await costsOf(rig, 500);
  const large = await costsOf(rig, 5000);
  assert(small.grow.mb > 0, "Linux counts no writes to the temporary directory: set TMPDIR to one on a disk");
  return [
    ...Object.keys(small).map((step) => ({
      what: `CPU to ${step} one group by 5,000, against 500`,
      value: large[step].cpu / small[step].cpu,
      unit: "x",
      must: 12,
      aim: 10,
    })),
    { what: "Bytes written to grow by 5,000", value: large.grow.mb, unit: "MB", must: 50, aim: 15 },
  ];
}

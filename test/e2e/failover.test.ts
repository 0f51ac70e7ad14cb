import { setTimeout } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { status } from "@grpc/grpc-js";
import fc from "fast-check";
import { haveControlPlane, startControlPlane, type ControlPlane } from "../support/control-plane.js";
import { eventually } from "../support/eventually.js";
import { providerClient, type ProviderClient } from "../support/provider-client.js";
import { leaderOf, startReplica, startSharedBackend, type Replica, type SharedBackend } from "../support/replicas.js";
import { startSilentLink } from "../support/silent-link.js";

const SEED = Number(process.env.KUBELLOWS_SEED ?? 1);
const FAULTS = [
  "SIGKILL",
  "SIGSTOP",
  "SIGTERM",
  "API server restart",
  "driver outage",
  "lost replies",
  "silent partition",
] as const;
// Each round has every fault once, in an order that the seed picks.
const ROUNDS = Number(process.env.KUBELLOWS_FAULT_ROUNDS ?? 1);
const CALL_GAP_MS = 100;
const PATIENT = { timeoutMs: 90_000, intervalMs: 200 };

const nameOf = (instanceId: string) => instanceId.split("/").at(-1)!;

/** Scales without pause, like an autoscaler behind a Service, and checks every answer against all earlier ones. */
class Scaler {
  /** Every member that was ever listed, those that a delete named, and those whose delete was acknowledged. */
  readonly seen = new Set<string>();
  readonly named = new Set<string>();
  readonly deleted = new Set<string>();
  readonly violations: string[] = [];
  acknowledged = 0;
  /** A replica that a Service would have taken out. */
  avoid?: Replica;
  #leastSeen = 0;
  #mostSeen = 0;
  #running = true;
  readonly #loop: Promise<void>;
  readonly #dice = fc.sample(fc.noBias(fc.nat(999)), { seed: SEED, numRuns: 997 });
  #throws = 0;
  #detour?: () => Promise<void>;

  constructor(readonly replicas: Replica[]) {
    this.#loop = this.#run();
  }

  async stop() {
    this.#running = false;
    await this.#loop;
  }

  /** Resolves once so many more changes have been acknowledged. */
  async progress(changes: number) {
    const goal = this.acknowledged + changes;
    await eventually(() => expect(this.acknowledged).toBeGreaterThanOrEqual(goal), PATIENT);
  }

  /** Checks a listing, and returns the ids that are not being deleted. */
  async read(client: ProviderClient) {
    const reply = await client.call<{ instances: { id: string; status: { instanceState: string } }[] }>(
      "NodeGroupNodes",
      { id: "workers" },
      { deadline: Date.now() + 2000 },
    );
    const ids = reply.instances.filter(({ status }) => status.instanceState !== "instanceDeleting").map(({ id }) => id);
    const staying = new Set(ids.map(nameOf));
    for (const name of staying) this.seen.add(name);
    for (const name of this.seen) if (!this.named.has(name) && !staying.has(name)) this.violations.push(`lost ${name}`);
    for (const name of this.deleted) if (staying.has(name)) this.violations.push(`${name} is back`);
    if (this.seen.size < this.#leastSeen) this.violations.push("an acknowledged increase was lost");
    if (this.seen.size > this.#mostSeen) this.violations.push("there are members that nobody asked for");
    this.#leastSeen = this.seen.size;
    return ids;
  }

  /** Makes the next change at this address, and calls `cut` just before it is sent. Resolves to the status it ends with. */
  changeAt(address: string, cut: () => void) {
    return new Promise<status>((resolve) => {
      this.#detour = async () => {
        const client = providerClient(address);
        const ids = await this.read(client).catch(() => undefined);
        if (ids) {
          this.#detour = undefined;
          cut();
          resolve(
            await this.#change(client, ids).then(
              () => status.OK,
              ({ code }) => code,
            ),
          );
        }
        client.close();
      };
    });
  }

  #roll(sides: number) {
    return this.#dice[this.#throws++ % this.#dice.length] % sides;
  }

  async #run() {
    while (this.#running) {
      await this.#detour?.();
      const reachable = this.replicas.filter((replica) => replica !== this.avoid);
      const client = providerClient(reachable[this.#roll(reachable.length)].address);
      await this.read(client)
        .then((ids) => this.#change(client, ids))
        .catch(() => undefined);
      client.close();
      await setTimeout(CALL_GAP_MS);
    }
  }

  async #change(client: ProviderClient, ids: string[]) {
    const options = { deadline: Date.now() + 5000 };
    if (this.#roll(24) >= ids.length) {
      const delta = 1 + this.#roll(3);
      this.#mostSeen += delta;
      await client.call("NodeGroupIncreaseSize", { id: "workers", delta }, options);
      this.#leastSeen += delta;
    } else {
      const providerID = ids[this.#roll(ids.length)];
      this.named.add(nameOf(providerID));
      await client.call("NodeGroupDeleteNodes", { id: "workers", nodes: [{ providerID }] }, options);
      this.deleted.add(nameOf(providerID));
    }
    this.acknowledged += 1;
  }
}

(haveControlPlane() ? describe : describe.skip)("two replicas under constant scaling", () => {
  let plane: ControlPlane;
  let backend: SharedBackend;
  let replicas: Replica[];
  let scaler: Scaler;
  const handovers: Record<string, number[]> = { SIGKILL: [], SIGTERM: [] };

  beforeAll(async () => {
    plane = await startControlPlane();
    backend = await startSharedBackend();
    replicas = [await startReplica("a", "test", plane, backend), await startReplica("b", "test", plane, backend)];
  }, 180_000);

  afterAll(async () => {
    await scaler?.stop();
    backend?.stop();
    await plane?.stop();
  });

  const registered = new Set<string>();
  async function registerNodes() {
    for (const name of [...backend.machines].filter((each) => !registered.has(each))) {
      const body = { metadata: { name }, status: { conditions: [{ type: "Ready", status: "True" }] } };
      await plane.client.request({ method: "POST", path: "/api/v1/nodes", body });
      registered.add(name);
    }
  }

  async function replaceLeader(signal: "SIGKILL" | "SIGTERM", leader: Replica, standby: Replica) {
    const signalledAt = Date.now();
    const ended = leader.process.stop(signal);
    await leaderOf([standby]);
    handovers[signal].push(Date.now() - signalledAt);
    expect(await ended).toBe(signal === "SIGTERM" ? 0 : null);
    leader.restart();
  }

  async function pausePastLease(leader: Replica, standby: Replica) {
    const direct = providerClient(leader.address);
    await direct.targetSize("workers");
    scaler.avoid = leader;
    leader.process.child.kill("SIGSTOP");
    const queued = direct.call(
      "NodeGroupIncreaseSize",
      { id: "workers", delta: 50 },
      { deadline: Date.now() + 120_000 },
    );
    const outcome = queued.then(
      () => "acknowledged",
      () => "refused",
    );
    await leaderOf([standby]);
    await scaler.progress(3);
    const callsBefore = backend.calls.length;
    leader.process.child.kill("SIGCONT");
    expect(await outcome).toBe("refused");
    direct.close();
    await leaderOf(replicas);
    scaler.avoid = undefined;
    // A call that had begun before the pause may be sent after it, but never more than the driver runs at once.
    expect(
      backend.calls.slice(callsBefore).filter(({ replica }) => replica === leader.name).length,
    ).toBeLessThanOrEqual(10);
  }

  /** One change is cut off on its way, and arrives after newer ones. Another is made, but its reply never comes. */
  async function partitionClient(leader: Replica, standby: Replica) {
    for (const [replica, requests] of [
      [leader, true],
      [standby, false],
    ] as const) {
      const link = await startSilentLink(replica.address);
      const outcome = await scaler.changeAt(link.address, () => link.silence({ requests, replies: true }));
      expect(outcome).toBe(status.DEADLINE_EXCEEDED);
      await scaler.progress(3);
      link.heal();
    }
  }

  async function disturbDriver(mode: SharedBackend["mode"]) {
    const goal = backend.calls.length + 12;
    backend.mode = mode;
    await eventually(() => expect(backend.calls.length).toBeGreaterThan(goal), PATIENT);
    backend.mode = "working";
  }

  test("only the leader calls the driver, and the standby passes calls on to it", async () => {
    const leader = await leaderOf(replicas);
    const client = providerClient(replicas.find((replica) => replica !== leader)!.address);
    await eventually(async () => expect(await client.targetSize("workers")).toBe(0));
    client.close();
    expect(new Set(backend.calls.map(({ replica }) => replica))).toEqual(new Set([leader.name]));
  }, 120_000);

  test(
    `${ROUNDS * FAULTS.length} faults leak, double and wrongly destroy no machine, and lose no acknowledged change`,
    async () => {
      scaler = new Scaler(replicas);
      const rounds = fc.shuffledSubarray([...FAULTS], { minLength: FAULTS.length });
      for (const fault of fc.sample(rounds, { seed: SEED, numRuns: ROUNDS }).flat()) {
        await scaler.progress(8);
        await registerNodes();
        const leader = await leaderOf(replicas);
        const standby = replicas.find((replica) => replica !== leader)!;
        if (fault === "SIGKILL" || fault === "SIGTERM") await replaceLeader(fault, leader, standby);
        else if (fault === "SIGSTOP") await pausePastLease(leader, standby);
        else if (fault === "silent partition") await partitionClient(leader, standby);
        else if (fault === "API server restart") await plane.restartApiServer();
        else await disturbDriver(fault === "driver outage" ? "down" : "losing replies");
        expect([fault, scaler.violations]).toEqual([fault, []]);
      }
      await scaler.progress(8);
      await scaler.stop();

      const client = providerClient((await leaderOf(replicas)).address);
      await eventually(async () => {
        const members = (await scaler.read(client)).map(nameOf).sort();
        await registerNodes();
        const nodes = (await plane.kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata.name}")).split(" ");
        expect([[...backend.machines].sort(), nodes.filter(Boolean).sort()]).toEqual([members, members]);
        expect(await client.instances("workers")).toHaveLength(members.length);
      }, PATIENT);
      client.close();
      expect(scaler.violations).toEqual([]);
      expect(backend.destroyed.filter((name) => !scaler.named.has(name))).toEqual([]);
      expect(backend.created.filter((name) => !scaler.seen.has(name))).toEqual([]);
      const totals = {
        acknowledged: scaler.acknowledged,
        created: backend.created.length,
        destroyed: backend.destroyed.length,
      };
      process.stdout.write(`${JSON.stringify({ seed: SEED, ...totals, handoverMs: handovers })}\n`);
    },
    ROUNDS * 300_000,
  );
});

import { setImmediate } from "node:timers/promises";
import { afterEach, beforeEach, expect, test } from "@jest/globals";
import { type KubeClient, type KubeRequest } from "../../../src/cluster/api/client.js";
import { KubeError } from "../../../src/cluster/api/kube-error.js";
import { electLeader, type Leadership } from "../../../src/cluster/leader/leader.js";
import { FakeApiServer, type RunningFakeApiServer } from "../../support/fake-api-server.js";
import { FakeClock } from "../../support/fake-clock.js";
import { recordingLog } from "../../support/log.js";

const LEASES = "/apis/coordination.k8s.io/v1/namespaces/ops/leases";
const NAME = "kubellows-prod";
let api: RunningFakeApiServer;
let clock: FakeClock;
let callsInFlight = 0;
const replicas: Leadership[] = [];

beforeEach(async () => {
  api = await FakeApiServer.start();
  clock = new FakeClock();
});

afterEach(async () => {
  await api.stop();
  await Promise.all(replicas.splice(0).map((replica) => replica.stop()));
});

async function settle() {
  do await setImmediate();
  while (callsInFlight > 0);
}

/** Time passes, calls take none of it, and there are never two leaders. */
async function pass(durationMs: number) {
  for (let passed = 0; passed < durationMs; passed += 250) {
    await clock.advance(250);
    await settle();
    expect(replicas.filter((replica) => replica.isLeader()).length).toBeLessThan(2);
  }
}

async function start(identity: string, wallMs = 0) {
  const faults = { cutOff: false, wallMs, monotonicMs: 0, afterCall: async () => {} };
  const client = {
    async request(request: KubeRequest) {
      if (faults.cutOff) throw new KubeError("no route", 0);
      callsInFlight++;
      const reply = await api.client.request(request).finally(() => callsInFlight--);
      await faults.afterCall();
      return reply;
    },
  } as KubeClient;
  const { lines, log } = recordingLog();
  const changes: unknown[] = [];
  const replica = electLeader({
    client,
    namespace: "ops",
    clusterName: "prod",
    identity,
    address: `${identity}:8086`,
    clock: {
      now: () => clock.now() + faults.monotonicMs,
      wallTime: () => clock.now() + faults.wallMs,
      after: (delayMs, callback) => clock.after(delayMs, callback),
    },
    log,
    onChange: () => void changes.push([replica.isLeader(), replica.leaderAddress()]),
  });
  replicas.push(replica);
  await settle();
  return Object.assign(replica, { faults, changes, lines });
}

test("of two replicas one leads for as long as it renews, and the other knows its address", async () => {
  const [a, b] = [await start("a"), await start("b")];
  await pass(40_000);
  expect([a.changes, b.changes]).toEqual([[[true, "a:8086"]], [[false, "a:8086"]]]);
});

test("of replicas that start together, even under one name, one wins", async () => {
  const started = await Promise.all([start("a"), start("a"), start("a")]);
  await pass(3000);
  expect(started.filter((replica) => replica.isLeader())).toHaveLength(1);
});

test("a leader that stops hands over within a second", async () => {
  const [a, b] = [await start("a"), await start("b")];
  const stopped = a.stop();
  expect(a.isLeader()).toBe(false);
  await stopped;
  await pass(1000);
  expect([a.changes.length, b.isLeader()]).toEqual([1, true]);
  expect(api.get(LEASES, NAME)?.spec).toMatchObject({ leaseTransitions: 1 });
});

test("a standby that stops leaves the Lease alone", async () => {
  await start("a");
  await (await start("b")).stop();
  expect(api.writes).toHaveLength(1);
});

test("stopping does not wait for ever for an API server that hangs", async () => {
  const a = await start("a");
  api.intercept = () => true;
  const stopped = a.stop();
  await clock.advance(3000);
  await stopped;
  expect(a.lines.at(-1)).toMatchObject({ msg: "cannot release the Lease; it will expire" });
});

test.each([0, -3_600_000, 3_600_000])(
  "a leader that is cut off steps down before a standby whose clock is off by %i ms takes over",
  async (skewMs) => {
    const [a, b] = [await start("a"), await start("b", skewMs)];
    a.faults.cutOff = true;
    await pass(9750);
    expect(a.isLeader()).toBe(true);
    await pass(250);
    expect(a.changes.at(-1)).toEqual([false, undefined]);
    await pass(2750);
    expect(b.isLeader()).toBe(false);
    await pass(250);
    expect(b.isLeader()).toBe(true);

    a.faults.cutOff = false;
    await pass(1000);
    expect(a.changes.at(-1)).toEqual([false, "b:8086"]);
    await b.stop();
    await pass(1000);
    expect(a.isLeader()).toBe(true);
  },
);

test.each(["wallMs", "monotonicMs"] as const)(
  "a pause that shows only in %s ends the lead before any timer runs, and is announced",
  async (which) => {
    const a = await start("a");
    await pass(1750);
    a.faults[which] = 60_000;
    expect(a.isLeader()).toBe(false);
    await pass(250);
    expect(a.changes).toEqual([
      [true, "a:8086"],
      [false, undefined],
      [true, "a:8086"],
    ]);
  },
);

test("a standby whose wall clock jumps ahead does not take over", async () => {
  const [, b] = [await start("a"), await start("b")];
  b.faults.wallMs = 3_600_000;
  await pass(3000);
  expect(b.isLeader()).toBe(false);
});

test("the deadline counts from when a renewal was sent, not from its answer", async () => {
  const a = await start("a");
  a.faults.afterCall = () => new Promise((resolve) => clock.after(3000, resolve));
  await pass(2000);
  a.faults.cutOff = true;
  await pass(9750);
  expect(a.isLeader()).toBe(true);
  await pass(250);
  expect(a.isLeader()).toBe(false);
});

test("a leader whose renewals land but go unanswered keeps the lead once one is answered", async () => {
  const a = await start("a");
  a.faults.afterCall = () => Promise.reject(new KubeError("lost", 0));
  await pass(5000);
  a.faults.afterCall = async () => {};
  await pass(15_000);
  expect(a.changes).toEqual([[true, "a:8086"]]);
  expect(a.lines.filter(({ level }) => level === "warn")).toHaveLength(1);
});

test("a leader that finds another holder steps down at once", async () => {
  const a = await start("a");
  api.put(LEASES, {
    metadata: { name: NAME, labels: { "kubellows.dev/owner": "prod" } },
    spec: { holderIdentity: "b" },
  });
  await pass(2000);
  expect(a.changes.at(-1)).toEqual([false, undefined]);
});

test("a Lease that is deleted is waited out from the moment that it is missed", async () => {
  const [a, b] = [await start("a"), await start("b")];
  b.faults.cutOff = true;
  await pass(15_000);
  [a.faults.cutOff, b.faults.cutOff] = [true, false];
  api.remove(LEASES, NAME);
  await pass(14_000);
  expect(b.isLeader()).toBe(true);
});

test("another owner's Lease is not touched, and the log names the owner", async () => {
  api.put(LEASES, { metadata: { name: NAME, labels: { "kubellows.dev/owner": "test" } } });
  const a = await start("a");
  await pass(20_000);
  expect(a.lines).toMatchObject([{ error: `Lease ops/${NAME} belongs to the kubellows with clusterName test` }]);
  await a.stop();
  expect([a.changes, api.writes]).toEqual([[], []]);
});

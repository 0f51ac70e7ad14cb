import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import type { Machine } from "../../../../../src/drivers/contract.js";
import { driverFor } from "../../../../../src/drivers/built-in/simulated/index.js";
import { eventually } from "../../../../support/eventually.js";
import { FakeClock } from "../../../../support/fake-clock.js";
import { built, startScript } from "../../../../support/node-script.js";
import { scratchDirectory } from "../../../../support/scratch.js";
import { callAbout, openSimulated } from "../../../../support/simulated-driver.js";

const call = callAbout();
const states = (machines: readonly Machine[]) => machines.map(({ name, state }) => `${name} ${state}`);
const namesIn = async (directory: string) =>
  (await (await openSimulated("machines", {}, { directory })).list(call)).map(({ name }) => name);

describe("configuration", () => {
  test.each([{ kind: "cloud" }, { bootDelai: "1s" }, { bootDelay: 5 }, { failureRate: 2 }, { quota: -1 }])(
    "the options %j are refused",
    async (options) => {
      expect((await driverFor(options).optionsSchema?.["~standard"].validate(options))?.issues).toHaveLength(1);
    },
  );

  test.each([
    ["machines", { hosts: [] }],
    ["pool", { hosts: [{ name: "a" }, { name: "a" }] }],
    ["pool", { hosts: [{ name: "Rack 1" }] }],
  ])("for %s, the machine %j is refused", async (kind, machine) => {
    expect((await driverFor({ kind }).machineSchema?.["~standard"].validate(machine))?.issues).toHaveLength(1);
  });
});

describe("machines", () => {
  test("a machine is listed after the lag and runs after the boot delay", async () => {
    const clock = new FakeClock();
    const cloud = await openSimulated("machines", { listLag: "1s" }, { clock });
    await cloud.create({ name: "a" }, call);
    expect(await cloud.list(call)).toEqual([]);
    await clock.advance(1000);
    expect(states(await cloud.list(call))).toEqual(["a starting"]);
    await clock.advance(1000);
    expect(states(await cloud.list(call))).toEqual(["a running"]);
  });

  test.each([{ owner: "staging" }, { id: "gpu" }])("%j can neither see, take nor delete it", async (other) => {
    const cloud = await openSimulated("machines");
    await cloud.create({ name: "a" }, call);
    expect(await cloud.list(callAbout(other))).toEqual([]);
    await expect(cloud.create({ name: "a" }, callAbout(other))).rejects.toMatchObject({ driverCode: "conflict" });
    await cloud.delete({ name: "a" }, callAbout(other));
    expect(await cloud.list(call)).toHaveLength(1);
  });

  test("a restarted machine boots again, and keeps its id and address", async () => {
    const clock = new FakeClock();
    const cloud = await openSimulated("machines", {}, { clock });
    await cloud.create({ name: "a", address: { ip: "192.0.2.7", prefixLength: 24, nameservers: [] } }, call);
    await clock.advance(2000);
    const before = await cloud.list(call);
    expect(before).toMatchObject([{ state: "running", addresses: ["192.0.2.7"] }]);
    await cloud.restart?.({ name: "a" }, call);
    expect(states(await cloud.list(call))).toEqual(["a starting"]);
    await clock.advance(2000);
    expect(await cloud.list(call)).toEqual(before);
    await expect(cloud.restart?.({ name: "a" }, callAbout({ id: "gpu" }))).rejects.toMatchObject({
      driverCode: "rejected",
    });
  });

  test("quotas hold for a group and for the whole driver, and a delete frees room", async () => {
    const cloud = await openSimulated("machines", { quota: 2 });
    const small = callAbout({ id: "small", machine: { quota: 1 } });
    const soldOut = { driverCode: "out-of-capacity" };
    await expect(cloud.create({ name: "x" }, callAbout({ id: "x", machine: { quota: 0 } }))).rejects.toMatchObject(
      soldOut,
    );
    expect(await cloud.create({ name: "a" }, small)).toEqual(await cloud.create({ name: "a" }, small));
    await expect(cloud.create({ name: "b" }, small)).rejects.toMatchObject(soldOut);
    await cloud.create({ name: "c" }, call);
    await expect(cloud.create({ name: "d" }, call)).rejects.toMatchObject(soldOut);
    await cloud.delete({ name: "a" }, small);
    await cloud.create({ name: "d" }, call);
  });

  test("a lost reply leaves the machine, and a failed call does not", async () => {
    const directory = scratchDirectory();
    const lossy = await openSimulated("machines", { lostReplyRate: 1 }, { directory });
    await expect(lossy.create({ name: "a" }, call)).rejects.not.toHaveProperty("driverCode");
    const failing = await openSimulated("machines", { failureRate: 1 }, { directory });
    await expect(failing.create({ name: "b" }, call)).rejects.toMatchObject({ driverCode: "unavailable" });
    expect(await namesIn(directory)).toEqual(["a"]);
  });

  test("the seed decides which machines fail to boot", async () => {
    const run = async (seed: number) => {
      const cloud = await openSimulated("machines", { seed, bootFailureRate: 0.5, bootDelay: "0s" });
      await Promise.all(Array.from({ length: 30 }, (_, index) => cloud.create({ name: `m${index}` }, call)));
      return (await cloud.list(call)).map(({ state, error }) => error?.code ?? state);
    };
    const outcomes = await run(1);
    expect(new Set(outcomes)).toEqual(new Set(["running", "boot-failed"]));
    expect(await run(1)).toEqual(outcomes);
    expect(await run(2)).not.toEqual(outcomes);
  });

  test("a call that is aborted during its delay does nothing", async () => {
    const directory = scratchDirectory();
    const cloud = await openSimulated("machines", { callDelay: "1h" }, { directory });
    const abort = new AbortController();
    const create = cloud.create({ name: "a" }, { ...call, signal: abort.signal });
    abort.abort(new Error("timed out"));
    await expect(create).rejects.toThrow("timed out");
    expect(await namesIn(directory)).toEqual([]);
  });
});

describe("the cloud's file", () => {
  test.each(["machines", "pool", "scaling-group"] as const)("is not made by opening or listing %s", async (kind) => {
    const directory = join(scratchDirectory(), "driver");
    const cloud = await openSimulated(kind, {}, { directory });
    await cloud.list(call);
    await cloud.close?.();
    expect(existsSync(directory)).toBe(false);
  });

  test("has every acknowledged machine after SIGKILL", async () => {
    const directory = scratchDirectory();
    const creator = startScript(`
      import { driverFor } from ${built("drivers/built-in/simulated/index.js")};
      const driver = driverFor({});
      const cloud = driver.open(driver.optionsSchema.parse({}), { directory: ${JSON.stringify(directory)} });
      const call = { ...${JSON.stringify(call)}, signal: new AbortController().signal };
      for (const lane of "abcd") void (async () => {
        for (let n = 0; ; n++) await cloud.create({ name: lane + n }, call).then(() => console.log(lane + n));
      })();`);
    await eventually(() => expect(creator.lines.length).toBeGreaterThan(50));
    await creator.kill();
    expect(await namesIn(directory)).toEqual(expect.arrayContaining(creator.lines));
  });

  test("holds 5,000 machines, and shrinks when they go", async () => {
    const directory = scratchDirectory();
    const cloud = await openSimulated("machines", {}, { directory });
    const machines = Array.from({ length: 5000 }, (_, index) => ({ name: `m${index}` }));
    await Promise.all(machines.map((machine) => cloud.create(machine, call)));
    expect(await namesIn(directory)).toHaveLength(5000);
    await Promise.all(machines.slice(1).map((machine) => cloud.delete(machine, call)));
    expect(await namesIn(directory)).toEqual(["m0"]);
    expect(readFileSync(join(directory, "machines.jsonl"), "utf8").trim().split("\n")).toHaveLength(1);
  });

  test("is shared by two replicas that take turns", async () => {
    const directory = scratchDirectory();
    const first = await openSimulated("machines", {}, { directory });
    const second = await openSimulated("machines", {}, { directory });
    await first.create({ name: "a" }, call);
    await second.create({ name: "b" }, call);
    await first.delete({ name: "b" }, call);
    expect(states(await second.list(call))).toEqual(["a starting"]);
  });

  test("may end in a line that was cut short, but other damage is reported", async () => {
    const directory = scratchDirectory();
    const file = join(directory, "machines.jsonl");
    const cloud = await openSimulated("machines", {}, { directory });
    await cloud.create({ name: "a" }, call);
    appendFileSync(file, '["b",{"na');
    await cloud.create({ name: "c" }, call);
    expect(await namesIn(directory)).toEqual(["a", "c"]);
    appendFileSync(file, "nonsense\n");
    await expect(cloud.list(call)).rejects.toThrow(`${file} is damaged at line 3`);
  });

  test("that cannot be written fails the call, and a later one can succeed", async () => {
    const directory = join(scratchDirectory(), "driver");
    const cloud = await openSimulated("machines", {}, { directory });
    writeFileSync(directory, "");
    await expect(cloud.create({ name: "a" }, call)).rejects.toThrow(directory);
    rmSync(directory);
    await cloud.create({ name: "a" }, call);
    expect(await namesIn(directory)).toEqual(["a"]);
  });
});

describe("a pool", () => {
  const rack = callAbout({ machine: { hosts: [{ name: "a" }, { name: "b", disabled: true }] } });

  test("a host boots once however often it is switched on, and keeps its identity when off", async () => {
    const clock = new FakeClock();
    const pool = await openSimulated("pool", {}, { clock });
    const before = await pool.list(rack);
    expect(before).toMatchObject([{ state: "stopped" }, { state: "stopped", disabled: true }]);
    await pool.powerOn({ name: "a" }, rack);
    await clock.advance(2000);
    await pool.powerOn({ name: "a" }, rack);
    expect((await pool.list(rack))[0]).toEqual({ ...before[0], state: "running" });
    await pool.powerOff({ name: "a" }, rack);
    expect(await pool.list(rack)).toEqual(before);
  });

  test.each(["b", "stranger"])("the host %s is not switched", async (name) => {
    const pool = await openSimulated("pool");
    await expect(pool.powerOn({ name }, rack)).rejects.toMatchObject({ driverCode: "rejected" });
    await expect(pool.powerOff({ name }, rack)).rejects.toMatchObject({ driverCode: "rejected" });
  });

  test("a group that names no hosts gets ten", async () => {
    expect(await (await openSimulated("pool")).list(call)).toHaveLength(10);
  });
});

describe("a scaling group", () => {
  test("it never picks a victim, and keeps its size across a restart", async () => {
    const directory = scratchDirectory();
    const cloud = await openSimulated("scaling-group", {}, { directory });
    await cloud.resize(3, call);
    await expect(cloud.resize(2, call)).rejects.toMatchObject({ driverCode: "rejected" });
    const [victim, ...others] = (await cloud.list(call)).machines;
    await Promise.all([cloud.delete(victim as Machine, call), cloud.delete(victim as Machine, call)]);
    const restarted = await openSimulated("scaling-group", {}, { directory });
    expect(await restarted.list(call)).toMatchObject({
      desiredSize: 2,
      machines: others.map(({ name }) => ({ name })),
    });
  });

  test("a gap is explained, and filled when another group frees room", async () => {
    const cloud = await openSimulated("scaling-group", { quota: 1 });
    const other = callAbout({ id: "other" });
    await cloud.resize(1, other);
    await cloud.resize(1, call);
    expect(await cloud.list(call)).toMatchObject({ desiredSize: 1, machines: [], error: { code: "out-of-capacity" } });
    await cloud.delete((await cloud.list(other)).machines[0] as Machine, other);
    expect(await cloud.list(call)).toEqual({ desiredSize: 1, machines: [expect.anything()] });
  });
});

import { existsSync, rmSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "@jest/globals";
import { z } from "zod";
import { configPath } from "../../../src/drivers/kit/config-path.js";
import type { CallContext, Driver, MachinesBackend } from "../../../src/drivers/contract.js";
import { DriverError } from "../../../src/drivers/driver-error.js";
import { DriverTestError, testDriver, type DriverTestReport } from "../../../src/testing/index.js";
import { memoryMachines, memoryPool, memoryScalingGroup } from "./memory-drivers.js";

const driverOf = (backend: object, kind: Driver["kind"] = "machines") => ({ kind, open: () => backend }) as Driver;
const machinesWith = (backend: MachinesBackend, changes: Partial<MachinesBackend>) =>
  driverOf({ ...backend, ...changes });
const idsWith = (outcome: string, { checks }: DriverTestReport) =>
  checks.filter((check) => check.outcome === outcome).map(({ id }) => id);

async function failureOf(run: Promise<unknown>) {
  const error = await run.catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(DriverTestError);
  return error as DriverTestError;
}

describe("a correct driver", () => {
  test.each([
    ["machines", memoryMachines],
    ["pool", memoryPool],
    ["scaling-group", memoryScalingGroup],
  ] as const)("of the kind %s passes although its listings lag", async (kind, makeWorld) => {
    const driver = driverOf(makeWorld(25).backend, kind);
    const report = await testDriver({ driver, host: "spare", listLagMs: 25, strict: true });
    expect(idsWith("passed", report)).toHaveLength(report.checks.length);
  });

  test("is called again after `unavailable`, and after a failed listing", async () => {
    const { backend, servers } = memoryMachines();
    let creates = 0;
    let lists = 0;
    const driver = machinesWith(backend, {
      create: (m, c) =>
        ++creates === 1 ? Promise.reject(new DriverError("unavailable", "busy")) : backend.create(m, c),
      list: (c) => (++lists === 3 ? Promise.reject(new Error("reset")) : backend.list(c)),
    });
    await testDriver({ driver, strict: true });
    expect(servers).toEqual([]);
  });

  test("gets no overlapping calls when its concurrency is 1", async () => {
    const { backend } = memoryMachines();
    let running = 0;
    let most = 0;
    const create: MachinesBackend["create"] = (m, c) => {
      most = Math.max(most, ++running);
      return backend.create(m, c).finally(() => running--);
    };
    await testDriver({ driver: machinesWith(backend, { create }), concurrency: 1 });
    expect(most).toBe(1);
  });
});

test.each(["thrown", "listed"])("a full backend that is %s is not blamed on the driver", async (how) => {
  const { backend } = memoryMachines();
  const error = { code: "out-of-capacity", message: "sold out" } as const;
  const driver = machinesWith(
    backend,
    how === "thrown"
      ? { create: () => Promise.reject(new DriverError(error.code, error.message)) }
      : { list: async (c) => (await backend.list(c)).map((machine) => ({ ...machine, state: "failed", error })) },
  );
  expect((await failureOf(testDriver({ driver }))).message).toMatch(/sold out.*\n +Mend: +The backend is full/);
});

test("duplicates are only a warning for a driver that sets listLag, and all are removed", async () => {
  const { backend, add, servers } = memoryMachines();
  const driver = machinesWith(backend, { create: async ({ name }, c) => add(name, c) });
  const report = await testDriver({ driver, listLagMs: 1 });
  expect(idsWith("warning", report)).toEqual(["repeated-create", "racing-create", "interrupted-create"]);
  expect(servers).toEqual([]);
});

test("a lag that listLag does not admit is a warning, and hides no duplicate", async () => {
  const lagging = () => {
    const world = memoryMachines();
    const listedFrom = new Map<string, number>();
    let lists = 0;
    const list: MachinesBackend["list"] = async (c) => {
      lists++;
      // The first machine also misses a few listings, so that its lag is the longest however slowly this runs.
      const shown = (await world.backend.list(c)).filter(({ id = "" }) => (listedFrom.get(id) ?? 0) <= Date.now());
      return lists <= 4 ? [] : shown;
    };
    const late = <Created extends { id?: string } | void>(created: Created) => {
      if (created?.id && !listedFrom.has(created.id)) listedFrom.set(created.id, Date.now() + 15);
      return created;
    };
    return { ...world, list, late };
  };
  const good = lagging();
  const create: MachinesBackend["create"] = (m, c) => good.backend.create(m, c).then(good.late);
  const report = await testDriver({ driver: machinesWith(good.backend, { list: good.list, create }) });
  expect(idsWith("warning", report)).toEqual(["create"]);

  const { backend, list, late, add } = lagging();
  const driver = machinesWith(backend, { list, create: async ({ name }, c) => late(add(name, c)) });
  expect(idsWith("failed", (await failureOf(testDriver({ driver }))).report)).toEqual(["repeated-create"]);
});

test("a scaling group that `machine` may name is shared with only a warning", async () => {
  const { backend, groups, groupOf } = memoryScalingGroup();
  const shared = { ...backend, list: async (c: CallContext) => Object.values(groups)[0] ?? groupOf(c) };
  const report = await testDriver({ driver: driverOf(shared, "scaling-group"), machine: { fleet: "spare" } });
  expect(idsWith("warning", report)).toEqual(["owner-isolation", "group-isolation"]);
});

test("options and machine go through the schemas, without adopt and release, and under a fresh owner", async () => {
  const { backend } = memoryMachines();
  const opened: unknown[] = [];
  const contexts: CallContext[] = [];
  const driver: Driver = {
    kind: "machines",
    optionsSchema: z.object({ file: configPath() }),
    machineSchema: z.looseObject({ size: z.string().default("small") }),
    open: (options) => (opened.push(options), { ...backend, list: (c) => (contexts.push(c), backend.list(c)) }),
  };
  const given = {
    driver,
    options: { file: "key" },
    machine: { adopt: ["db"], release: ["web"] },
    baseDirectory: "/etc",
  };
  const [one, two] = [await testDriver(given), await testDriver(given)];
  expect(opened[0]).toEqual({ file: "/etc/key" });
  expect(contexts[0]?.group.machine).toEqual({ size: "small" });
  expect(one.owner).toMatch(/^[a-z][-a-z0-9]{0,18}[a-z0-9]$/);
  expect(two.owner).not.toBe(one.owner);
  await expect(testDriver({ driver, options: { file: 1 } })).rejects.toThrow(/^options\.file: /);
});

test.each([
  [{ driver: undefined as never }, /is not a driver/],
  [{ driver: driverOf({ list() {} }) }, /no function create or delete/],
  [{ driver: driverOf({}), listLagMs: NaN }, /`listLagMs` must be/],
  [
    { driver: { kind: "machines", open: () => Promise.reject(new Error("no token")) } as Driver },
    /open failed: no token/,
  ],
])("a run that cannot start says why (%#)", async (given, message) => {
  await expect(testDriver(given)).rejects.toThrow(message);
});

describe("real members", () => {
  test("are not deleted even if the driver lists them under the test's owner", async () => {
    const { backend, servers } = memoryMachines();
    const real = { name: "database", id: "db", state: "running", owner: "prod", group: "workers" } as const;
    const deleted: string[] = [];
    const driver = machinesWith(backend, {
      list: async (c) => [...(await backend.list(c)), ...(servers.length > 0 || deleted.length > 0 ? [real] : [])],
      delete: (m, c) => (deleted.push(m.name), backend.delete(m, c)),
    });
    const { report } = await failureOf(testDriver({ driver }));
    expect(deleted).not.toContain("database");
    expect(report.leftovers).toEqual([expect.stringMatching(/^database \(listed, but/)]);
  });

  test("are not deleted after a conflict", async () => {
    const deleted: unknown[] = [];
    const driver = machinesWith(memoryMachines().backend, {
      create: () => Promise.reject(new DriverError("conflict", "taken")),
      delete: async (machine) => void deleted.push(machine),
    });
    await failureOf(testDriver({ driver }));
    expect(deleted).toEqual([]);
  });

  test.each([
    [undefined, /name a host.*busy, idle, spare/],
    ["other", /does not list other/],
    ["busy", /busy is on/],
    ["idle", /idle is unknown/],
  ])("of a pool stay as they are when the host is %s", async (host, message) => {
    const { backend, power } = memoryPool();
    power.idle = "unknown";
    await expect(testDriver({ driver: driverOf(backend, "pool"), host })).rejects.toThrow(message);
    expect(power).toEqual({ busy: "running", idle: "unknown", spare: "stopped" });
  });

  test("of a pool are put back on if they were allowed to be on", async () => {
    const { backend, power } = memoryPool();
    const report = await testDriver({ driver: driverOf(backend, "pool"), host: "busy", hostMayBeOn: true });
    expect(idsWith("passed", report).slice(0, 2)).toEqual(["listing", "power-off"]);
    expect(power).toEqual({ busy: "running", idle: "stopped", spare: "stopped" });
  });

  test("of a scaling group that is in use are neither resized nor deleted", async () => {
    const calls: unknown[] = [];
    const record = async (argument: unknown) => void calls.push(argument);
    const backend = { list: async () => ({ desiredSize: 1, machines: [] }), resize: record, delete: record };
    await expect(testDriver({ driver: driverOf(backend, "scaling-group") })).rejects.toThrow(/the group is in use/);
    expect(calls).toEqual([]);
  });
});

describe("the clean-up", () => {
  const worlds = {
    machines() {
      const { backend, servers } = memoryMachines();
      return { backend, live: () => servers.length };
    },
    pool() {
      const { backend, power } = memoryPool();
      return { backend, live: () => Number(power.spare !== "stopped") };
    },
    "scaling-group"() {
      const { backend, groups } = memoryScalingGroup();
      return { backend, live: () => Object.values(groups).reduce((sum, group) => sum + group.desiredSize, 0) };
    },
  };

  test.each(["machines", "pool", "scaling-group"] as const)(
    "of a %s driver leaves nothing, after whichever call the run is interrupted",
    async (kind) => {
      let mostLive = 0;
      for (let lastCall = 1; ; lastCall++) {
        const { backend, live } = worlds[kind]();
        const controller = new AbortController();
        let calls = 0;
        const counted = Object.entries(backend).map(([name, call]) => [
          name,
          (...args: unknown[]) => {
            const result = call(...args);
            mostLive = Math.max(mostLive, live());
            if (++calls === lastCall) controller.abort();
            return result;
          },
        ]);
        const driver = driverOf(Object.fromEntries(counted), kind);
        const outcome = await testDriver({ driver, host: "spare", signal: controller.signal }).catch((error) => error);
        expect(live()).toBe(0);
        if (calls < lastCall) break;
        expect(outcome.report).toMatchObject({ interrupted: true, leftovers: [] });
        expect(idsWith("failed", outcome.report)).toEqual([]);
      }
      expect(mostLive).toBeGreaterThan(0);
    },
  );

  test("waits for a host that still looks off after an interrupted power-on, and switches it off", async () => {
    const { backend, power } = memoryPool();
    const controller = new AbortController();
    let listingsToBoot = Infinity;
    const slow: typeof backend = {
      ...backend,
      powerOn: async () => ((listingsToBoot = 3), controller.abort()),
      list: (c) => (--listingsToBoot === 0 && (power.spare = "running"), backend.list(c)),
    };
    await failureOf(testDriver({ driver: driverOf(slow, "pool"), host: "spare", signal: controller.signal }));
    expect(listingsToBoot).toBeLessThan(0);
    expect(power.spare).toBe("stopped");
  });

  test("removes the machine of a create that timed out, and closes the driver", async () => {
    const { backend, add, servers } = memoryMachines();
    let closed = false;
    const driver = machinesWith(backend, {
      create: ({ name }, c) => new Promise((_, reject) => (add(name, c), (c.signal.onabort = reject))),
      close: () => void (closed = true),
    });
    const { message } = await failureOf(testDriver({ driver, callTimeoutMs: 20 }));
    expect(message).toMatch(/create of test-.* failed: no answer in 20ms/);
    expect({ servers, closed }).toEqual({ servers: [], closed: true });
  });

  test("names what it could not remove, and keeps the driver's directory", async () => {
    const { backend, servers } = memoryMachines();
    let kept = "";
    const driver: Driver = {
      kind: "machines",
      open: (_, { directory }) => (
        writeFileSync(`${(kept = directory)}/ids`, ""),
        { ...backend, delete: async () => {} }
      ),
    };
    const { report, message } = await failureOf(testDriver({ driver, settleTimeoutMs: 30 }));
    expect(report.leftovers).toEqual(servers.map(({ name }) => name));
    for (const { name } of servers) expect(message).toContain(`\n  ${name}`);
    expect(message).toContain(kept);
    expect(existsSync(kept)).toBe(true);
    rmSync(kept, { recursive: true });
  });
});

test("user data and escape codes in a driver's error do not reach the report", async () => {
  const driver = machinesWith(memoryMachines().backend, {
    create: ({ userData }) => Promise.reject(new DriverError("rejected", `\u001b[31mcannot parse ${userData}`)),
  });
  const { message } = await failureOf(testDriver({ driver, userData: "token: hunter2hunter2" }));
  expect(message).toContain("failed with rejected: cannot parse [redacted]");
});

import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { describe, expect, test } from "@jest/globals";
import type { Driver, MachinesBackend, PoolBackend, ScalingGroupBackend } from "../../../src/drivers/contract.js";
import { DriverError } from "../../../src/drivers/driver-error.js";
import { DriverTestError, testDriver } from "../../../src/testing/index.js";
import { memoryMachines, memoryPool, memoryScalingGroup } from "./memory-drivers.js";

type Fault<World, Backend> = [check: string, fault: string, breakIt: (world: World) => Partial<Backend>];

const hang = () => new Promise<never>(() => {});
const fail = (message: string) => Promise.reject(new Error(message));

const machinesFaults: Fault<ReturnType<typeof memoryMachines>, MachinesBackend>[] = [
  ["listing", "invents a state", () => ({ list: async () => [{ name: "a", state: "up" as never }] })],
  ["empty-start", "lists real machines", () => ({ list: async () => [{ name: "database", state: "running" }] })],
  ["create", "creates nothing", () => ({ create: async () => {} })],
  [
    "create",
    "returns a number as the id",
    ({ add }) => ({ create: async (m, c) => ({ id: +add(m.name, c).id as never }) }),
  ],
  [
    "running",
    "never reports running",
    ({ backend }) => ({ list: async (c) => (await backend.list(c)).map((m) => ({ ...m, state: "starting" })) }),
  ],
  [
    "owner-isolation",
    "matches the owner by its start",
    ({ servers }) => ({
      list: async (c) => servers.filter((s) => s.owner.startsWith(c.owner) && s.group === c.group.id),
    }),
  ],
  [
    "group-isolation",
    "ignores the group",
    ({ servers }) => ({ list: async (c) => servers.filter((s) => s.owner === c.owner) }),
  ],
  ["repeated-create", "creates again", ({ add }) => ({ create: async ({ name }, c) => add(name, c) })],
  [
    "repeated-create",
    "calls its own machine a conflict",
    ({ add, servers }) => ({
      async create({ name }, c) {
        if (servers.some((s) => s.name === name)) throw new DriverError("conflict", "exists");
        return add(name, c);
      },
    }),
  ],
  [
    "concurrent-create",
    "keeps the name in a shared variable",
    ({ backend }) => {
      let pending = "";
      return {
        async create({ name }, c) {
          pending = name;
          await setImmediate();
          await backend.create({ name: pending }, c);
        },
      };
    },
  ],
  [
    "identity",
    "gives every machine one provider id",
    ({ backend }) => ({
      list: async (c) => (await backend.list(c)).map((m) => ({ ...m, providerId: "x://undefined" })),
    }),
  ],
  [
    "identity",
    "returns a task's id from create",
    ({ backend }) => ({ create: async (m, c) => (await backend.create(m, c), { id: `task-${m.name}` }) }),
  ],
  [
    "complete-listing",
    "swallows errors",
    ({ backend }) => ({ list: async (c) => (c.signal.aborted ? [] : backend.list(c)) }),
  ],
  [
    "delete-unknown",
    "throws for an unknown name",
    ({ backend, servers }) => ({
      delete: (m, c) => (servers.some((s) => s.name === m.name) ? backend.delete(m, c) : fail("404")),
    }),
  ],
  ["delete", "deletes nothing", () => ({ delete: async () => {} })],
  [
    "delete-only-named",
    "deletes the whole group",
    ({ servers, remove }) => ({
      delete: async ({ name }, c) => void (servers.some((s) => s.name === name) && remove((s) => s.owner === c.owner)),
    }),
  ],
  [
    "repeated-delete",
    "throws for an id that is gone",
    ({ backend, servers }) => ({
      delete: (m, c) => (m.id && !servers.some((s) => s.id === m.id) ? fail("404") : backend.delete(m, c)),
    }),
  ],
  [
    "foreign-machine",
    "deletes whoever's it is",
    ({ remove }) => ({ delete: async (m) => remove((s) => s.name === m.name) }),
  ],
  [
    "reused-id",
    "trusts the id",
    ({ backend, remove }) => ({ delete: async (m, c) => (m.id ? remove((s) => s.id === m.id) : backend.delete(m, c)) }),
  ],
  [
    "racing-create",
    "looks first and creates later",
    ({ add, servers }) => ({
      async create({ name }, c) {
        if (servers.some((s) => s.name === name)) return;
        await setImmediate();
        add(name, c);
      },
    }),
  ],
  [
    "delete-by-name",
    "needs the id",
    ({ backend }) => ({ delete: async (m, c) => (m.id ? backend.delete(m, c) : undefined) }),
  ],
  [
    "abort",
    "ignores the signal",
    ({ backend }) => {
      const names = new Set<string>();
      // The fifth machine is the one whose create is aborted.
      return { create: (m, c) => (names.add(m.name).size === 5 ? hang() : backend.create(m, c)) };
    },
  ],
  [
    "interrupted-create",
    "marks the owner in a second step",
    ({ backend, add, servers }) => {
      const names = new Set<string>();
      return {
        async create(m, c) {
          if (names.add(m.name).size < 6) return backend.create(m, c);
          if (servers.some((s) => s.name === m.name)) return;
          add(m.name, { ...c, owner: "" });
          await once(c.signal, "abort");
          c.signal.throwIfAborted();
        },
      };
    },
  ],
  [
    "no-leak",
    "leaves a helper machine",
    ({ backend }) => ({
      create: async (m, c) => (await backend.create({ name: `${c.group.namePrefix}helper` }, c), backend.create(m, c)),
    }),
  ],
];

const poolFaults: Fault<ReturnType<typeof memoryPool>, PoolBackend>[] = [
  [
    "listing",
    "lists a host twice",
    ({ backend }) => ({ list: async (c) => [...(await backend.list(c)), ...(await backend.list(c))] }),
  ],
  ["power-on", "switches nothing on", () => ({ powerOn: async () => {} })],
  [
    "power-on-only-named",
    "switches all on",
    ({ power }) => ({ powerOn: async () => void (power.idle = power.spare = "running") }),
  ],
  [
    "repeated-power-on",
    "resets a host that is on",
    ({ power }) => ({
      powerOn: async ({ name }) => void (power[name] = power[name] === "running" ? "starting" : "running"),
    }),
  ],
  [
    "power-off",
    "drops a host that it switched off",
    ({ power }) => ({ powerOff: async ({ name }) => void delete power[name] }),
  ],
  [
    "power-off-only-named",
    "switches all off",
    ({ power }) => ({ powerOff: async () => void (power.busy = power.spare = "stopped") }),
  ],
  [
    "repeated-power-off",
    "presses the button",
    ({ power }) => ({
      powerOff: async ({ name }) => void (power[name] = power[name] === "running" ? "stopped" : "running"),
    }),
  ],
  [
    "identity",
    "gives every host one UUID",
    ({ backend }) => ({ list: async (c) => (await backend.list(c)).map((m) => ({ ...m, systemUuid: "0" })) }),
  ],
  [
    "complete-listing",
    "swallows errors",
    ({ backend }) => ({ list: async (c) => (c.signal.aborted ? [] : backend.list(c)) }),
  ],
  [
    "abort",
    "ignores the signal",
    ({ backend }) => {
      let calls = 0;
      return { powerOff: (host, c) => (++calls === 3 ? hang() : backend.powerOff(host, c)) };
    },
  ],
];

const scalingGroupFaults: Fault<ReturnType<typeof memoryScalingGroup>, ScalingGroupBackend>[] = [
  ["listing", "returns a bare array", () => ({ list: async () => [] as never })],
  ["resize", "resizes nothing", () => ({ resize: async () => {} })],
  [
    "repeated-resize",
    "adds the size",
    ({ change, groupOf }) => ({ resize: async (n, c) => change(c, groupOf(c).desiredSize + n) }),
  ],
  [
    "identity",
    "gives every machine one id",
    ({ groupOf }) => ({
      list: async (c) => ({ ...groupOf(c), machines: groupOf(c).machines.map((m) => ({ ...m, id: "7" })) }),
    }),
  ],
  [
    "owner-isolation",
    "keeps one group for all",
    ({ groups, groupOf }) => ({ list: async (c) => Object.values(groups)[0] ?? groupOf(c) }),
  ],
  [
    "group-isolation",
    "keeps one group for each owner",
    ({ groups, groupOf }) => ({
      list: async (c) => Object.entries(groups).find(([key]) => key.startsWith(`${c.owner}-`))?.[1] ?? groupOf(c),
    }),
  ],
  [
    "complete-listing",
    "swallows errors",
    ({ backend }) => ({ list: async (c) => (c.signal.aborted ? { desiredSize: 0, machines: [] } : backend.list(c)) }),
  ],
  [
    "resize-never-terminates",
    "lets the backend pick a victim",
    ({ change }) => ({ resize: async (n, c) => change(c, n) }),
  ],
  [
    "delete-unknown",
    "always lowers the size",
    ({ change, groupOf }) => ({ delete: async (m, c) => change(c, groupOf(c).desiredSize - 1, m.name) }),
  ],
  [
    "abort",
    "ignores the signal",
    ({ backend }) => {
      let calls = 0;
      return { resize: (n, c) => (n === 2 && ++calls === 4 ? hang() : backend.resize(n, c)) };
    },
  ],
  [
    "delete",
    "keeps the size",
    ({ change, groupOf }) => ({ delete: async (m, c) => change(c, groupOf(c).desiredSize, m.name) }),
  ],
  [
    "single-decrement",
    "lowers the size each time",
    ({ change, groupOf }) => ({
      delete: async (m, c) => void (m.name.startsWith("i-") && change(c, groupOf(c).desiredSize - 1, m.name)),
    }),
  ],
];

// Safeguards that the contract does not ask for. Every other fault must fail without `strict`.
const STRICT_ONLY = ["foreign-machine", "reused-id"];

function run(kind: Driver["kind"], backend: object, strict: boolean) {
  // The backends answer at once, so a short wait decides nothing by chance.
  return testDriver({
    driver: { kind, open: () => backend } as Driver,
    host: "spare",
    strict,
    settleTimeoutMs: 50,
  });
}

function describeFaults<World extends { backend: object }>(
  kind: Driver["kind"],
  makeWorld: () => World,
  faults: Fault<World, object>[],
) {
  describe(`a ${kind} driver`, () => {
    test.each(faults)("fails %s when it %s", async (check, _fault, breakIt) => {
      const world = makeWorld();
      const broken = { ...world.backend, ...breakIt(world) };
      const error = await run(kind, broken, STRICT_ONLY.includes(check)).catch((thrown: unknown) => thrown);
      expect(error).toBeInstanceOf(DriverTestError);
      const { report, message } = error as DriverTestError;
      expect(report.checks.find(({ outcome }) => outcome === "failed")?.id).toBe(check);
      expect(message).toMatch(new RegExp(`^FAIL {2}${check}: .+\n +Found: .+\n +Mend: .+`));
    });

    test("passes when it is not broken, and no check lacks a broken driver", async () => {
      const { checks } = await run(kind, makeWorld().backend, true);
      expect(checks.filter(({ outcome }) => outcome !== "passed")).toEqual([]);
      const covered = new Set(["no-leak", ...faults.map(([check]) => check)]);
      expect(new Set(checks.map(({ id }) => id))).toEqual(covered);
    });
  });
}

describeFaults("machines", memoryMachines, machinesFaults);
describeFaults("pool", memoryPool, poolFaults);
describeFaults("scaling-group", memoryScalingGroup, scalingGroupFaults);

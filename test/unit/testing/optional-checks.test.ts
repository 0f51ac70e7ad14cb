import { describe, expect, test } from "@jest/globals";
import type { Driver, MachinesBackend } from "../../../src/drivers/contract.js";
import { DriverTestError, testDriver, type DriverTestOptions } from "../../../src/testing/index.js";
import { memoryMachines, memoryPool, memoryScalingGroup } from "./memory-drivers.js";

type World = ReturnType<typeof memoryMachines>;

const ADDRESSES = ["2001:db8:0::1", "2001:db8::2", "2001:db8::3"].map((ip) => ({
  ip,
  prefixLength: 64,
  nameservers: [],
}));

function run(kind: Driver["kind"], backend: object, options: Partial<DriverTestOptions> = {}) {
  return testDriver({ driver: { kind, open: () => backend } as Driver, settleTimeoutMs: 300, ...options });
}

async function failedCheck(running: Promise<unknown>) {
  const error = await running.catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(DriverTestError);
  return (error as DriverTestError).report.checks.find(({ outcome }) => outcome === "failed");
}

/** A backend with all that is optional. It spells addresses its own way, and refuses one that is in use. */
function complete({ backend, servers }: World): MachinesBackend {
  const ips = new Map<string, string>();
  return {
    ...backend,
    async create(request, context) {
      const ip = request.address?.ip.replace(":0::", "::");
      if (ip && servers.some(({ name }) => name !== request.name && ips.get(name) === ip)) throw new Error("in use");
      if (ip) ips.set(request.name, ip);
      return backend.create(request, context);
    },
    list: async (context) =>
      (await backend.list(context)).map((m) => ({ ...m, addresses: ips.has(m.name) ? [ips.get(m.name)!] : [] })),
    restart: async () => {},
  };
}

test("a driver with all that is optional passes the further checks, and nothing is left", async () => {
  const world = memoryMachines();
  const report = await run("machines", complete(world), { machines: 25, addresses: ADDRESSES, strict: true });
  expect(report.checks.map(({ id }) => id)).toEqual(
    expect.arrayContaining(["address", "restart", "restart-unknown", "paging", "last-page"]),
  );
  expect(report.notChecked.join()).toContain("more than 25 machines");
  expect(report.notChecked.join()).not.toContain("--address");
  expect(world.servers).toEqual([]);
});

test("the report says what a plain run did not check", async () => {
  const { notChecked } = await run("machines", memoryMachines().backend, { concurrency: 1 });
  for (const subject of ["more than 3 machines", "static addresses", "calls that overlap", "restart, which"]) {
    expect(notChecked.join()).toContain(subject);
  }
});

describe("a driver fails", () => {
  const faults: [string, string, (world: World, sound: MachinesBackend) => Partial<MachinesBackend>][] = [
    ["paging", "reads only the first page", (_, sound) => ({ list: async (c) => (await sound.list(c)).slice(0, 5) })],
    [
      "last-page",
      "looks for a name on the first page only",
      ({ servers, add }, sound) => ({
        create: async (m, c) =>
          servers.findIndex(({ name }) => name === m.name) >= 5 ? add(m.name, c) : sound.create(m, c),
      }),
    ],
    ["address", "forgets the address", ({ backend }) => ({ list: (c) => backend.list(c) })],
    [
      "restart",
      "makes the machine again",
      (_, sound) => ({ restart: async (m, c) => void (await sound.delete(m, c), await sound.create(m, c)) }),
    ],
    [
      "restart",
      "only stops the machine",
      ({ servers }) => ({ restart: async () => servers.forEach((server) => (server.state = "stopped")) }),
    ],
    [
      "restart-unknown",
      "restarts by creating",
      (_, sound) => ({ restart: async (m, c) => void (await sound.create(m, c)) }),
    ],
  ];

  test.each(faults)("%s if it %s", async (id, _, breakIt) => {
    const world = memoryMachines();
    const sound = complete(world);
    const running = run("machines", { ...sound, ...breakIt(world, sound) }, { machines: 8, addresses: ADDRESSES });
    expect(await failedCheck(running)).toMatchObject({ id });
  });
});

test("a scaling group is checked past one page, and emptied", async () => {
  const { backend, groups } = memoryScalingGroup();
  const report = await run("scaling-group", { ...backend, restart: async () => {} }, { machines: 8 });
  expect(report.checks.map(({ id }) => id)).toEqual(expect.arrayContaining(["paging", "restart"]));
  const list: typeof backend.list = async (context) => {
    const listing = await backend.list(context);
    return { ...listing, machines: listing.machines.slice(0, 5) };
  };
  expect(await failedCheck(run("scaling-group", { ...backend, list }, { machines: 8 }))).toMatchObject({
    id: "paging",
    found: expect.stringContaining("only 5 of 8 machines"),
  });
  expect(Object.values(groups).flatMap(({ machines }) => machines)).toEqual([]);
});

test.each([
  ["machines", { machines: 2.5 }, "a whole number from 2 to 5000"],
  ["machines", { machines: 5001 }, "a whole number from 2 to 5000"],
  ["machines", { addresses: [{ ip: "192.0.2.9", prefixLength: 64, nameservers: [] }] }, "with a prefix length"],
  ["machines", { addresses: [ADDRESSES[0]!, ADDRESSES[0]!] }, "is given twice"],
  ["pool", { machines: 5 }, "hosts are fixed"],
  ["pool", { addresses: ADDRESSES }, "is given no addresses"],
] as const)("a %s driver's test with %j is refused", async (kind, options, cause) => {
  await expect(run(kind, (kind === "pool" ? memoryPool() : memoryMachines()).backend, options)).rejects.toThrow(cause);
});

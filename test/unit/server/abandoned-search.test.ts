import { describe, expect, test } from "@jest/globals";
import { configFromObject } from "../../../src/config/load-config.js";
import type { Config } from "../../../src/config/types.js";
import { AbandonedSearch } from "../../../src/server/abandoned/abandoned-search.js";
import { DriverSet } from "../../../src/server/driver-set.js";
import { Redactor } from "../../../src/support/redactor.js";
import { FakeClock } from "../../support/fake-clock.js";
import { silentLog } from "../../support/log.js";

/** A backend on which the group `old` has m1 and m2, in the region `north`. It can do nothing but list. */
async function world(kind = "machines", sibling: object = { region: "north" }) {
  const clock = new FakeClock();
  const cloud = { machines: ["m1", "m2"], off: [] as string[], fails: false, asked: [] as unknown[] };
  const list = async ({ group }) => {
    cloud.asked.push(group.machine);
    if (cloud.fails) throw new Error("away");
    const names = group.id === "old" && group.machine.region === "north" ? cloud.machines : [];
    return names.map((name) => ({ name, state: cloud.off.includes(name) ? "stopped" : "running" }));
  };
  const harm = () => Promise.reject(new Error("only list may be called"));
  const use = { kind, open: () => ({ list, create: harm, delete: harm, powerOn: harm, powerOff: harm }) };
  const configWith = (machines: Record<string, object>, driver = "lab") => {
    const template = { capacity: { cpu: 1, memory: "1Gi" } };
    const groups = Object.entries(machines).map(([id, machine]) => ({ id, driver, machine, maxSize: 5, template }));
    return configFromObject({ clusterName: "prod", drivers: { [driver]: { use } }, groups }, "/");
  };
  const own = { region: "north", ...(kind === "pool" && { hosts: [{ name: "m1" }, { name: "m2" }] }) };
  const [before, after] = [await configWith({ old: own }), await configWith({ other: sibling })];
  const members = cloud.machines.map((name) => ({ name, machineName: name, requestedAt: 1 }));
  const record = { kind, backend: before.drivers[0].identity, members, tombstones: [] };
  const state = { groups: [{ id: "old", place: "its file", record }] as object[], forbidden: false };
  const groupsOtherThan = async () => (state.forbidden ? Promise.reject(new Error("forbidden")) : state.groups);
  const search = new AbandonedSearch({ groupsOtherThan } as never, clock);
  const prepare = async () => ({ log: silentLog, directory: "" });
  const drivers = new DriverSet({ owner: "prod", clock, redactor: new Redactor(), prepare });
  const nodeNames = new Set(cloud.machines);
  const nodes = { health: { state: "fresh" }, byName: (name: string) => (nodeNames.has(name) ? {} : undefined) };

  async function report(config: Config = after, views: object[] = []) {
    drivers.configure(config, search.neededDrivers());
    const { signal } = new AbortController();
    const { groups, error } = await search.search({ config, drivers: drivers.all(), views, nodes, signal } as never);
    const lines = groups.map(({ id, machines, listed }) => `${id} ${listed ? "has" : "may have"} ${machines}`);
    return [...lines, ...(error ? [error] : [])].join("; ");
  }
  const reload = (config = after) =>
    search.noteReload(before, config, [{ config: before.groups[0], kind, members }] as never);
  return { clock, cloud, state, record, nodes, nodeNames, search, before, configWith, reload, report };
}

describe("after a reload", () => {
  test("the old settings list the machines until they are gone, even with the driver removed too", async () => {
    const { cloud, configWith, reload, report } = await world();
    const empty = await configWith({}, "another");
    reload(empty);
    expect(await report(empty)).toBe("old has m1,m2");
    cloud.machines = ["m2"];
    expect(await report(empty)).toBe("old has m2");
    cloud.fails = true;
    expect(await report(empty)).toBe("old may have m2");
    Object.assign(cloud, { fails: false, machines: [] });
    expect(await report(empty)).toBe("");
  });

  test("a machine that lands late is reported, and an hour of empty listings ends the search", async () => {
    const { clock, cloud, search, reload, report } = await world();
    reload();
    cloud.machines = [];
    expect(await report()).toBe("");
    cloud.machines = ["late"];
    expect(await report()).toBe("old has late");
    cloud.machines = [];
    await report();
    await clock.advance(3_600_000);
    await report();
    expect([search.isOnTrail, search.neededDrivers()]).toEqual([false, []]);
  });

  test("without the right to list state, the group is reported and so is the gap", async () => {
    const { state, reload, report } = await world();
    state.forbidden = true;
    reload();
    expect(await report()).toBe("old has m1,m2; forbidden");
  });

  test("a pool's hosts count while they are on and in no other pool, whose hosts are not read", async () => {
    const { cloud, reload, report } = await world("pool", { hosts: [{ name: "m1" }] });
    reload();
    expect(await report()).toBe("old has m2");
    expect(cloud.asked).toMatchObject([{ hosts: [{ name: "m2" }] }]);
    cloud.off = ["m2"];
    expect(await report()).toBe("");
  });
});

describe("after a restart", () => {
  test("another group's settings are believed once they have shown a machine", async () => {
    const { cloud, report } = await world();
    expect(await report()).toBe("old has m1,m2");
    cloud.machines = [];
    expect(await report()).toBe("");
  });

  test("settings that never showed one are believed only when a fresh watch has none of the Nodes", async () => {
    const { nodes, nodeNames, report } = await world("machines", { region: "south" });
    expect(await report()).toBe("old may have m1,m2");
    nodeNames.clear();
    nodes.health.state = "stale";
    expect(await report()).toBe("old may have m1,m2");
    nodes.health.state = "fresh";
    expect(await report()).toBe("");
  });

  test("the listing adopts none of the other group's machines, and those that it took over do not count", async () => {
    const { cloud, configWith, report } = await world();
    const config = await configWith({ other: { region: "north", adopt: ["m1", "theirs"] } });
    const view = { config: config.groups[0], members: [{ machineName: "m1" }], unmatched: [], idleHosts: [] };
    expect(await report(config, [view])).toBe("old has m2");
    expect(cloud.asked).toMatchObject([{ adopt: ["m2"] }]);
  });

  test("state with no driver's name in it is listed with the only driver of its kind", async () => {
    const { record, report } = await world();
    Object.assign(record, { backend: undefined });
    expect(await report()).toBe("old has m1,m2");
  });

  test("with nothing to list with, the report lasts until the state is deleted", async () => {
    const { state, nodeNames, configWith, report } = await world();
    const empty = await configWith({});
    nodeNames.clear();
    expect(await report(empty)).toBe("old may have m1,m2");
    state.groups = [];
    expect(await report(empty)).toBe("");
  });
});

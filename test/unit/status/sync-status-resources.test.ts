import { afterEach, describe, expect, test } from "@jest/globals";
import { KubeError } from "../../../src/cluster/api/kube-error.js";
import { ownerLabels } from "../../../src/cluster/api/ownership.js";
import { ConfigOutcome } from "../../../src/status/resources/config-outcome.js";
import { syncStatusResources } from "../../../src/status/resources/sync-status-resources.js";
import type { Condition } from "../../../src/status/types.js";
import { FakeClock } from "../../support/fake-clock.js";
import { MemoryApi } from "../../support/memory-api.js";
import { comingMember, failedMember, FRESH, member, problem, statusWorld } from "../../support/status-world.js";

const BASE = "/apis/kubellows.dev/v1alpha1/namespaces/ns/";
const [GROUPS, MEMBERS, EVENTS] = [`${BASE}nodegroups`, `${BASE}groupmembers`, "/api/v1/namespaces/ns/events"];
const WORKERS = `${GROUPS}/workers`;

const running: { stop(): void }[] = [];
afterEach(() => running.splice(0).forEach((sync) => sync.stop()));

/** One life of the process. The cluster and the time can be handed on to the next. */
function boot(api = new MemoryApi(), clock = new FakeClock()) {
  const world = statusWorld(clock);
  world.groups.set("workers", [member("a"), comingMember("b")]);
  const configOutcome = new ConfigOutcome(clock, world.log);
  configOutcome.taken(undefined);
  const sync = syncStatusResources({ ...world, configOutcome, client: api, namespace: "ns", clusterName: "prod" });
  running.push(sync);
  /** The writes since the last call, once time has passed. */
  const writes = async (waitMs = 10_000) => {
    // A watch yields to the event loop while it lists, and the clock would run ahead of it.
    for (const step of [0, 0, 0, waitMs]) await clock.advance(step);
    return api.writes.splice(0).map(({ method, path }) => `${method} ${path.replace(BASE, "")}`);
  };
  const names = (collection: string) => api.list(collection).map(({ metadata }) => metadata.name);
  const stored = (path: string, type: string) =>
    (api.get(path)?.status as { conditions: Condition[] }).conditions.find((found) => found.type === type);
  const logged = (level: string) => world.lines.filter((line) => line.level === level).map(({ msg }) => msg);
  return { ...world, api, sync, configOutcome, writes, names, stored, logged };
}

async function settled() {
  const life = boot();
  await life.writes();
  return life;
}

describe("writing only on change", () => {
  test("the first publish creates each resource and writes its status once", async () => {
    const { api, writes } = boot();
    expect((await writes()).sort()).toEqual([
      "POST groupmembers",
      "POST groupmembers",
      "POST nodegroups",
      "PUT groupmembers/a/status",
      "PUT groupmembers/b/status",
      "PUT nodegroups/workers/status",
    ]);
    expect(api.get(WORKERS)?.status).toMatchObject({ targetSize: 2, readyMembers: 1, allocatable: { memory: "16Gi" } });
    expect(api.get(`${MEMBERS}/b`)).toMatchObject({
      metadata: {
        labels: ownerLabels("prod", "workers"),
        ownerReferences: [{ kind: "NodeGroup", name: "workers", uid: api.get(WORKERS)?.metadata.uid }],
      },
      status: {
        phase: "starting",
        conditions: [{ reason: "Provisioning" }, { reason: "NoNode" }, { reason: "NoNode" }],
      },
    });
  });

  test("a configuration that is taken or refused is one write, and a refusal keeps the version in force", async () => {
    const { api, configOutcome, stored, writes } = await settled();
    const shown = async () => {
      expect(await writes()).toEqual(["PUT nodegroups/workers/status"]);
      const { status, message } = stored(WORKERS, "ConfigApplied") ?? {};
      return [(api.get(WORKERS)?.status as { configVersion?: string }).configVersion, status, message];
    };
    configOutcome.taken("v1");
    expect(await shown()).toEqual(["v1", "True", ""]);
    configOutcome.refused("minSize is above maxSize");
    expect(await shown()).toEqual(["v1", "False", "minSize is above maxSize"]);
    configOutcome.taken("v3");
    expect(await shown()).toEqual(["v3", "True", ""]);
  });

  test("equal input writes nothing", async () => {
    const { groups, workloads, writes } = await settled();
    groups.set("workers", [member("a"), comingMember("b")]);
    workloads.set("workers", {}, "a");
    expect(await writes()).toEqual([]);
  });

  test("reordered input writes nothing", async () => {
    const { groups, workloads, writes } = await settled();
    const members = [member("a"), failedMember("b"), failedMember("c")];
    groups.set("workers", members);
    workloads.set("workers", { problems: [problem({ examplePods: ["x", "y"] })] }, "a");
    await writes();
    groups.set("workers", members.toReversed());
    workloads.set("workers", { problems: [problem({ examplePods: ["y", "x"] })] }, "a");
    expect(await writes()).toEqual([]);
  });

  test("the clock alone writes nothing", async () => {
    expect(await (await settled()).writes(3_600_000)).toEqual([]);
  });

  test("a burst becomes one write of the newest value, to only the resources that it concerns", async () => {
    const { api, workloads, writes } = await settled();
    for (let total = 1; total <= 30; total++) workloads.set("workers", { pods: { total, ready: 1 } }, "a");
    expect(await writes()).toEqual(["PUT nodegroups/workers/status", "PUT groupmembers/a/status"]);
    expect(api.get(`${MEMBERS}/a`)?.status).toMatchObject({ pods: "1/30" });
  });

  test("a failed write is retried with no new event, ever more slowly, and logged once", async () => {
    const { api, workloads, writes, stored, lines } = await settled();
    api.beforeWrite = () => Promise.reject(new KubeError("503 away", 503));
    workloads.set("workers", { problems: [problem()] });
    expect((await writes(10_000)).length).toBe(4);
    await writes(60_000);
    expect((await writes(300_000)).length).toBeLessThanOrEqual(10);
    api.beforeWrite = () => {};
    expect(await writes(60_000)).toEqual(["PUT nodegroups/workers/status"]);
    expect(stored(WORKERS, "WorkloadsHealthy")?.status).toBe("False");
    expect(lines.filter(({ error }) => error === "503 away")).toHaveLength(1);
  });

  test("a change during a write is written after it", async () => {
    const { api, workloads, writes } = await settled();
    let release = () => {};
    api.beforeWrite = () => new Promise<void>((resolve) => (release = resolve));
    workloads.set("workers", { pods: { total: 1, ready: 1 } });
    expect(await writes()).toHaveLength(1);
    workloads.set("workers", { pods: { total: 2, ready: 2 } });
    expect(await writes()).toEqual([]);
    api.beforeWrite = () => {};
    release();
    expect(await writes()).toHaveLength(1);
    expect(api.get(WORKERS)?.status).toMatchObject({ pods: "2/2" });
  });

  test("an outside edit or deletion is repaired, and someone's annotation is left alone", async () => {
    const { api, writes, names } = await settled();
    const before = api.get(WORKERS)!;
    const metadata = { ...before.metadata, annotations: { note: "mine" } };
    api.put(GROUPS, { ...before, metadata });
    expect(await writes()).toEqual([]);
    api.put(GROUPS, { ...before, metadata, status: { targetSize: 99 } });
    api.remove(`${MEMBERS}/a`);
    await writes();
    expect(api.get(WORKERS)).toMatchObject({ metadata: { annotations: { note: "mine" } }, status: before.status });
    expect(names(MEMBERS).sort()).toEqual(["a", "b"]);
  });

  test("a restart keeps the stored transition times, though it begins by knowing nothing", async () => {
    const first = await settled();
    first.sync.stop();
    await first.clock.advance(3_600_000);
    const { groups, workloads, writes, stored } = boot(first.api, first.clock);
    groups.set("workers", [], { notLoaded: "not listed yet", driver: { state: "unknown" } });
    workloads.setHealth({ state: "unsynced", message: "" });
    expect(await writes(5000)).toEqual([]);
    groups.set("workers", [member("a"), comingMember("b")]);
    expect(await writes(5000)).toEqual([]);
    workloads.setHealth(FRESH);
    expect(await writes(60_000)).toEqual([]);
    workloads.set("workers", { problems: [problem()] }, "a");
    await writes();
    for (const path of [WORKERS, `${MEMBERS}/a`]) {
      expect(stored(path, "Drainable")?.lastTransitionTime).toBe("2030-01-01T00:00:00Z");
      expect(stored(path, "WorkloadsHealthy")?.lastTransitionTime).toBe("2030-01-01T01:01:20Z");
    }
  });

  test("a field that the server drops is not written again and again", async () => {
    const { api, writes } = boot();
    api.beforeWrite = ({ body }) => delete (body as { status?: { paused?: boolean } }).status?.paused;
    await writes();
    expect(await writes(600_000)).toEqual([]);
  });
});

describe("which resources exist", () => {
  test("a member's resource goes with the member, and all of a group's go with the group", async () => {
    const { groups, writes, names } = await settled();
    groups.set("workers", [member("a")]);
    await writes();
    expect(names(MEMBERS)).toEqual(["a"]);
    groups.remove("workers");
    await writes();
    expect([...names(GROUPS), ...names(MEMBERS)]).toEqual([]);
  });

  test("at start, our orphans are deleted and what is someone else's is ignored", async () => {
    const { api, writes, names, logged } = boot();
    api.put(GROUPS, { metadata: { name: "old", labels: ownerLabels("prod", "old") } });
    api.put(GROUPS, { metadata: { name: "theirs", labels: ownerLabels("staging", "theirs") } });
    api.put(MEMBERS, { metadata: { name: "gone", labels: ownerLabels("prod", "workers") } });
    api.put(MEMBERS, { metadata: { name: "other", labels: ownerLabels("staging", "workers") } });
    await writes();
    expect([...names(GROUPS), ...names(MEMBERS)].sort()).toEqual(["a", "b", "other", "theirs", "workers"]);
    expect(logged("error")).toEqual([]);
  });

  test("a group that stays unloaded becomes Unknown, and keeps its members' resources until it loads", async () => {
    const first = await settled();
    first.sync.stop();
    const { groups, writes, names, stored } = boot(first.api, first.clock);
    groups.set("workers", [], { notLoaded: "the driver is failing" });
    expect(await writes(600_000)).toEqual(["PUT nodegroups/workers/status"]);
    expect(stored(WORKERS, "MachinesReady")).toMatchObject({ status: "Unknown", reason: "NotLoaded" });
    groups.set("workers", [member("a")]);
    await writes();
    expect(names(MEMBERS)).toEqual(["a"]);
  });

  test("members point at their group's new resource once the old one was deleted", async () => {
    const { api, writes } = await settled();
    api.remove(WORKERS);
    await writes();
    expect(api.get(`${MEMBERS}/a`)?.metadata.ownerReferences).toMatchObject([{ uid: api.get(WORKERS)?.metadata.uid }]);
  });

  test.each([
    [
      GROUPS,
      "workers",
      ownerLabels("staging"),
      "NodeGroup ns/workers belongs to the kubellows with clusterName staging",
    ],
    [MEMBERS, "b", {}, "GroupMember ns/b has no owner mark"],
  ])("a foreign name in %s stops that group alone, until it is gone", async (collection, name, labels, cause) => {
    const { api, groups, writes, names, logged } = boot();
    const foreign = api.put(collection, { metadata: { name, labels } });
    groups.set("gpu", [member("g")]);
    await writes(120_000);
    expect(api.get(`${collection}/${name}`)).toBe(foreign);
    expect([...names(GROUPS), ...names(MEMBERS)].sort()).toEqual(["g", "gpu", name].sort());
    expect(logged("error")).toEqual([expect.stringContaining(cause)]);
    api.remove(`${collection}/${name}`);
    await writes();
    expect(names(MEMBERS).sort()).toEqual(["a", "b", "g"]);
  });

  test("names that Kubernetes would refuse become distinct valid ones", async () => {
    const { groups, writes, names } = await settled();
    groups.set("workers", [member("../VM_1"), member("../vm_1")]);
    await writes();
    expect(names(MEMBERS)).toEqual(Array(2).fill(expect.stringMatching(/^vm-1-[0-9a-f]{10}$/)));
  });

  test("missing definitions give one message, and the sync starts once they are installed", async () => {
    const api = Object.assign(new MemoryApi(), { installed: ["nodegroups"] });
    const { writes, names, logged } = boot(api);
    expect(await writes(600_000)).toEqual([]);
    expect([...logged("error"), ...logged("warn")]).toEqual([expect.stringContaining("kubectl apply -f")]);
    api.installed.push("groupmembers");
    await writes();
    await writes();
    expect(names(GROUPS)).toEqual(["workers"]);
  });

  test("a large group is written a few at a time, at a limited rate, with the group's own status first", async () => {
    const { api, groups, workloads, writes, names, stored } = await settled();
    let [inFlight, most] = [0, 0];
    api.beforeWrite = async () => {
      most = Math.max(most, ++inFlight);
      await Promise.resolve();
      inFlight--;
    };
    groups.set(
      "workers",
      Array.from({ length: 500 }, (_, index) => member(`m${index}`)),
    );
    expect((await writes(1000)).length).toBeLessThanOrEqual(48);
    workloads.set("workers", { problems: [problem()] });
    await writes(500);
    expect(stored(WORKERS, "WorkloadsHealthy")?.status).toBe("False");
    await writes(60_000);
    expect([names(MEMBERS).length, most]).toEqual([500, 4]);
  });
});

describe("Events", () => {
  test("a failed and a timed-out member each raise one, also across a restart", async () => {
    const { api, clock, groups, sync, writes } = await settled();
    const members = [failedMember("c"), failedMember("b", "provision-timeout", "not up after 14m")];
    groups.set("workers", members);
    expect((await writes()).filter((write) => write.includes("events"))).toHaveLength(2);
    groups.set("workers", [...members]);
    expect(await writes()).toEqual([]);
    sync.stop();
    boot(api, clock).groups.set("workers", members);
    await writes();
    expect(api.list(EVENTS)).toMatchObject([
      { type: "Warning", reason: "ProvisionTimeout", message: "Member b of group workers failed: not up after 14m" },
      { reason: "OutOfCapacity", involvedObject: { kind: "GroupMember", uid: api.get(`${MEMBERS}/c`)?.metadata.uid } },
    ]);
  });

  test("a member that fails and is deleted at once still raises one", async () => {
    const { api, groups, writes } = await settled();
    groups.set("workers", [failedMember("c")]);
    groups.set("workers", []);
    await writes();
    expect(api.list(EVENTS)).toMatchObject([{ involvedObject: { name: "c" } }]);
  });
});

test("nothing is written after stop", async () => {
  const { groups, sync, writes } = await settled();
  groups.set("workers", []);
  sync.stop();
  expect(await writes(600_000)).toEqual([]);
});

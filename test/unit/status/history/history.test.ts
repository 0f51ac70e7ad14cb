import { readFileSync } from "node:fs";
import { describe, expect, jest, test } from "@jest/globals";
import { fileHistoryStore } from "../../../../src/state/history/file-history-store.js";
import { parseTime } from "../../../../src/status/history/parse-time.js";
import { systemClock } from "../../../../src/support/clock.js";
import { FakeClock } from "../../../support/fake-clock.js";
import { historyWorld, MemoryHistoryStore } from "../../../support/history-world.js";
import { scratchDirectory } from "../../../support/scratch.js";
import { member, problem } from "../../../support/status-world.js";

const MINUTE = 60_000;

async function start(clock = new FakeClock(), store = new MemoryHistoryStore()) {
  const world = historyWorld(clock, store);
  world.groups.set("workers", []);
  await clock.advance(0);
  const announce: typeof world.groups.announce = (groupId, type, overrides) =>
    world.groups.announce(groupId, type, { at: clock.wallTime(), ...overrides });
  const note = (message: string) => announce("workers", "MemberJoined", { message });
  const entries = async () => (await world.history.query({ group: "workers" })).entries;
  const messages = async () => (await entries()).map(({ message }) => message);
  return { ...world, store, announce, note, entries, messages };
}

test("a change of size says who asked, and which waiting workloads the group might take", async () => {
  const { announce, entries, model } = await start();
  const waiting = (name: string, count: number, reason: string) => ({
    ...problem({ class: "Unschedulable", workload: { kind: "Job", namespace: "ml", name }, count }),
    groups: [{ id: "workers", reason, message: "" }],
  });
  const gated = { ...waiting("gated", 9, "Fits"), class: "Gated" };
  const cutShort = { ...waiting("cut", 7, ""), groups: [{ id: "other", reason: "TooLarge", message: "" }] };
  const all = [
    cutShort,
    waiting("few", 1, "Fits"),
    waiting("huge", 5, "TooLarge"),
    waiting("many", 4, "AtMaxSize"),
    gated,
  ];
  jest.spyOn(model, "unscheduled").mockReturnValue(all);
  announce("workers", "Scaled", { reason: "Autoscaler", size: { from: 1, to: 3 } });
  expect(await entries()).toMatchObject([
    {
      time: "2030-01-01T00:00:00.000Z",
      reason: "Autoscaler",
      size: { from: 1, to: 3 },
      waiting: [
        { workload: { name: "many" }, count: 4 },
        { workload: { name: "few" }, count: 1 },
      ],
    },
  ]);
});

test("all groups come in order of time, from `since` on, and the limit keeps the newest", async () => {
  const { announce, clock, history } = await start();
  for (const [index, group] of ["workers", "gpu", "workers", "gpu"].entries()) {
    await clock.advance(60 * MINUTE);
    announce(group, "MemberJoined", { message: `${index}` });
  }
  const messages = async (query: object) => (await history.query(query)).entries.map(({ message }) => message);
  expect(await messages({ since: "2h" })).toEqual(["1", "2", "3"]);
  expect(await messages({ limit: 2 })).toEqual(["2", "3"]);
  expect(await history.query({ limit: 2 })).toHaveProperty("omitted", 3);
});

test("a secret or an escape code in a message is never stored", async () => {
  const { note, messages, redactor } = await start();
  redactor.add("hunter2-secret");
  note("login hunter2-secret\n\x1b[31mrefused");
  expect(await messages()).toEqual(["login [redacted] refused"]);
});

test("5,000 members over two hours are all counted, in few writes, and push nothing out", async () => {
  const { announce, note, entries, clock, store } = await start();
  note("before");
  for (let index = 0; index < 5000; index++) {
    announce("workers", "Scaled", { size: { from: index, to: index + 1 } });
    for (const type of ["MemberAdded", "MemberFailed", "MemberRemoved"] as const) announce("workers", type);
    if (index % 100 === 99) await clock.advance(2.4 * MINUTE);
  }
  const all = await entries();
  expect(all[0].message).toBe("before");
  expect(all.length).toBeLessThan(260);
  expect(all.reduce((sum, { count }) => sum + count, 0)).toBe(20_001);
  expect(all.findLast(({ size }) => size)?.size?.to).toBe(5000);
  expect(store.writes.filter((name) => name === "history.workers")).toHaveLength(50);

  await clock.advance(20 * MINUTE);
  for (const name of ["a", "b"]) announce("workers", "MemberAdded", { member: name });
  expect((await entries()).slice(-2)).toMatchObject([{ member: "a" }, { member: "b" }]);
});

test("a group keeps its last thousand entries", async () => {
  const { announce, messages } = await start();
  for (let index = 0; index < 1100; index++)
    announce("workers", "MemberFailed", { reason: `${index}`, message: `${index}` });
  const kept = await messages();
  expect([kept.length, kept[0], kept.at(-1)]).toEqual([1000, "100", "1099"]);
});

test("sizes are bounded, keep last night through a burst, and are not sampled while Nodes are unseen", async () => {
  const { groups, nodes, clock, history } = await start();
  await clock.advance(MINUTE);
  groups.set("workers", [], { targetSize: 7 });
  await clock.advance(600 * MINUTE);
  for (let targetSize = 10; targetSize <= 700; targetSize++) {
    groups.set("workers", [], { targetSize });
    await clock.advance(2000);
  }
  const sizes = history.sizes("workers");
  expect(sizes).toHaveLength(480);
  expect(sizes.map(({ target }) => target)).toEqual(expect.arrayContaining([7, 700]));
  nodes.setHealth({ state: "unsynced", message: "" });
  groups.set("workers", [member("a", { nodeReady: false })]);
  await clock.advance(2000);
  expect(history.sizes("workers")).toBe(sizes);
});

describe("storing", () => {
  test("a stop saves the last entries to files, and the next start goes on from them", async () => {
    const directory = scratchDirectory();
    let world!: ReturnType<typeof historyWorld>;
    for (const message of ["first", "second"]) {
      world = historyWorld(systemClock, fileHistoryStore(directory));
      world.groups.set("workers", []);
      world.groups.announce("workers", "MemberJoined", { message });
      await world.archive.loaded();
      await world.stop();
    }
    const stored = JSON.parse(readFileSync(`${directory}/history/history.workers.json`, "utf8"));
    expect(stored.content.entries).toMatchObject([{ message: "first" }, { message: "second" }]);
  }, 60_000);

  test("format 1 opens whole, also after an editor has saved it", async () => {
    const store = new MemoryHistoryStore();
    const text = readFileSync("test/fixtures/state/v1-history.json", "utf8");
    store.documents.set("history.workers", `\ufeff${text}\r\n`);
    const { entries, history } = await start(new FakeClock(), store);
    const { content } = JSON.parse(text);
    expect(await entries()).toMatchObject(content.entries);
    expect(history.sizes("workers")[0]).toEqual(content.sizes[0]);
  });

  test("a quiet cluster writes only its totals, every fifteen minutes", async () => {
    const { groups, workloads, clock, store } = await start();
    groups.set("workers", [member("a")]);
    await clock.advance(MINUTE);
    store.writes.length = 0;
    workloads.set("workers", { requested: { cpu: 1, memory: 0, gpu: 0 } });
    await clock.advance(60 * MINUTE);
    expect(store.writes).toEqual(["costs", "costs", "costs", "costs"]);
  });

  test("while writes fail it answers from memory and says so, and afterwards it saves everything", async () => {
    const { note, history, archive, clock, store, lines } = await start();
    store.before = () => Promise.reject(new Error("the disk is full"));
    note("kept");
    await clock.advance(10 * MINUTE);
    expect(await history.query({ group: "workers" })).toMatchObject({
      entries: [{ message: "kept" }],
      warnings: ["cannot write the document history.workers: the disk is full"],
    });
    expect(lines.filter(({ error }) => String(error).includes("history.workers"))).toHaveLength(1);
    store.before = () => {};
    await clock.advance(5 * MINUTE);
    expect([store.documents.get("history.workers"), archive.failingCount()]).toEqual([
      expect.stringMatching("kept"),
      0,
    ]);
  });

  test("a store that hangs holds up neither an answer nor a stop, and what it gives late is merged", async () => {
    const [clock, store] = [new FakeClock(), new MemoryHistoryStore()];
    const first = await start(clock, store);
    first.note("old");
    await first.stop();
    store.before = () => new Promise(() => {});
    const { note, messages, history, stop } = await start(clock, store);
    note("new");
    const early = history.query({ group: "workers" });
    await clock.advance(3000);
    expect(await early).toMatchObject({ entries: [{ message: "new" }], warnings: [expect.stringMatching("not been")] });
    store.before = () => {};
    await clock.advance(MINUTE);
    expect(await messages()).toEqual(["old", "new"]);

    store.before = () => new Promise(() => {});
    const stopped = stop();
    await clock.advance(2000);
    await expect(stopped).resolves.toBeUndefined();
  });

  test.each([
    ["{", "damaged"],
    ['{"version":1,"owner":"test","content":{"entries":[{"time":1}],"sizes":[]}}', "entries[0].time"],
    ['{"version":2}', "newer version"],
    ['{"version":1,"owner":"other","content":{"entries":[],"sizes":[]}}', 'the cluster "other"'],
  ])("the document %s is left untouched until it is removed", async (text, cause) => {
    const store = new MemoryHistoryStore();
    store.documents.set("history.workers", text);
    const { note, clock, history } = await start(new FakeClock(), store);
    note("kept");
    await clock.advance(MINUTE);
    expect((await history.query({})).warnings).toEqual([expect.stringContaining(cause)]);
    expect(store.documents.get("history.workers")).toBe(text);
    store.documents.delete("history.workers");
    await clock.advance(5 * MINUTE);
    expect(store.documents.get("history.workers")).toContain("kept");
  });

  test("a removed group's document is given up if it cannot be written", async () => {
    const { note, groups, clock, store, archive } = await start();
    await clock.advance(MINUTE);
    store.before = () => Promise.reject(new Error("forbidden"));
    note("last");
    await clock.advance(1000);
    expect(archive.failingCount()).toBe(1);
    groups.remove("workers");
    await clock.advance(MINUTE);
    expect(archive.failingCount()).toBe(0);
  });

  test("a replica that has lost the lead writes nothing", async () => {
    const { note, clock, store, lead, stop } = await start();
    lead.held = false;
    note("late");
    await clock.advance(MINUTE);
    await stop();
    expect(store.writes).toEqual([]);
  });
});

test.each([
  ["12h", "2030-01-31T00:00:00Z"],
  [" 30d ", "2030-01-01T12:00:00Z"],
  ["1d12h30m", "2030-01-29T23:30:00Z"],
  ["2030-01-02", "2030-01-02T00:00:00Z"],
  ["2030-01-02T08:00:00+02:00", "2030-01-02T06:00:00Z"],
  ["99999999d", "1970-01-01T00:00:00Z"],
])("since %s is %s", (text, time) => {
  expect(parseTime("since", text, Date.parse("2030-01-31T12:00:00Z"))).toBe(Date.parse(time));
});

test.each(["12", "d", "-1h", "2030-02-30", "2030-01-02T08:00:00", "01/02/2030"])("since %s is refused", (text) => {
  expect(() => parseTime("since", text, 0)).toThrow(/since must be an age/);
});

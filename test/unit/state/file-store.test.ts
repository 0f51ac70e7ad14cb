import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test } from "@jest/globals";
import { openFileStore } from "../../../src/state/file-store.js";
import { UnusableStateError, type StateStore } from "../../../src/state/store.js";
import { encodeDocument } from "../../../src/state/state-document.js";
import { eventually } from "../../support/eventually.js";
import { built, startScript } from "../../support/node-script.js";
import { scratchDirectory } from "../../support/scratch.js";
import { fixtureRecord, fixtureRecord2, recordOf, storedFixture } from "../../support/stored-state.js";

const stored = storedFixture("v1-file");
const opened: StateStore[] = [];

afterEach(async () => {
  for (const store of opened.splice(0)) await store.close();
});

async function open(directory: string, readOnly = false) {
  const store = await openFileStore({ directory, clusterName: "prod", readOnly });
  opened.push(store);
  return store;
}

function directoryHolding(text: string) {
  const directory = scratchDirectory();
  const file = join(directory, "groups", "workers.json");
  mkdirSync(join(directory, "groups"));
  writeFileSync(file, text);
  return { directory, file };
}

function openInChild(directory: string, afterwards = "") {
  return startScript(`
    import { openFileStore } from ${built("state/file-store.js")};
    const store = await openFileStore({ directory: ${JSON.stringify(directory)}, clusterName: "prod" })
      .catch((error) => console.log(error.message));
    if (store) { console.log("open"); ${afterwards} }`);
}

async function holderOf(directory: string) {
  const holder = openInChild(directory);
  await eventually(() => expect(holder.lines).toEqual(["open"]));
  return holder;
}

describe("records", () => {
  test("each group's last record is there after a restart", async () => {
    const directory = join(scratchDirectory(), "new", "state");
    const first = await open(directory);
    expect([await first.load("a"), await first.load("b")]).toEqual([undefined, undefined]);
    await first.save("a", recordOf("old"));
    await Promise.all([first.save("a", fixtureRecord), first.save("b", recordOf("b1"))]);
    await first.close();
    await expect(first.save("a", recordOf())).rejects.toThrow("closed");

    const second = await open(directory);
    expect([await second.load("a"), await second.load("b")]).toEqual([fixtureRecord, recordOf("b1")]);
  });

  test.each([
    ["as it was stored", stored],
    [
      "after an editor has laid it out anew",
      `\uFEFF${JSON.stringify(JSON.parse(stored), null, 2).replaceAll("\n", "\r\n")}`,
    ],
  ])("format 1 opens with every field, %s", async (_, text) => {
    const store = await open(directoryHolding(text).directory);
    expect(await store.load("workers")).toEqual(fixtureRecord);
  });

  test("format 2 opens with every field", async () => {
    const store = await open(directoryHolding(storedFixture("v2-file")).directory);
    expect(await store.load("workers")).toEqual(fixtureRecord2);
  });

  test("a record is stored as format 2 only while it holds what a reader of format 1 would drop", () => {
    const { retirements, rollout, backend, members } = fixtureRecord2;
    const versions = [{ backend }, { retirements }, { rollout }, { members }].map(
      (more) => JSON.parse(encodeDocument({ owner: "prod", group: "workers" }, { ...fixtureRecord, ...more })).version,
    );
    expect(versions).toEqual([1, 2, 2, 2]);
  });

  test.each([
    ["is empty", "", "it is empty"],
    ["is cut short", stored.slice(0, 300), "not valid JSON"],
    ["is full of zeros", "\0".repeat(512), "not valid JSON"],
    ["holds other JSON", "{}", "version"],
    ["holds null", "null", "the document"],
    ["has a field of the wrong type", stored.replace('"ran":true', '"ran":1'), "members[0].ran"],
    ["has one changed character", stored.replace("vm-0042", "vm-0043"), "checksum"],
    ["has lost a member", stored.replace(/,\{"name":"[^"]*p8d2zt"[^}]*\}/, ""), "checksum"],
    ["is from a newer version", '{"version":3,"shape":"unknown"}', "newer version"],
    ["is another cluster's", stored.replace('"owner":"prod"', '"owner":"staging"'), 'the cluster "staging"'],
    ["is another group's", stored.replace('"group":"workers"', '"group":"gpu"'), 'the group "gpu"'],
  ])("a file that %s is named and never overwritten", async (_, text, cause) => {
    const { directory, file } = directoryHolding(stored);
    const store = await open(directory);
    await store.load("workers");
    writeFileSync(file, text);

    const load = store.load("workers");
    await expect(load).rejects.toThrow(UnusableStateError);
    await expect(load).rejects.toThrow(file);
    await expect(load).rejects.toThrow(cause);
    await expect(store.save("workers", recordOf())).rejects.toThrow("has not been loaded");
    expect(readFileSync(file, "utf8")).toBe(text);
    expect(await store.load("other")).toBeUndefined();
  });

  test("a failed save names the file, and the next one can succeed", async () => {
    const { directory, file } = directoryHolding(stored);
    const store = await open(directory);
    await store.load("workers");
    rmSync(file);
    mkdirSync(file);
    await expect(store.save("workers", recordOf("a"))).rejects.toThrow(file);
    rmSync(file, { recursive: true });
    await store.save("workers", recordOf("b"));
    expect(await store.load("workers")).toEqual(recordOf("b"));
  });

  test("what a crash left half-written is cleared away", async () => {
    const { directory, file } = directoryHolding(stored);
    writeFileSync(`${file}.0123456789ab.tmp`, stored.slice(0, 50));
    expect(await (await open(directory)).load("workers")).toEqual(fixtureRecord);
    expect(readdirSync(join(directory, "groups"))).toEqual(["workers.json"]);
  });

  test("a process that is killed while saving loses nothing that it acknowledged", async () => {
    const directory = scratchDirectory();
    const writer = openInChild(
      directory,
      `await store.load("workers");
       for (const members = []; ; console.log(members.length)) {
         members.push({ name: "m".repeat(5000), requestedAt: 1 });
         await store.save("workers", { kind: "machines", members, tombstones: [] });
       }`,
    );
    await eventually(() => expect(writer.lines.length).toBeGreaterThan(10));
    await writer.kill();
    const record = await (await open(directory)).load("workers");
    expect(record?.members.length).toBeGreaterThanOrEqual(Number(writer.lines.at(-1)));
  });
});

describe("a read-only store", () => {
  test("creates nothing and rejects saves", async () => {
    const directory = join(scratchDirectory(), "state");
    const store = await open(directory, true);
    expect(await store.load("workers")).toBeUndefined();
    await expect(store.save("workers", recordOf())).rejects.toThrow("read-only");
    expect(existsSync(directory)).toBe(false);
  });

  test("reads beside a running server", async () => {
    const { directory } = directoryHolding(stored);
    await open(directory);
    expect(await (await open(directory, true)).load("workers")).toEqual(fixtureRecord);
  });
});

describe("the lock", () => {
  test.each([
    ["short", "state"],
    ["very long", join("d".repeat(200), "e".repeat(200))],
  ])("on a %s path names its holder, and is free the moment that one is killed", async (_, path) => {
    const directory = join(scratchDirectory(), path);
    const holder = await holderOf(directory);
    await expect(open(directory)).rejects.toThrow(
      `${directory}: it is locked by another kubellows (process ${holder.child.pid} on `,
    );
    await open(`${directory}-beside`);
    await holder.kill();
    await (await open(directory)).close();
    expect(readdirSync(join(directory, "lock"))).toEqual([]);
  });

  test("stays with a stopped process, however often others try", async () => {
    const directory = scratchDirectory();
    const holder = await holderOf(directory);
    holder.child.kill("SIGSTOP");
    // Linux queues 512 connections for it, and answers differently after that.
    const attempts = process.platform === "linux" ? 530 : 10;
    for (let attempt = 0; attempt < attempts; attempt++) await expect(open(directory)).rejects.toThrow("locked");
  });

  test("holds when the directory is seen under another path, as in a second container", async () => {
    const parent = scratchDirectory();
    await holderOf(join(parent, "here"));
    symlinkSync(join(parent, "here"), join(parent, "there"));
    await expect(open(join(parent, "there"))).rejects.toThrow("locked");
  });

  test("goes to exactly one of several processes that start at once after a crash", async () => {
    const directory = scratchDirectory();
    await (await holderOf(directory)).kill();
    const contenders = Array.from({ length: 4 }, () => openInChild(directory));
    const said = () => contenders.flatMap(({ lines }) => lines);
    await eventually(() => expect(said()).toHaveLength(4));
    expect(said().filter((line) => !line.includes("locked"))).toEqual(["open"]);
  });

  test("goes to exactly one of several contenders that move in step", async () => {
    for (let round = 0; round < 10; round++) {
      const directory = scratchDirectory();
      const outcomes = await Promise.allSettled(Array.from({ length: 5 }, () => open(directory)));
      expect(outcomes.filter(({ status }) => status === "fulfilled")).toHaveLength(1);
    }
  });
});

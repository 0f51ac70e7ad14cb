import { cpSync, existsSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "@jest/globals";
import { openFileStore, type FileStoreOptions } from "../../../src/state/file-store.js";
import { StateChangedError, type StateStore } from "../../../src/state/store.js";
import { eventually } from "../../support/eventually.js";
import { recordingLog } from "../../support/log.js";
import { scratchDirectory } from "../../support/scratch.js";
import { recordOf } from "../../support/stored-state.js";

const opened: StateStore[] = [];

afterEach(async () => {
  for (const store of opened.splice(0)) await store.close();
});

async function serving(options: Partial<FileStoreOptions> = {}) {
  const directory = join(scratchDirectory(), "state");
  symlinkSync(scratchDirectory(), directory);
  const open = (more = {}) => openFileStore({ directory, clusterName: "prod", ...more });
  const { log, lines } = recordingLog();
  const store = await open({ log, ...options });
  opened.push(store);
  for (const group of ["a", "b"]) {
    await store.load(group);
    await store.save(group, recordOf(`${group}1`));
  }
  const reader = await open({ readOnly: true });
  const stored = async () => (await reader.groupsOtherThan([])).map(({ record }) => record?.members[0].name).sort();
  return { directory, store, open, stored, lines };
}

/** In one step, so that the store cannot look in between. */
const remove = (directory: string) => renameSync(directory, `${directory}.gone`);

test("a save after the directory was deleted brings back the lock and every group", async () => {
  const { directory, store, open, stored } = await serving();
  remove(directory);
  await store.save("a", recordOf("a2"));
  expect(await stored()).toEqual(["a2", "b1"]);
  await expect(open()).rejects.toThrow("locked by another kubellows");
});

test("so does a store that saves nothing, and it says so", async () => {
  const { directory, open, stored, lines } = await serving();
  remove(directory);
  await eventually(() => expect(lines).toContainEqual(expect.objectContaining({ level: "warn", directory })));
  expect(await stored()).toEqual(["a1", "b1"]);
  await expect(open()).rejects.toThrow("locked by another kubellows");
});

test("a single file comes back only for a group that is still configured", async () => {
  const { directory, store } = await serving({ isConfigured: (group) => group === "b" });
  const [a, b] = ["a", "b"].map((group) => join(directory, "groups", `${group}.json`));
  for (const file of [a, b]) rmSync(file);
  await eventually(() => expect(existsSync(b)).toBe(true));
  await store.close();
  expect(existsSync(a)).toBe(false);
});

test("while another server has taken the directory nothing is saved, and what it wrote is not overwritten", async () => {
  const [first, second] = [await serving(), await serving()];
  await second.store.save("a", recordOf("theirs"));
  symlinkSync(second.directory, `${first.directory}.new`);
  renameSync(`${first.directory}.new`, first.directory);
  await expect(first.store.save("a", recordOf("a2"))).rejects.toThrow("locked by another kubellows");
  await second.store.close();
  await expect(first.store.save("a", recordOf("a2"))).rejects.toThrow(StateChangedError);
  expect(await first.store.load("a")).toEqual(recordOf("theirs"));
  await first.store.save("a", recordOf("a3"));
});

test("groups that are not configured are listed, a damaged one with the cause", async () => {
  const { directory, store } = await serving();
  cpSync(join(directory, "groups", "a.json"), join(directory, "groups", "c.json"));
  expect(await store.groupsOtherThan(["a"])).toMatchObject([
    { id: "b", record: recordOf("b1") },
    { id: "c", error: expect.stringContaining("is damaged") },
  ]);
});

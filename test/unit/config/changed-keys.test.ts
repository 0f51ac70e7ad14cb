import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "@jest/globals";
import { changedKeys } from "../../../src/config/changed-keys.js";
import { loadConfig } from "../../../src/config/load-config.js";
import { writeConfig } from "./fixtures.js";

const group = (id: string, more: object = {}) => ({
  id,
  driver: "lab",
  maxSize: 5,
  template: { capacity: { cpu: 4, memory: "16Gi" } },
  ...more,
});
const settings = (groups: object[], options: object = {}, top: object = {}) =>
  JSON.stringify({ clusterName: "prod", drivers: { lab: { use: "./driver.mjs", options } }, groups, ...top });

async function changes(before: string, after: string, files: Record<string, [string, string]> = {}) {
  const file = writeConfig(before, Object.fromEntries(Object.entries(files).map(([name, [old]]) => [name, old])));
  const old = await loadConfig(file);
  writeFileSync(file, after);
  for (const [name, [, text]] of Object.entries(files)) writeFileSync(join(dirname(file), name), text);
  return changedKeys(old, await loadConfig(file));
}

test("each key names its groups, and only sizes and pauses show their values", async () => {
  const before = settings([group("a", { userData: "old-data" }), group("b"), group("c")], { password: "old-word" });
  const groups = [group("d"), group("b"), group("a", { maxSize: 9, paused: true, userData: "new-data" })];
  expect(await changes(before, settings(groups, { password: "new-word" }, { logLevel: "debug" }))).toEqual([
    { key: "drivers.lab.options.password", groupIds: ["d", "b", "a"] },
    { key: "groups.a.maxSize", detail: "5 to 9", groupIds: ["a"] },
    { key: "groups.a.userData", groupIds: ["a"] },
    { key: "groups.a.paused", detail: "false to true", groupIds: ["a"] },
    { key: "groups.c", detail: "removed", groupIds: [] },
    { key: "groups.d", detail: "added", groupIds: ["d"] },
    { key: "logLevel", detail: "added", groupIds: [] },
  ]);
});

test("a file that the configuration names counts as its key, and an untouched one as nothing", async () => {
  const text = settings([group("a", { userData: { file: "data" } })], { token: { file: "token" } });
  const rotated = await changes(text, text, { data: ["old-data", "new-data"], token: ["old-word", "new-word"] });
  expect(rotated.map(({ key }) => key)).toEqual(["drivers.lab.options.token", "groups.a.userData"]);
  expect(await changes(text, text, { data: ["data", "data"], token: ["word", "word"] })).toEqual([]);
});

test("a rotated secret is named wherever it stands, and beside other changes, but never shown", async () => {
  const machine = { password: { file: "word" }, hosts: [{ name: "h1", password: { file: "word" } }] };
  const options = { token: { file: "word" } };
  const before = settings([group("a", { machine })], options);
  const after = settings([group("a", { machine: { ...machine, image: "v2" } })], { ...options, zone: "b" });
  const detail = "through a file or a variable";
  expect(await changes(before, after, { word: ["old-word", "new-word"] })).toEqual([
    { key: "drivers.lab.options.token", detail, groupIds: ["a"] },
    { key: "drivers.lab.options.zone", detail: "added", groupIds: ["a"] },
    { key: "groups.a.machine.password", detail, groupIds: ["a"] },
    { key: "groups.a.machine.hosts", groupIds: ["a"] },
    { key: "groups.a.machine.image", detail: "added", groupIds: ["a"] },
  ]);
});

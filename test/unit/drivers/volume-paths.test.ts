import { mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@jest/globals";
import { packagePath } from "../../../src/support/package-path.js";
import { eventually } from "../../support/eventually.js";
import { startKubellows, writeConfig } from "../../support/kubellows-process.js";
import { scratchDirectory } from "../../support/scratch.js";

const DRIVERS = {
  "driver.mjs": `
    import { readFileSync } from "node:fs";
    import { here } from "./early.mjs";
    const list = async () => {
      const name = readFileSync(new URL("name", here), "utf8");
      if (name === "second") await import("./late.mjs");
      return [{ name, state: "running" }];
    };
    export default { kind: "machines", open: () => ({ list, create() {}, delete() {} }) };`,
  "driver.cjs": `
    const { defineDriver } = require(${JSON.stringify(packagePath("dist/index.js"))});
    const list = () => [{ name: require("node:fs").readFileSync(__dirname + "/name", "utf8"), state: "running" }];
    module.exports = defineDriver({ kind: "machines", open: () => ({ list, create() {}, delete() {} }) });`,
};

/** Writes a volume as the kubelet does: links through ..data to a folder that each update replaces. */
function publish(volume: string, version: number, name: string) {
  const files = { ...DRIVERS, name, "early.mjs": "export const here = import.meta.url;", "late.mjs": "" };
  mkdirSync(join(volume, `..${version}`));
  for (const [file, text] of Object.entries(files)) {
    writeFileSync(join(volume, `..${version}`, file), text);
    if (version === 1) symlinkSync(`..data/${file}`, join(volume, file));
  }
  symlinkSync(`..${version}`, join(volume, "..data_tmp"));
  renameSync(join(volume, "..data_tmp"), join(volume, "..data"));
  rmSync(join(volume, `..${version - 1}`), { recursive: true, force: true });
}

it.each(Object.keys(DRIVERS))("%s finds the files beside it after its volume is updated", async (file) => {
  const volume = scratchDirectory();
  publish(volume, 1, "first");
  const drivers = { own: { use: join(volume, file), pollInterval: "200ms" } };
  const groups = [{ id: "a", driver: "own", maxSize: 3, template: { capacity: { cpu: 1, memory: "4Gi" } } }];
  const server = await startKubellows(writeConfig({ drivers, groups }));
  const shown = async () => JSON.stringify(await server.status());
  await eventually(async () => expect(await shown()).toContain("first"));
  publish(volume, 2, "second");
  await eventually(async () => expect(await shown()).toContain("second"));
  expect(await server.stop()).toBe(0);
});

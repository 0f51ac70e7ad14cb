import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, openSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "@jest/globals";
import { packagePath } from "../../../src/support/package-path.js";
import { eventually } from "../../support/eventually.js";
import { runKubellows, startKubellows, writeConfig, type Kubellows } from "../../support/kubellows-process.js";
import { built } from "../../support/node-script.js";
import { scratchDirectory } from "../../support/scratch.js";

// Its machines are the files in a folder. A group's creates hang once there is a file hang-GROUP.
const DRIVER = `import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
export default { kind: "machines", open({ site, shouts }) {
  if (shouts) setTimeout(() => { throw new Error('"loud" '.repeat(2e6)); });
  const folder = ({ group }) => new URL(site + "/" + group.id + "/", import.meta.url);
  return {
    list: async (context) => (mkdirSync(folder(context), { recursive: true }), readdirSync(folder(context)))
      .map((name) => ({ name, state: "running" })),
    create: async ({ name }, context) =>
      existsSync(new URL("../hang-" + context.group.id, folder(context)))
        ? new Promise(() => {})
        : writeFileSync(new URL(name, folder(context)), ""),
    delete: async ({ name }, context) => rmSync(new URL(name, folder(context)), { force: true }),
  };
} };`;

const driver = (site: string, more = {}) => ({
  use: "./driver.mjs",
  options: { site, ...more },
  pollInterval: "200ms",
});
const settings = (id = "workers", name = "lab", drivers: object = { lab: driver("north") }) => ({
  drivers,
  groups: [{ id, driver: name, maxSize: 5, template: { capacity: { cpu: 2, memory: "4Gi" } } }],
});
const metrics = async ({ httpUrl }: Kubellows) => (await fetch(`${httpUrl}/metrics`)).text();

async function withTwoMachines(initial = settings()) {
  const directory = scratchDirectory();
  writeFileSync(join(directory, "driver.mjs"), DRIVER);
  const server = await startKubellows(writeConfig(initial, directory));
  await server.client.increaseSize("workers", 2);
  await eventually(async () => expect((await server.status()).groups[0].nodes.ready).toBe(2));
  return { server, directory };
}

test("a renamed group's machines are reported everywhere until they are gone, after a restart too", async () => {
  const { server, directory } = await withTwoMachines();
  const reported = (running: Kubellows) =>
    eventually(async () => {
      expect((await running.status()).abandoned?.groups).toMatchObject([
        { id: "workers", machineCount: 2, listed: true },
      ]);
      expect(await metrics(running)).toContain('kubellows_abandoned_machines{group="workers"} 2');
    });
  const file = writeConfig(settings("batch"), directory);
  await reported(server);
  const commands = [
    ["serve", "--dry-run", "--config", file],
    ["doctor", "--config", file],
    ["status", "--address", server.address],
  ];
  for (const { stdout } of await Promise.all(commands.map((args) => runKubellows(args)))) {
    expect(stdout).toMatch(/workers is no longer configured.*: test-workers-\S+, test-workers-/);
  }

  await server.stop();
  const restarted = await startKubellows(file);
  await reported(restarted);
  renameSync(join(directory, "north", "workers"), join(directory, "destroyed"));
  await eventually(async () => expect((await restarted.status()).abandoned).toBeUndefined());
  expect(await metrics(restarted)).not.toContain("kubellows_abandoned_machines{");
}, 120_000);

test("a group with members keeps its backend, though the driver may be renamed", async () => {
  const { server, directory } = await withTwoMachines();
  const outcome = async (next: Record<string, unknown>) => {
    const outcomes = () =>
      server.logLines().filter(({ msg }) => /configuration (reloaded|is refused)/.test(String(msg)));
    const before = outcomes().length;
    writeConfig(next, directory);
    return eventually(() => String(outcomes()[before].error ?? "reloaded"));
  };
  const refusal = /group workers: it has members from the driver lab/;
  expect(await outcome(settings("workers", "new", { new: driver("south") }))).toMatch(refusal);
  expect(await outcome(settings("workers", "twin", { lab: driver("north"), twin: driver("north") }))).toMatch(refusal);
  expect(await outcome(settings("workers", "new", { new: driver("north") }))).toBe("reloaded");
  await eventually(async () =>
    expect((await server.status()).groups).toMatchObject([{ driver: "new", targetSize: 2 }]),
  );
}, 120_000);

test("while all of a driver's calls are creates that hang, a delete and another group go on", async () => {
  const { drivers, groups } = settings();
  const both = [
    { ...groups[0], maxSize: 20 },
    { ...groups[0], id: "other" },
  ];
  const { server, directory } = await withTwoMachines({ drivers, groups: both });
  const { instanceId } = (await server.status()).groups[0].members[0];
  writeFileSync(join(directory, "north", "hang-workers"), "");
  await server.client.increaseSize("workers", 12);
  await server.client.deleteNodes("workers", [{ providerID: instanceId }]);
  await server.client.increaseSize("other", 1);
  await eventually(async () => {
    expect(readdirSync(join(directory, "north", "workers"))).toHaveLength(1);
    expect((await server.status()).groups[1].nodes.ready).toBe(1);
  });
}, 120_000);

test("it keeps serving after a driver's timer throws 14 MB, and after its state directory is deleted", async () => {
  const { server } = await withTwoMachines(settings("workers", "lab", { lab: driver("north", { shouts: true }) }));
  await eventually(() => expect(server.output.stderr).toContain("uncaught error"));
  expect(server.output.stderr.length).toBeLessThan(2 ** 20);
  const state = join(dirname(server.configFile), "state");
  renameSync(state, `${state}.gone`);
  await server.client.increaseSize("workers", 1);
  expect(["groups/workers.json", "drivers/lab"].filter((path) => !existsSync(join(state, path)))).toEqual([]);
}, 120_000);

(existsSync("/dev/full") ? test : test.skip)("a log on a full disk loses its lines and nothing else", async () => {
  const script = `import { createLogger } from ${built("support/log.js")};
    const log = createLogger("info", { redact: (text) => text });
    for (let count = 0; count < 2000; count++) await new Promise((go) => setImmediate(go, log.info("x".repeat(50_000))));`;
  const args = ["--max-old-space-size=48", "--input-type=module", "-e", script];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "ignore", openSync("/dev/full", "w")] });
  expect(await once(child, "exit")).toEqual([0, null]);
});

(existsSync("/dev/full") ? test : test.skip)(
  "nor does a driver that prints to a full disk end the server",
  async () => {
    const directory = scratchDirectory();
    // It asks for a graceful stop at its third listing, so any other end is the fault.
    const source = `let listings = 0;
      const list = async () => (console.log("listing"), ++listings === 3 && process.kill(process.pid), []);
      export default { kind: "machines", open: () => ({ list, create() {}, delete() {} }) };`;
    writeFileSync(join(directory, "driver.mjs"), source);
    const args = [packagePath("dist/cli/main.js"), "serve", "--config", writeConfig(settings(), directory)];
    const full = openSync("/dev/full", "w");
    expect(await once(spawn(process.execPath, args, { stdio: ["ignore", full, full] }), "exit")).toEqual([0, null]);
  },
  120_000,
);

import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "@jest/globals";
import { packagePath } from "../../src/support/package-path.js";
import { eventually } from "../support/eventually.js";
import { runKubellows, spawnKubellows, startKubellows, writeConfig } from "../support/kubellows-process.js";
import { havePrograms } from "../support/programs.js";
import { scratchDirectory } from "../support/scratch.js";

const run = promisify(execFile);

/** A driver whose machines are files that hold what create was given. The hooks are statements to add. */
function project(hooks: { create?: string; created?: string; delete?: string } = {}, group: object = {}) {
  const directory = scratchDirectory();
  const cloud = join(directory, "cloud");
  mkdirSync(cloud);
  writeFileSync(
    join(directory, "driver.mjs"),
    `import fs from "node:fs";
     const untilAborted = (signal) => new Promise((_, reject) => signal.addEventListener("abort", reject));
     export default { kind: "machines", open: ({ cloud, token }, { log }) => ({
       list: async ({ group }) =>
         fs.readdirSync(cloud).filter((name) => name.startsWith(group.namePrefix)).map((name) => ({ name, state: "running" })),
       async create({ name, userData }, { group, signal }) {
         ${hooks.create ?? ""};
         fs.writeFileSync(cloud + "/" + name, JSON.stringify({ userData, machine: group.machine }));
         ${hooks.created ?? ""};
       },
       async delete({ name }, { signal }) { ${hooks.delete ?? ""}; fs.rmSync(cloud + "/" + name, { force: true }); },
     }) };`,
  );
  const drivers = { files: { use: "./driver.mjs", options: { cloud, token: "hunter2-hunter2" } } };
  const groups = [
    { id: "workers", driver: "files", maxSize: 3, template: { capacity: { cpu: 1, memory: "1Gi" } }, ...group },
  ];
  const args = ["driver", "test", "--config", writeConfig({ drivers, groups }, directory), "--group", "workers"];
  return { directory, args, cloud, machines: () => readdirSync(cloud) };
}

describe("driver test", () => {
  test("says what it would do, and refuses without a terminal or --yes", async () => {
    const { args, machines } = project({ delete: "return" });
    const { exitCode, stdout, stderr } = await runKubellows(args);
    expect([exitCode, machines()]).toEqual([2, []]);
    expect(stdout).toContain("will create about 6 machines");
    expect(stderr).toContain("--yes");
  });

  test("names the groups when given another", async () => {
    const result = await runKubellows([...project().args.slice(0, -1), "wrokers", "--yes"]);
    expect(result).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("The groups are workers") });
  });

  test("passes with a warning that --strict makes a failure, and leaves no machine or state", async () => {
    const { args, machines, directory } = project();
    const warned = expect.stringContaining("warn  foreign-machine");
    expect(await runKubellows([...args, "--yes"])).toMatchObject({ exitCode: 0, stdout: warned });
    expect((await runKubellows([...args, "--yes", "--strict"])).exitCode).toBe(1);
    expect([machines(), existsSync(join(directory, "state"))]).toEqual([[], false]);
  });

  test("keeps secrets out of a failure and the log", async () => {
    const { args } = project({ create: 'log.info("sending " + token); throw new Error("bad token " + token)' });
    const { exitCode, stdout, stderr } = await runKubellows([...args, "--yes"]);
    expect(exitCode).toBe(1);
    expect(stdout).toMatch(/FAIL {2}create: .*\n.*bad token \[redacted\]\n +Mend: /);
    expect(stderr).toContain("sending [redacted]");
  });

  test.each(["SIGINT", "SIGTERM"] as const)(
    "gives no real machine or user data, and cleans up on %s",
    async (signal) => {
      const group = { machine: { size: 1, adopt: ["db"], release: ["web"] }, userData: "kubeadm join" };
      const { args, machines, cloud } = project({ created: "await untilAborted(signal)" }, group);
      const { stop, output } = spawnKubellows([...args, "--yes"]);
      const given = await eventually(() => JSON.parse(readFileSync(join(cloud, machines()[0] ?? "none"), "utf8")));
      expect(given).toEqual({ machine: { size: 1 }, userData: expect.stringContaining("joins no cluster") });
      expect([await stop(signal), machines()]).toEqual([1, []]);
      expect(output.stdout).toContain("Interrupted. Checks:");
    },
  );

  test("gives the machine as it was written, also when it takes real machines out of it", async () => {
    const machine = { image: "22.10", adopt: ["db"] };
    const { args, directory } = project({ create: "throw new Error(JSON.stringify(group.machine))" }, { machine });
    const edit = (name: string, from: string, to: string) =>
      writeFileSync(join(directory, name), readFileSync(join(directory, name), "utf8").replace(from, to));
    const schema = `{ "~standard": { validate: (value) =>
      typeof value.image === "string" ? { value } : { issues: [{ message: "must be text", path: ["image"] }] } } }`;
    edit("driver.mjs", "open:", `machineSchema: ${schema}, open:`);
    edit("kubellows.json", '"22.10"', "22.10");
    expect((await runKubellows([...args, "--yes"])).stdout).toContain('{"image":"22.10"}');
  });

  test("cleans up after a driver that leaves a rejection unhandled", async () => {
    const { args, machines } = project({
      created: "void Promise.reject(new Error(token)); await untilAborted(signal)",
    });
    const { exitCode, stdout } = await runKubellows([...args, "--yes"]);
    expect([exitCode, machines()]).toEqual([1, []]);
    expect(stdout).toContain("The driver threw outside of any call: [redacted]");
  });

  test("cleans up, and still fails a broken driver, when its reader has left", async () => {
    const { args, machines } = project({ created: 'throw new Error("lost")' });
    const { child, exited } = spawnKubellows([...args, "--yes"]);
    child.stdout.destroy();
    await exited;
    expect([child.exitCode, machines()]).toEqual([1, []]);
  });

  test("names what is left when its clean-up is interrupted too", async () => {
    const { args, machines } = project({ created: "await untilAborted(signal)", delete: "await untilAborted(signal)" });
    const { child, output, exited } = spawnKubellows([...args, "--yes"]);
    await eventually(() => expect(machines()).toHaveLength(1));
    await eventually(() => (child.kill("SIGINT"), expect(output.stdout).toContain("Left behind")));
    await exited;
    expect(output.stdout).toContain(`by hand:\n  ${machines()[0]}\n`);
  });
});

describe("driver new", () => {
  test("refuses a directory that is not empty, or a file", async () => {
    const directory = scratchDirectory();
    writeFileSync(join(directory, "notes"), "mine");
    for (const path of [directory, join(directory, "notes")]) {
      const stderr = expect.stringMatching(/is not (empty|a directory)/);
      expect(await runKubellows(["driver", "new", path])).toMatchObject({ exitCode: 2, stderr });
    }
    expect(readdirSync(directory)).toEqual(["notes"]);
  });

  (havePrograms("tar", "npm") ? test : test.skip)(
    "writes a project that carries its own kubellows, passes its tests and serves a scale-up",
    async () => {
      const cwd = join(scratchDirectory(), "My Driver");
      expect((await runKubellows(["driver", "new", cwd])).exitCode).toBe(0);
      const { name, dependencies } = JSON.parse(readFileSync(join(cwd, "package.json"), "utf8"));
      expect([name, dependencies.kubellows]).toEqual(["my-driver", "file:vendor/kubellows.tgz"]);

      // What npm install does, with the checkout's packages in place of a registry.
      mkdirSync(join(cwd, "node_modules/kubellows"), { recursive: true });
      await run("tar", ["-xzf", "vendor/kubellows.tgz", "-C", "node_modules/kubellows", "--strip-components=1"], {
        cwd,
      });
      symlinkSync(packagePath("node_modules"), join(cwd, "../node_modules"));
      expect((await run("npm", ["test"], { cwd })).stdout).toMatch(/pass 1\n.*fail 0/);
      const [{ files }] = JSON.parse((await run("npm", ["pack", "--dry-run", "--json"], { cwd })).stdout) as [
        { files: { path: string }[] },
      ];
      expect(files.map(({ path }) => path)).toEqual(expect.arrayContaining(["dist/driver.js", "vendor/kubellows.tgz"]));

      const config = join(cwd, "kubellows.yaml");
      const ports = "server: { address: 127.0.0.1:0 }\nhttp: { address: 127.0.0.1:0 }\n";
      writeFileSync(config, readFileSync(config, "utf8").replace("./cloud", join(cwd, "cloud")) + ports);
      const { client } = await startKubellows(config);
      await eventually(() => client.increaseSize("workers", 2));
      await eventually(() =>
        expect(readdirSync(join(cwd, "cloud")).filter((file) => /json$/.test(file))).toHaveLength(2),
      );
    },
    180_000,
  );
});

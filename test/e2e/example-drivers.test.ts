import { execFile, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { afterEach, expect, test } from "@jest/globals";
import { driverFor } from "../../src/drivers/built-in/exec/index.js";
import { packagePath } from "../../src/support/package-path.js";
import { testDriver } from "../../src/testing/index.js";
import { runKubellows } from "../support/kubellows-process.js";
import { havePrograms } from "../support/programs.js";
import { scratchDirectory } from "../support/scratch.js";
import { serveBackend } from "../support/wire-server.js";
import { memoryMachines, memoryPool, memoryScalingGroup } from "../unit/testing/memory-drivers.js";

const env = { WEBHOOK_TOKEN: "a-token-for-the-test" };
const backends: ChildProcess[] = [];

afterEach(() => backends.splice(0).forEach((child) => child.kill()));

function copyOf(example: string) {
  const directory = scratchDirectory();
  cpSync(packagePath(`examples/drivers/${example}`), directory, { recursive: true });
  return directory;
}

/** Starts the example's backend on a free port, and points its configuration there. */
async function startBackend(directory: string, program: string, script: string) {
  const child = spawn(program, [script, "0"], {
    cwd: directory,
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "ignore"],
  });
  backends.push(child);
  const [url] = await once(createInterface(child.stdout), "line");
  const file = join(directory, "kubellows.yaml");
  writeFileSync(file, readFileSync(file, "utf8").replace(/http:\/\/127\.0\.0\.1:\d+/, url));
}

async function expectToPass(directory: string, ...flags: string[]) {
  const config = join(directory, "kubellows.yaml");
  const args = ["driver", "test", "--config", config, "--group", "workers", "--yes", "--strict", ...flags];
  expect(await runKubellows(args, env)).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/Not checked:\n[^]+Checks: \d+ passed\.\n$/),
  });
}

test("the REST example compiles, and passes the kit", async () => {
  const directory = copyOf("rest-api");
  writeFileSync(join(directory, "package.json"), '{ "type": "module" }');
  mkdirSync(join(directory, "node_modules"));
  symlinkSync(packagePath(""), join(directory, "node_modules/kubellows"));
  for (const name of ["zod", "@types"])
    symlinkSync(packagePath(`node_modules/${name}`), join(directory, "node_modules", name));
  await promisify(execFile)(process.execPath, [packagePath("node_modules/typescript/bin/tsc"), "-p", directory]);
  await startBackend(directory, process.execPath, "api.mjs");
  await expectToPass(directory, "--machines", "7");
}, 180_000);

(havePrograms("sh", "jq") ? test : test.skip)("the shell example passes the kit", () => expectToPass(copyOf("shell")));

(havePrograms("python3") ? test : test.skip)("the Python example passes the kit", async () => {
  const directory = copyOf("python-webhook");
  await startBackend(directory, "python3", "webhook.py");
  await expectToPass(directory, "--host", "metal-3");
});

test("the scaling-group example passes the kit", () => expectToPass(copyOf("scaling-group")));

(havePrograms("sh", "curl") ? test : test.skip).each([
  ["machines", memoryMachines],
  ["pool", memoryPool],
  ["scaling-group", memoryScalingGroup],
] as const)("an exec driver of the kind %s passes the kit", async (kind, makeWorld) => {
  const { url } = await serveBackend(makeWorld().backend);
  const options = { kind, command: ["sh", "-c", 'curl -sS --noproxy "*" --fail-with-body --data-binary @- "$0"', url] };
  const report = await testDriver({ driver: driverFor(options), options, host: "spare", strict: true });
  expect(report.kind).toBe(kind);
});

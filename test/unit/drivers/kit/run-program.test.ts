import { writeFileSync } from "node:fs";
import { createServer, type AddressInfo, type Socket } from "node:net";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { runProgram, type RunOptions } from "../../../../src/drivers/kit/run-program.js";
import { eventually } from "../../../support/eventually.js";
import { scratchDirectory } from "../../../support/scratch.js";

const { signal } = new AbortController();
const node = (script: string, options: Partial<RunOptions> = {}, ...args: string[]) =>
  runProgram(process.execPath, ["-e", script, ...args], { signal, ...options });
const spawning = (script: string) =>
  `require("child_process").spawn(process.execPath, ["-e", ${JSON.stringify(script)}], { stdio: "inherit" })`;

/** A script that lives as long as its connection, so that a test can see it die, or end it. */
async function lifeline() {
  const server = createServer().unref();
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  return {
    script: `require("net").connect(${(server.address() as AddressInfo).port}, "127.0.0.1").resume()`,
    connected: new Promise<Socket>((resolve) =>
      server.once("connection", (socket) => (server.close(), resolve(socket))),
    ),
  };
}

test("arguments reach the program untouched by a shell, and any exit code resolves", async () => {
  const script = "console.log(process.argv[1], process.env.A, fs.readFileSync(0, 'utf8')); process.exitCode = 3";
  const result = await node(script, { input: "in", env: { A: "a" } }, "$(id); *");
  expect(result).toEqual({ exitCode: 3, stdout: "$(id); * a in\n", stderr: "" });
});

test("a program may ignore a large input", async () => {
  expect((await node("", { input: "x".repeat(4 * 2 ** 20) })).exitCode).toBe(0);
});

test("a grandchild that holds the pipes neither delays the result nor is killed", async () => {
  const { script, connected } = await lifeline();
  const { stdout } = await node(`${spawning(script)}.unref(); console.log("x".repeat(300000))`);
  expect(stdout).toHaveLength(300_001);
  (await connected).destroy();
});

test("an abort kills the whole process group, and rejects with its reason", async () => {
  const { script, connected } = await lifeline();
  const controller = new AbortController();
  const result = node(spawning(`process.on("SIGTERM", () => {}); ${script}`), { signal: controller.signal });
  const socket = (await connected).on("error", () => {}).resume();
  controller.abort(new Error("too late"));
  await expect(result).rejects.toThrow("too late");
  await eventually(() => expect(socket.destroyed).toBe(true));
});

test("a flood of output fails the call", async () => {
  const flood = "setInterval(() => console.log('x'.repeat(9999)))";
  await expect(node(flood, { maxOutputBytes: 50_000 })).rejects.toThrow("printed more than 50000 bytes");
});

test("standard error comes line by line, and the line that crosses the cap is dropped whole", async () => {
  const lines: string[] = [];
  await node("console.error('one\\ntwo\\n' + 'x'.repeat(1e6))", { onStderrLine: (line) => lines.push(line) });
  expect(lines).toEqual(["one", "two", "(further output was dropped)"]);
});

test("a program that cannot start, or dies of a signal, says so", async () => {
  const file = join(scratchDirectory(), "plain");
  writeFileSync(file, "");
  await expect(runProgram("no-such-program", [], { signal })).rejects.toThrow("not installed, or not on PATH");
  await expect(runProgram(file, [], { signal })).rejects.toThrow("not executable");
  await expect(node("", { cwd: `${file}-not` })).rejects.toThrow(/the directory .* does not exist/);
  await expect(node("process.kill(process.pid, 'SIGKILL')")).rejects.toThrow("killed by SIGKILL");
});

import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll } from "@jest/globals";
import type { Status } from "../../src/status/types.js";
import { packagePath } from "../../src/support/package-path.js";
import { eventually } from "./eventually.js";
import { providerClient, type ClientTls } from "./provider-client.js";
import { scratchDirectory } from "./scratch.js";

const leftovers = new Set<() => unknown>();

afterAll(() => Promise.all([...leftovers].map((end) => end())));

/** Runs the built command line. It is killed after the test file if it is still there. */
export function spawnKubellows(args: string[], env: NodeJS.ProcessEnv = {}) {
  const child = spawn(process.execPath, [packagePath("dist/cli/main.js"), ...args], {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const output = { stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
  const exited = new Promise<number | null>((resolve) => child.once("close", resolve));
  /** Resolves to the exit code. */
  const stop = (signal: NodeJS.Signals = "SIGTERM") => (child.kill(signal), exited);
  leftovers.add(() => stop("SIGKILL"));
  const logLines = (): Record<string, unknown>[] =>
    output.stderr
      .split("\n")
      .slice(0, -1)
      .filter((line) => line.startsWith("{"))
      .map((line) => JSON.parse(line));
  return { child, output, exited, stop, logLines };
}

/** Runs a command to its end. */
export async function runKubellows(args: string[], env?: NodeJS.ProcessEnv) {
  const { exited, output } = spawnKubellows(args, env);
  return { exitCode: await exited, ...output };
}

/** Writes a configuration that listens on free ports unless it says otherwise, and returns its path. */
export function writeConfig(settings: Record<string, unknown>, directory = scratchDirectory()) {
  const listening = (section: unknown) => ({ address: "127.0.0.1:0", ...(section as object) });
  const file = join(directory, "kubellows.json");
  const config = {
    clusterName: "test",
    ...settings,
    server: listening(settings.server),
    http: listening(settings.http),
  };
  writeFileSync(file, JSON.stringify(config, undefined, 2));
  return file;
}

/** Runs `serve` on a configuration, or on the path of one, and resolves once it serves. */
export async function startKubellows(
  config: string | Record<string, unknown>,
  { args = [], env, tls }: { args?: string[]; env?: NodeJS.ProcessEnv; tls?: ClientTls } = {},
) {
  const configFile = typeof config === "string" ? config : writeConfig(config);
  const running = spawnKubellows(["serve", "--config", configFile, ...args], env);
  const serving = await eventually(
    () => {
      const line = running.logLines().find(({ msg }) => msg === "serving");
      if (!line && running.child.exitCode === null) throw new Error(`not serving yet:\n${running.output.stderr}`);
      return line;
    },
    { timeoutMs: 60_000 },
  );
  if (!serving) throw new Error(`serve exited with ${await running.exited}:\n${running.output.stderr}`);
  const address = String(serving.address);
  const httpUrl = `http://${serving.httpAddress}`;
  const client = providerClient(address, tls);
  void running.exited.then(() => client.close());
  const status = async () => (await (await fetch(`${httpUrl}/api/status`)).json()) as Status;
  return { ...running, configFile, address, httpUrl, client, status };
}

export type Kubellows = Awaited<ReturnType<typeof startKubellows>>;

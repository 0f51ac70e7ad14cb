import { spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { afterEach } from "@jest/globals";

const running: ChildProcess[] = [];

afterEach(() => {
  for (const child of running.splice(0)) child.kill("SIGKILL");
});

/** The URL of a compiled module, quoted for an import statement. */
export function built(path: string) {
  return JSON.stringify(new URL(`../../dist/${path}`, import.meta.url).href);
}

/** Runs a module in a Node process of its own, which stays until the test ends. `lines` is what it has printed. */
export function startScript(source: string) {
  const child = spawn(process.execPath, ["--input-type=module", "-e", `process.stdin.resume(); ${source}`], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  running.push(child);
  const lines: string[] = [];
  createInterface(child.stdout).on("line", (line) => lines.push(line));
  const closed = once(child, "close");
  return {
    child,
    lines,
    async kill() {
      child.kill("SIGKILL");
      await closed;
    },
  };
}

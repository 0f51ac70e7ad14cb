import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

/** Runs a server from test/beds. Each greets with one line of JSON, and ends when its standard input closes. */
export async function startBed(program: string, args: string[], env: NodeJS.ProcessEnv = {}) {
  const child = spawn(program, args, { env: { ...process.env, ...env } });
  let errors = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => (errors += text));
  const closed = once(child, "close");
  const line = await Promise.race([once(createInterface(child.stdout), "line"), closed.then(() => undefined)]);
  if (!line) throw new Error(`${program} has exited:\n${errors}`);
  return { greeting: JSON.parse(line[0]), stop: () => (child.stdin.end(), closed) };
}

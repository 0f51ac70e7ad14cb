import { randomInt } from "node:crypto";
import { once } from "node:events";
import { accessSync, constants } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";

/** The path of a program on PATH, or undefined. */
export function findProgram(name: string) {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .map((directory) => join(directory, name))
    .find((path) => {
      try {
        accessSync(path, constants.X_OK);
        return true;
      } catch {
        return false;
      }
    });
}

/** Whether the tests that need these programs can run. In CI a missing one is an error, so that no test drops out. */
export function havePrograms(...names: string[]) {
  const missing = names.filter((name) => !findProgram(name));
  if (missing.length > 0 && process.env.KUBELLOWS_REQUIRE_PROGRAMS) throw new Error(`not on PATH: ${missing.join()}`);
  return missing.length === 0;
}

// Below the ports that the kernel hands out, where any other test's socket could take one before it is used.
const FIRST_PORT = 12_000;
const PORTS_PER_WORKER = 1000;
const WORKERS = 18;
const firstPort = FIRST_PORT + (Number(process.env.JEST_WORKER_ID ?? 0) % WORKERS) * PORTS_PER_WORKER;
// Two runs on one machine then seldom meet.
let turn = randomInt(PORTS_PER_WORKER);

/** A loopback TCP port that is free, from a range that is this worker's own. */
export async function freePort() {
  for (let tries = 0; tries < PORTS_PER_WORKER; tries++) {
    const port = firstPort + (turn++ % PORTS_PER_WORKER);
    const server = createServer().listen(port, "127.0.0.1");
    const isFree = await once(server, "listening").then(
      () => true,
      () => false,
    );
    await new Promise((resolve) => server.close(resolve));
    if (isFree) return port;
  }
  throw new Error(`no port is free from ${firstPort} on`);
}

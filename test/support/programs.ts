import { accessSync, constants } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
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

/** A loopback TCP port that was free a moment ago. */
export async function freePort() {
  const server = createServer();
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

import { messageOf } from "../support/text.js";
import type { Service } from "./service.js";

/** Starts the service, and stops it in good order on SIGTERM or SIGINT. Resolves to the exit code. */
export async function runUntilSignalled(start: () => Promise<Service>): Promise<number> {
  // In place before the start, so that a signal during it is not fatal.
  const signalled = new Promise<string>((resolve) => {
    for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => resolve(signal));
  });
  const service = await start();
  const { log } = service;
  const exitCode = await Promise.race([
    signalled.then((signal) => {
      log.info({ signal }, "stopping");
      return 0;
    }),
    service.failure.then((error) => {
      log.error({ error: messageOf(error) }, "cannot serve");
      return 1;
    }),
  ]);
  await service.stop();
  return exitCode;
}

import { AsyncLocalStorage } from "node:async_hooks";
import { resolve } from "node:path";
import { z } from "zod";

// A schema takes no argument but the value, so the directory travels beside the call.
const currentDirectory = new AsyncLocalStorage<string>();
let runsUnderWay = 0;

/** The configuration file's directory while a schema runs, and the working directory at any other time. */
export function configDirectory(): string {
  return currentDirectory.getStore() ?? process.cwd();
}

/** Runs schemas, asynchronous ones too, with `directory` as their `configDirectory()`. */
export function withConfigDirectory<T>(directory: string, run: () => T): T {
  let result: T | undefined;
  runsUnderWay++;
  try {
    return (result = currentDirectory.run(directory, run));
  } finally {
    if (result instanceof Promise) void result.then(endRun, endRun);
    else endRun();
  }
}

// Before Node 24, a storage that is left enabled hooks every promise and tick, which slows each RPC.
function endRun(): void {
  if (--runsUnderWay === 0) currentDirectory.disable();
}

/** A schema for a path option. It gives an absolute path, resolved against the configuration file's directory. */
export function configPath(): z.ZodType<string, string> {
  return z
    .string()
    .min(1, "must not be empty")
    .refine((path) => !path.startsWith("~"), "~ is not expanded: write the full path, or one relative to this file")
    .transform((path) => resolve(configDirectory(), path));
}

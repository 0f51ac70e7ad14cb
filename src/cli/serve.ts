import { resolve } from "node:path";
import { setFlagsFromString } from "node:v8";
import { ConfigError } from "../config/config-error.js";
import { loadConfig, type LoadOptions } from "../config/load-config.js";
import type { Config } from "../config/types.js";
import { systemClock } from "../support/clock.js";
import { checkCredentialFiles } from "./check-credential-files.js";
import { dryRun } from "./dry-run.js";
import { runUntilSignalled } from "../server/run-until-signalled.js";
import { startService, type Service } from "../server/service.js";
import { watchFiles, type LastRead } from "../server/watch-files.js";

export interface ServeFlags {
  readonly config: string;
  readonly dryRun?: boolean;
  readonly advertiseHost?: string;
}

export async function serve(flags: ServeFlags): Promise<number> {
  if (flags.dryRun) return dryRun(await loadConfig(flags.config));
  limitHeapGrowth();
  const ended = new AbortController();
  let lastRead: LastRead = { files: [], startedAt: 0 };
  const read = async (options?: LoadOptions): Promise<Config> => {
    const startedAt = systemClock.wallTime();
    try {
      const config = await loadConfig(flags.config, options);
      lastRead = { files: config.files, startedAt };
      return config;
    } catch (error) {
      // A secret may arrive after the configuration that names it.
      lastRead = { files: [resolve(flags.config), ...(error instanceof ConfigError ? error.files : [])], startedAt };
      throw error;
    }
  };
  const start = (): Promise<Service> => {
    const starting = read().then(async (config) => {
      await checkCredentialFiles(config);
      return startService(config, { advertiseHost: flags.advertiseHost, survivesStrayErrors: true });
    });
    const reread = (): Promise<Config> => read({ isReload: true });
    // It waits for the start, so that neither an early signal nor an early edit is lost.
    const reload = async (): Promise<void> => (await starting.catch(() => undefined))?.reload(reread);
    process.on("SIGHUP", () => void reload());
    void watchFiles(() => lastRead, reload, systemClock, ended.signal);
    return starting;
  };
  try {
    return await runUntilSignalled(start);
  } finally {
    ended.abort();
  }
}

/**
 * On a machine with plenty of memory, V8 lets the heap grow to four times what is alive before it collects. A list of
 * pods leaves garbage enough to get there, and a container's limit would have to allow for it. V8 adds the size of
 * the young generation to this room, so a full collection still comes only about once in a loop of the autoscaler.
 */
function limitHeapGrowth(): void {
  setFlagsFromString("--heap-growing-percent=10");
}

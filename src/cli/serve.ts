import { loadConfig } from "../config/load-config.js";
import { systemClock } from "../support/clock.js";
import { dryRun } from "./dry-run.js";
import { limitHeapGrowth } from "./service/limit-heap-growth.js";
import { runUntilSignalled } from "./service/run-until-signalled.js";
import { startService, type Service } from "./service/service.js";
import { watchFiles } from "./service/watch-files.js";

export interface ServeFlags {
  readonly config: string;
  readonly dryRun?: boolean;
  readonly advertiseHost?: string;
}

export async function serve(flags: ServeFlags): Promise<number> {
  if (flags.dryRun) return dryRun(await loadConfig(flags.config));
  limitHeapGrowth();
  const ended = new AbortController();
  const start = async (): Promise<Service> => {
    const config = await loadConfig(flags.config);
    const starting = startService(config, { advertiseHost: flags.advertiseHost, survivesStrayErrors: true });
    let files = config.files;
    // It waits for the start, so that neither an early signal nor an early edit is lost.
    const reload = async (): Promise<void> => {
      const service = await starting.catch(() => undefined);
      await service?.reload(() => loadConfig(flags.config));
      files = service?.config().files ?? files;
    };
    process.on("SIGHUP", () => void reload());
    void watchFiles(() => files, reload, systemClock, ended.signal);
    return starting;
  };
  try {
    return await runUntilSignalled(start);
  } finally {
    ended.abort();
  }
}

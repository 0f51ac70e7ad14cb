import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { providerClient } from "../support/provider-client.js";
import { start, stop } from "./processes.js";

const MAIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const SCRAPE_INTERVAL_MS = 5000;
const LOG_WAIT_MS = 300_000;

/** Runs the built `serve` with its metrics scraped, and resolves once it serves. */
export async function startKubellows({ directory, config, clientTls, nodeOptions = [] }) {
  const file = join(directory, "kubellows.json");
  const listening = (section) => ({ address: "127.0.0.1:0", ...section });
  const write = (settings) =>
    writeFileSync(file, JSON.stringify({ ...settings, server: listening(settings.server), http: listening() }));
  write(config);
  const child = start(process.execPath, [...nodeOptions, MAIN, "serve", "--config", file], ["ignore", "pipe", "pipe"]);
  child.stdout.resume();

  const log = createInterface({ input: child.stderr });
  const firstLines = new Map();
  log.on("line", (text) => {
    const line = text.startsWith("{") ? JSON.parse(text) : { level: "error" };
    if (line.level === "error") console.error(`kubellows: ${text}`);
    const key = [line.msg, line.path].filter(Boolean).join(" ");
    if (!firstLines.has(key)) firstLines.set(key, line);
  });
  const exit = child.exited.then((code) => Promise.reject(new Error(`kubellows exited with ${code}`)));
  exit.catch(() => {});
  /** The first line with this message, followed by its path if it has one. */
  async function logged(key) {
    const signal = AbortSignal.timeout(LOG_WAIT_MS);
    while (!firstLines.has(key)) await Promise.race([once(log, "line", { signal }), exit]);
    return firstLines.get(key);
  }

  const { address, httpAddress } = await logged("serving");
  const metrics = async () => (await fetch(`http://${httpAddress}/metrics`)).text();
  const scraper = setInterval(() => metrics().catch(() => {}), SCRAPE_INTERVAL_MS);
  const client = providerClient(address, clientTls);
  void child.exited.then(() => (clearInterval(scraper), client.close()));
  return {
    child,
    address,
    clientTls,
    client,
    metrics,
    hasLogged: (key) => firstLines.has(key),
    podsSynced: () => logged("the watch is up to date /api/v1/pods"),
    /** Changes these keys of every group. */
    reload(changes) {
      write({ ...config, groups: config.groups.map((group) => ({ ...group, ...changes })) });
      child.kill("SIGHUP");
    },
    stop: () => stop(child),
  };
}

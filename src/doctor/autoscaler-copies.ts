import { readdir, readFile } from "node:fs/promises";
import { join, posix } from "node:path";
import { sourcesOf, type Autoscaler } from "./autoscaler.js";

/**
 * One of the autoscaler's files, from the copies that the chart mounts as `SOURCE/KEY`, named after their ConfigMap or
 * Secret. The right to read the Secret itself would also give away the key that can destroy machines.
 */
export async function readCopy(directory: string, file: string, autoscaler: Autoscaler | undefined): Promise<string> {
  // An autoscaler that mounts other sources has other files.
  const places = autoscaler
    ? sourcesOf(file, autoscaler).map(({ name, key }) => join(name, key))
    : (await readdir(directory)).map((name) => join(name, posix.basename(file)));
  return Promise.any(places.map((place) => readFile(join(directory, place), "utf8"))).catch((cause: unknown) => {
    throw new Error(`this pod has no copy of the autoscaler's ${file}`, { cause });
  });
}

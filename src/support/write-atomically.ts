import { randomBytes } from "node:crypto";
import { mkdir, open, readdir, rename, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";

const LEFTOVER = /\.[0-9a-f]{12}\.tmp$/;

/** Replaces the file, whole or not at all, and resolves once that would survive a power cut. Its mode is 0600. */
export async function writeAtomically(path: string, content: string): Promise<void> {
  const temporary = `${path}.${randomBytes(6).toString("hex")}.tmp`;
  const file = await open(temporary, "wx", 0o600);
  try {
    try {
      await file.writeFile(content);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
  await syncDirectory(dirname(path));
}

/** Removes what `writeAtomically` left in a crash. Nobody may be writing in the directory. */
export async function removeLeftovers(directory: string): Promise<void> {
  const leftovers = (await readdir(directory)).filter((name) => LEFTOVER.test(name));
  await Promise.all(leftovers.map((name) => rm(join(directory, name), { force: true })));
}

/** Creates the directory and its parents with mode 0700, so that they survive a power cut too. */
export async function makeDurableDirectory(directory: string): Promise<void> {
  const path = resolve(directory);
  const topmostNew = await mkdir(path, { recursive: true, mode: 0o700 });
  if (topmostNew === undefined) return;
  for (let made = path; made.startsWith(topmostNew); made = dirname(made)) await syncDirectory(dirname(made));
}

async function syncDirectory(path: string): Promise<void> {
  const directory = await open(path, "r");
  try {
    await directory.sync();
  } finally {
    await directory.close();
  }
}

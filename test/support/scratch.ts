import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "@jest/globals";

const made: string[] = [];

afterAll(() => {
  for (const directory of made) rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
});

/** A new, empty directory that is removed after the test file. */
export function scratchDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "kubellows-"));
  made.push(directory);
  return directory;
}

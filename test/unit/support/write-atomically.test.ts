import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { writeAtomically } from "../../../src/support/write-atomically.js";
import { scratchDirectory } from "../../support/scratch.js";

test("a file is replaced by one that only its owner can read", async () => {
  const path = join(scratchDirectory(), "file");
  writeFileSync(path, "old and longer", { mode: 0o644 });
  await writeAtomically(path, "new");
  expect(readFileSync(path, "utf8")).toBe("new");
  expect(statSync(path).mode & 0o777).toBe(0o600);
});

test("a write that fails leaves nothing behind", async () => {
  const directory = scratchDirectory();
  mkdirSync(join(directory, "taken"));
  await expect(writeAtomically(join(directory, "taken"), "new")).rejects.toThrow("EISDIR");
  expect(readdirSync(directory)).toEqual(["taken"]);
});

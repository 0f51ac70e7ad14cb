import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { testDriver } from "kubellows/testing";
import driver from "./driver.js";

test("the driver keeps every promise of the contract", async (t) => {
  const folder = await mkdtemp(join(tmpdir(), "cloud-"));
  t.after(() => rm(folder, { recursive: true }));

  // It rejects, saying which promise broke and how to mend it, unless the driver passes.
  await testDriver({ driver, options: { folder }, machine: { size: "small" }, strict: true, signal: t.signal });
});

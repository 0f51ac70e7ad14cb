import { mkdtempSync } from "node:fs";
import { join } from "node:path";

/** A new, empty directory that is removed when the whole run has ended. */
export function scratchDirectory() {
  return mkdtempSync(join(process.env.KUBELLOWS_TEST_SCRATCH!, "t-"));
}

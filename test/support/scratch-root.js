import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

// Jest's global setup. A test file's hooks run in the order of its imports, so one of them could not know that the
// processes which write to a directory have been stopped.
export default function makeScratchRoot() {
  const root = mkdtempSync(join(tmpdir(), "kubellows-"));
  // Some tests run a program as another user.
  chmodSync(root, 0o711);
  process.env.KUBELLOWS_TEST_SCRATCH = root;
  process.once("exit", () => rmSync(root, { recursive: true, force: true, maxRetries: 3 }));
}

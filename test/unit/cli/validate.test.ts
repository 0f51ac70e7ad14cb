import { spawnSync } from "node:child_process";
import { describe, expect, it } from "@jest/globals";
import { packagePath } from "../../../src/support/package-path.js";
import { MINIMAL, writeConfig } from "../config/fixtures.js";

function validate(file: string) {
  return spawnSync(process.execPath, [packagePath("dist/cli/main.js"), "validate", "--config", file], {
    encoding: "utf8",
  });
}

describe("kubellows validate", () => {
  it("exits 0 for a valid file, with its warnings on standard error", () => {
    const file = writeConfig(`${MINIMAL}    provisionTimeout: 20m\n`);
    expect(validate(file)).toMatchObject({
      status: 0,
      stdout: `${file} is valid: 1 group, 1 driver, 1 warning\n`,
      stderr: expect.stringContaining(`warning: ${file}:11:5: groups[0].provisionTimeout: `),
    });
  });

  it("exits 2 with every problem", () => {
    const { status, stdout, stderr } = validate(
      writeConfig(MINIMAL.replace("maxSize", "maxsize").replace("16Gi", "16GB")),
    );
    expect({ status, stdout }).toEqual({ status: 2, stdout: "" });
    expect(stderr).toMatch(/k.yaml:8:5: .*did you mean maxSize\?\n.*k.yaml:10:27: .*write 16Gi/);
  });

  it("says what to do with TypeScript that Node cannot run", () => {
    const files = { "node_modules/driver.ts": `export default { kind: "machines" as const, open() {} };` };
    const { status, stderr } = validate(writeConfig(MINIMAL.replace("driver.mjs", "node_modules/driver.ts"), files));
    expect(status).toBe(2);
    expect(stderr).toContain("Compile it with tsc and name the .js file");
  });
});

import { realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { withConfigDirectory } from "../../../../../src/drivers/kit/config-path.js";
import { driverFor } from "../../../../../src/drivers/built-in/exec/index.js";
import { recordingLog } from "../../../../support/log.js";
import { scratchDirectory } from "../../../../support/scratch.js";
import { callContext, openWith } from "../../../../support/wire-server.js";

test("the program runs in the configuration's directory, with the operation last and the request as input", async () => {
  const directory = scratchDirectory();
  const seen =
    "{ args: process.argv.slice(2), cwd: process.cwd(), input: JSON.parse(require('fs').readFileSync(0)), " +
    "env: [process.env.TOKEN, process.env.KUBELLOWS_DRIVER_DIRECTORY] }";
  const script = `#!${process.execPath}\nconsole.log(JSON.stringify({ id: JSON.stringify(${seen}) }))`;
  writeFileSync(join(directory, "driver.cjs"), script, { mode: 0o755 });
  const options = { command: ["./driver.cjs", "--zone a"], env: { TOKEN: "t" } };
  const backend = await withConfigDirectory(directory, () => openWith(driverFor, options));

  const { owner, group } = callContext();
  const created = await backend.create({ name: "a", userData: "boot" }, callContext());
  expect(JSON.parse(created?.id ?? "")).toEqual({
    args: ["--zone a", "create"],
    cwd: realpathSync(directory),
    env: ["t", "/drivers/own"],
    input: {
      apiVersion: "kubellows.dev/v1",
      kind: "machines",
      operation: "create",
      owner,
      group,
      name: "a",
      userData: "boot",
    },
  });
});

test("standard error goes to the log, and its last line explains a failure of unknown outcome", async () => {
  const { log, lines } = recordingLog();
  const command = [process.execPath, "-e", "console.error('trying\\nno route'); process.exitCode = 4"];
  const backend = await openWith(driverFor, { command }, log);
  const error = await backend.create({ name: "a" }, callContext()).catch((thrown: unknown) => thrown);
  expect((error as Error).message).toMatch(/exited with 4 \(no route\)$/);
  expect(error).not.toHaveProperty("driverCode");
  expect(lines).toMatchObject([{ msg: "trying", operation: "create", group: "workers" }, { msg: "no route" }]);
});

test.each([
  [{ command: "./driver.sh --flag" }, "must be a list"],
  [{ command: [] }, "must start with a program"],
  [{ command: ["a"], kind: "vms" }, "scaling-group"],
  [{ command: ["a"], env: { A: "x\0" } }, "NUL"],
])("the options %j are refused", async (options, message) => {
  await expect(openWith(driverFor, options)).rejects.toThrow(message);
});

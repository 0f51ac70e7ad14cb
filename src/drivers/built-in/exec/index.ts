import { z } from "zod";
import { configDirectory } from "../../kit/config-path.js";
import type { Driver } from "../../contract.js";
import { runProgram } from "../../kit/run-program.js";
import { restartFitsKind, wireOptions } from "../../kit/wire/messages.js";
import { wireDriver } from "../../kit/wire/wire-driver.js";

// Node would refuse it with a message that quotes the value.
const text = z.string().refine((value) => !value.includes("\0"), "must not contain a NUL character");

const optionsSchema = z
  .strictObject({
    ...wireOptions,
    command: z
      .array(text, "must be a list such as [./driver.sh, --flag], because no shell splits it")
      .refine(([program]) => Boolean(program), "must start with a program"),
    env: z.record(z.string().regex(/^[^=\0]+$/), text).default({}),
  })
  .check(restartFitsKind)
  .transform((options) => ({ ...options, cwd: configDirectory() }));

/** Runs a program for each call, with the operation as its last argument and the request on its standard input. */
export function driverFor(options: unknown): Driver {
  return wireDriver(options, optionsSchema, ({ command, env, cwd }, { log, directory }) => async (request, signal) => {
    const [program = "", ...args] = command;
    const { operation, group } = request;
    const { exitCode, stdout, stderr } = await runProgram(program, [...args, operation], {
      input: `${JSON.stringify(request)}\n`,
      env: { KUBELLOWS_DRIVER_DIRECTORY: directory, ...env },
      cwd,
      signal,
      onStderrLine: (line) => log.info({ operation, group: group.id, stream: "stderr" }, line),
    });
    if (exitCode === 0) return { text: stdout };
    const lastLine = stderr.trim().split("\n").at(-1);
    const summary = `${program} exited with ${exitCode}${lastLine ? ` (${lastLine})` : ""}`;
    return { text: stdout, failure: { summary } };
  });
}

import { z } from "zod";
import { messageOf, plainText } from "../../../support/text.js";
import { configDirectory } from "../../kit/config-path.js";
import { DriverError } from "../../driver-error.js";
import { runProgram } from "../../kit/run-program.js";

const PLACEHOLDER = /\{\{\s*host\.(\w*)\s*\}\}/g;
const FIELDS = ["name", "address", "mac", "username"] as const;

export interface HostCommand {
  readonly program: string;
  readonly args: readonly string[];
  readonly cwd: string;
}

export type HostValues = Readonly<Partial<Record<(typeof FIELDS)[number] | "password", string>>>;

function faultIn(word: string, index: number): string | undefined {
  const names = [...word.matchAll(PLACEHOLDER)].map(([, name]) => name);
  if (word.includes("\0")) return "must not hold a NUL character";
  if (index === 0 && (word === "" || names.length > 0)) return "must name a program, with no placeholder";
  if (names.includes("password")) return "would show the password in the process list; read $KUBELLOWS_HOST_PASSWORD";
  const unknown = names.find((name) => !FIELDS.some((field) => field === name));
  return unknown === undefined ? undefined : `has no value for host.${unknown}; use host.${FIELDS.join(", host.")}`;
}

export const commandSchema = z
  .array(
    z.union([z.string(), z.int().transform(String)], "must be text; quote it if it starts with {{"),
    "must be a list of a program and its arguments, such as [ssh, '{{ host.address }}', poweroff]",
  )
  .min(1)
  .transform((words, context): HostCommand => {
    for (const [index, word] of words.entries()) {
      const message = faultIn(word, index);
      if (message) context.addIssue({ code: "custom", path: [index], message });
    }
    const [program = "", ...args] = words;
    return { program, args, cwd: configDirectory() };
  });

/** Resolves to the exit code, and to a sentence about it for when that is a failure. */
export async function runHostCommand(
  { program, args, cwd }: HostCommand,
  values: HostValues,
  signal: AbortSignal,
): Promise<{ exitCode: number; summary: string }> {
  const fill = (_placeholder: string, field: keyof HostValues): string => {
    const value = values[field];
    if (value === undefined) throw new DriverError("rejected", `${program} needs host.${field}, which is not set`);
    return value;
  };
  const filled = args.map((argument) => argument.replace(PLACEHOLDER, fill));
  const env = Object.fromEntries(
    [...FIELDS, "password" as const].map((field) => [`KUBELLOWS_HOST_${field.toUpperCase()}`, values[field]]),
  );
  const { exitCode, stderr } = await runProgram(program, filled, { cwd, env, signal }).catch((cause: unknown) => {
    throw messageOf(cause).startsWith("cannot run") ? new DriverError("rejected", messageOf(cause), { cause }) : cause;
  });
  // Before it is shortened: half a password would slip past the redactor.
  const said = values.password === undefined ? stderr : stderr.replaceAll(values.password, "[redacted]");
  const lastLine = plainText(said.trimEnd().split("\n").at(-1) ?? "", 200);
  return { exitCode, summary: `${program} exited with ${exitCode}${lastLine && `: ${lastLine}`}` };
}

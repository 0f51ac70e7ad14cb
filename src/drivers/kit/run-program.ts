import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import type { Readable } from "node:stream";
import { messageOf } from "../../support/text.js";

export interface RunOptions {
  readonly input?: string;
  /** Added to this process's environment. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly cwd?: string;
  readonly signal: AbortSignal;
  /** More standard output than this kills the program and fails the call. Default: 16 MiB. */
  readonly maxOutputBytes?: number;
  readonly onStderrLine?: (line: string) => void;
}

export interface RunResult {
  readonly exitCode: number;
  readonly stdout: string;
  /** The whole lines within the first 64 Ki characters. The rest is dropped. */
  readonly stderr: string;
}

const MAX_OUTPUT_BYTES = 16 * 2 ** 20;
const MAX_STDERR_LENGTH = 64 * 2 ** 10;
// A background process that the program leaves running may hold the pipes open for ever.
const DRAIN_MS = 250;

/**
 * Runs a program without a shell. Any exit code resolves. It rejects if the program cannot start, dies of a signal or
 * prints too much, and with the signal's reason once an abort has killed the program's whole process group.
 */
export function runProgram(program: string, args: readonly string[], options: RunOptions): Promise<RunResult> {
  const { input, env, cwd, signal, maxOutputBytes = MAX_OUTPUT_BYTES, onStderrLine } = options;
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const child = spawn(program, args, { cwd, env: { ...process.env, ...env }, detached: true });
    child.on("error", (error) => reject(startFailure(program, cwd, error)));
    const { pid } = child;
    if (pid === undefined) return;

    let failure: Error | undefined;
    const kill = (reason: Error): void => {
      failure ??= reason;
      child.stdout.destroy();
      child.stderr.destroy();
      try {
        process.kill(-pid, "SIGKILL");
      } catch {
        // The group is gone already.
      }
    };
    const abort = (): void => kill(signal.reason as Error);
    signal.addEventListener("abort", abort, { once: true });

    const chunks: Buffer[] = [];
    let size = 0;
    child.stdout.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > maxOutputBytes) kill(new Error(`${program} printed more than ${maxOutputBytes} bytes`));
      else chunks.push(chunk);
    });
    const finishStderr = collectLines(child.stderr, onStderrLine);
    // A program need not read its input.
    child.stdin.on("error", () => {});
    child.stdin.end(input);

    let drain: NodeJS.Timeout | undefined;
    child.on("exit", () => {
      const hangUp = (): void => [child.stdout, child.stderr].forEach((pipe) => pipe.destroy());
      // After a stall, timers run before reads. The immediate lets what is already in the pipes through first.
      drain = setTimeout(() => setImmediate(hangUp), DRAIN_MS);
    });
    child.on("close", (exitCode, killedBy) => {
      clearTimeout(drain);
      signal.removeEventListener("abort", abort);
      const stderr = finishStderr();
      if (failure) reject(failure);
      else if (exitCode === null) reject(new Error(`${program} was killed by ${killedBy}`));
      else resolve({ exitCode, stdout: Buffer.concat(chunks).toString(), stderr });
    });
  });
}

/** A line that crosses the cap is dropped whole, because half a secret would slip past the redactor. */
function collectLines(stream: Readable, onLine: ((line: string) => void) | undefined): () => string {
  let kept = "";
  let partial = "";
  let full = false;
  const keep = (line: string): void => {
    kept += line;
    if (line.trim() !== "") onLine?.(line.trimEnd());
  };
  stream.setEncoding("utf8").on("data", (text: string) => {
    if (full) return;
    for (const piece of text.split(/(?<=\n)/)) {
      partial += piece;
      full = kept.length + partial.length > MAX_STDERR_LENGTH;
      if (full) return keep("(further output was dropped)\n");
      if (!partial.endsWith("\n")) return;
      keep(partial);
      partial = "";
    }
  });
  return () => {
    if (!full) keep(partial);
    return kept;
  };
}

function startFailure(program: string, cwd: string | undefined, error: NodeJS.ErrnoException): Error {
  let reason = messageOf(error);
  if (error.code === "EACCES") reason = "it is not executable";
  if (error.code === "ENOENT") {
    if (cwd !== undefined && !existsSync(cwd)) reason = `the directory ${cwd} does not exist`;
    else if (program.includes("/")) reason = "it, or the interpreter on its first line, does not exist";
    else reason = "it is not installed, or not on PATH";
  }
  return new Error(`cannot run ${program}: ${reason}`, { cause: error });
}

import { randomUUID } from "node:crypto";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { plainText } from "../../../support/text.js";
import { DriverError } from "../../driver-error.js";
import { runProgram, type RunResult } from "../../kit/run-program.js";

// A batch is one argument, and Linux caps an argument at 128 KiB.
const BATCH_BYTES = 100_000;
const CONNECTION_LOST =
  /failed to connect to the hypervisor|Disconnected from|End of file while|Cannot (recv|write) data|socket is closed|keepalive/i;
// Another job has the domain, the pool or the volume, or QEMU is slow to die.
const BUSY =
  /cannot acquire state change lock|has asynchronous jobs running|is still (in use|being allocated)|Failed to terminate process/;

/** libvirt answered, and refused. */
export class VirshRefusal extends Error {
  override readonly name = "VirshRefusal";
}

export type Command = readonly [name: string, ...args: string[]];

/** One host's virsh, for the length of one call. Pass values as `--option=value`, so that none reads as an option. */
export class Virsh {
  constructor(
    readonly uri: string,
    private readonly directory: string,
    private readonly signal: AbortSignal,
  ) {}

  /** A refusal that matches `harmless` gives no output instead of an error. */
  async run(command: Command, harmless?: RegExp): Promise<string> {
    // A lone argument would be parsed as a batch. That is only ever a command's bare name.
    const { exitCode, stdout, stderr } = await this.#spawn(command);
    if (exitCode === 0) return stdout;
    if (harmless?.test(stderr)) return "";
    const message = `virsh ${command[0]} on ${this.uri}: ${reasonOf(stderr)}`;
    throw BUSY.test(stderr) ? new DriverError("unavailable", message) : new VirshRefusal(message);
  }

  /** The output of each command, from as few processes as will do. That of a failed one is empty. */
  async batch(commands: readonly Command[]): Promise<string[]> {
    // Outputs hold other people's text, which cannot guess this.
    const separator = randomUUID();
    const outputs: string[] = [];
    for (const lines of chunksOf(commands.map((command) => `${command.map(quote).join(" ")}; echo ${separator};`))) {
      const { stdout, stderr } = await this.#spawn([lines.join("")]);
      const parts = stdout.split(separator).slice(0, -1);
      if (parts.length !== lines.length) throw new Error(`virsh on ${this.uri} stopped early: ${reasonOf(stderr)}`);
      outputs.push(...parts.map((part) => part.trim()));
    }
    return outputs;
  }

  /** Runs a command whose `--file` has this content, in a file that only this user can read. */
  async runWithFile(command: Command, content: string | Buffer, harmless?: RegExp): Promise<void> {
    await mkdir(this.directory, { recursive: true });
    const folder = await mkdtemp(join(this.directory, "virsh-"));
    try {
      const file = join(folder, "input");
      await writeFile(file, content, { mode: 0o600 });
      await this.run([...command, `--file=${file}`], harmless);
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  }

  async #spawn(args: readonly string[]): Promise<RunResult> {
    const result = await runProgram("virsh", ["--quiet", `--connect=${this.uri}`, ...args], {
      // Messages are matched in English, and tables escape whatever the locale cannot print.
      env: { LC_ALL: "C.UTF-8", LANGUAGE: "" },
      signal: this.signal,
      maxOutputBytes: 64 * 2 ** 20,
    });
    // A batch's exit code is only that of its last command.
    if (CONNECTION_LOST.test(result.stderr)) {
      throw new DriverError("unavailable", `cannot reach libvirt at ${this.uri}: ${reasonOf(result.stderr)}`);
    }
    return result;
  }
}

export function linesOf(output: string): string[] {
  return output.split("\n").filter((line) => line.trim() !== "");
}

function quote(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

function* chunksOf(lines: readonly string[]): Generator<string[]> {
  let chunk: string[] = [];
  let bytes = 0;
  for (const line of lines) {
    chunk.push(line);
    bytes += Buffer.byteLength(line);
    if (bytes < BATCH_BYTES) continue;
    yield chunk;
    [chunk, bytes] = [[], 0];
  }
  if (chunk.length > 0) yield chunk;
}

function reasonOf(stderr: string): string {
  const lines = linesOf(stderr).map((line) => line.replace(/^error: /, ""));
  return plainText([...new Set(lines)].join(": ")) || "it gave no reason";
}

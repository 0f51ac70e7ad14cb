import { readFileSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { dirname } from "node:path";
import { setImmediate } from "node:timers/promises";
import { z } from "zod";
import { SerialQueue } from "../../../support/serial-queue.js";
import { makeDurableDirectory, writeAtomically } from "../../../support/write-atomically.js";

const SPARE_LINES = 1000;

/**
 * A map in a file, one line a change: `[key, value]`, or `[key]` for a removal. Changes made while a write is under
 * way share the next one. The file is rewritten when most of its lines are obsolete.
 */
export class Journal<Value> {
  readonly #path: string;
  readonly #lineSchema: z.ZodType<[string, Value?]>;
  readonly #writes = new SerialQueue();
  #entries = new Map<string, Value>();
  #unwritten: string[] = [];
  #lineCount = 0;
  /** The file that the entries mirror. Undefined if they must be read afresh. */
  #mirrored: { readonly inode: number; size: number } | undefined;
  /** The file exists and ends with a whole line. */
  #appendable = false;
  #lastWrite: Promise<void> = Promise.resolve();
  #writesPending = 0;

  constructor(path: string, valueSchema: z.ZodType<Value>) {
    this.#path = path;
    this.#lineSchema = z.tuple([z.string(), valueSchema.optional()]);
  }

  get entries(): ReadonlyMap<string, Value> {
    return this.#entries;
  }

  /** Reads the file if someone else has written it, such as the replica that led before. Says whether it did. */
  refresh(): boolean {
    if (this.#writesPending > 0) return false;
    const { ino: inode, size } = statSync(this.#path, { throwIfNoEntry: false }) ?? { ino: 0, size: 0 };
    if (this.#mirrored?.inode === inode && this.#mirrored.size === size) return false;
    const lines = (size === 0 ? "" : readFileSync(this.#path, "utf8")).split("\n");
    // A last line that a crash cut short was never acknowledged.
    const whole = lines.pop() === "";
    const entries = new Map<string, Value>();
    for (const [index, line] of lines.entries()) {
      const [key, value] = this.#parse(line, index + 1);
      if (value === undefined) entries.delete(key);
      else entries.set(key, value);
    }
    this.#entries = entries;
    this.#lineCount = lines.length;
    this.#appendable = whole && size > 0;
    this.#mirrored = { inode, size };
    this.#lastWrite = Promise.resolve();
    return true;
  }

  /** Undefined removes the key. It shows in `entries` at once, and is on disk when `durable` resolves. */
  set(key: string, value: Value | undefined): void {
    if (value === undefined) this.#entries.delete(key);
    else this.#entries.set(key, value);
    if (this.#unwritten.push(lineOf(value === undefined ? [key] : [key, value])) > 1) return;
    this.#writesPending++;
    this.#lastWrite = this.#writes.run(() => this.#write()).finally(() => this.#writesPending--);
    this.#lastWrite.catch(() => undefined);
  }

  durable(): Promise<void> {
    return this.#lastWrite;
  }

  async #write(): Promise<void> {
    // Lets calls that came together share the write.
    await setImmediate();
    const lines = this.#unwritten.splice(0);
    this.#lineCount += lines.length;
    try {
      if (this.#appendable && this.#lineCount <= 2 * this.#entries.size + SPARE_LINES)
        await this.#append(lines.join(""));
      else await this.#rewrite();
    } catch (error) {
      this.#appendable = false;
      this.#mirrored = undefined;
      throw error;
    }
  }

  async #append(text: string): Promise<void> {
    const file = await open(this.#path, "a", 0o600);
    try {
      await file.appendFile(text);
      await file.datasync();
    } finally {
      await file.close();
    }
    if (this.#mirrored) this.#mirrored.size += Buffer.byteLength(text);
  }

  async #rewrite(): Promise<void> {
    const text = [...this.#entries].map(lineOf).join("");
    this.#lineCount = this.#entries.size;
    await makeDurableDirectory(dirname(this.#path));
    await writeAtomically(this.#path, text);
    this.#mirrored = { inode: statSync(this.#path).ino, size: Buffer.byteLength(text) };
    this.#appendable = true;
  }

  #parse(line: string, number: number): [string, Value?] {
    try {
      return this.#lineSchema.parse(JSON.parse(line));
    } catch (error) {
      throw new Error(`${this.#path} is damaged at line ${number}; remove it to start with no machines`, {
        cause: error,
      });
    }
  }
}

function lineOf(change: readonly unknown[]): string {
  return `${JSON.stringify(change)}\n`;
}

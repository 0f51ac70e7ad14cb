import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../support/text.js";
import { makeDurableDirectory, removeLeftovers, writeAtomically } from "../support/write-atomically.js";
import type { GroupRecord } from "./group-record.js";
import { lockDirectory } from "./lock-directory.js";
import { decodeDocument, encodeDocument } from "./state-document.js";
import type { StateStore } from "./store.js";

export interface FileStoreOptions {
  readonly directory: string;
  readonly clusterName: string;
  /** Takes no lock, creates nothing and rejects saves, so it can be used beside a running server. */
  readonly readOnly?: boolean;
}

/** Keeps each group in `<directory>/groups/<id>.json`. Rejects if another process has the directory open. */
export async function openFileStore(options: FileStoreOptions): Promise<StateStore> {
  const { directory, readOnly } = options;
  if (readOnly) return new FileStore(options, undefined);
  let unlock;
  try {
    await makeDurableDirectory(join(directory, "groups"));
    unlock = await lockDirectory(directory);
    await removeLeftovers(join(directory, "groups"));
    return new FileStore(options, unlock);
  } catch (error) {
    await unlock?.();
    throw new Error(`cannot use the state directory ${directory}: ${messageOf(error)}`, { cause: error });
  }
}

class FileStore implements StateStore {
  readonly #options: FileStoreOptions;
  /** Only a file that was understood, or found missing, may be replaced. */
  readonly #loaded = new Set<string>();
  readonly #writes = new Set<Promise<void>>();
  #unlock: (() => Promise<void>) | undefined;

  constructor(options: FileStoreOptions, unlock: (() => Promise<void>) | undefined) {
    this.#options = options;
    this.#unlock = unlock;
  }

  async load(group: string): Promise<GroupRecord | undefined> {
    this.#loaded.delete(group);
    const path = this.#pathOf(group);
    const text = await readFile(path, "utf8").catch((error: NodeJS.ErrnoException) => {
      if (error.code === "ENOENT") return undefined;
      throw new Error(`cannot read the state file ${path}: ${messageOf(error)}`, { cause: error });
    });
    const identity = { owner: this.#options.clusterName, group };
    const record = text === undefined ? undefined : decodeDocument(text, identity, `the state file ${path}`);
    this.#loaded.add(group);
    return record;
  }

  async save(group: string, record: GroupRecord): Promise<void> {
    const path = this.#pathOf(group);
    const failure = `cannot write the state file ${path}`;
    if (!this.#unlock) throw new Error(`${failure}: the store is ${this.#options.readOnly ? "read-only" : "closed"}`);
    if (!this.#loaded.has(group)) throw new Error(`${failure}: it has not been loaded`);
    const write = writeAtomically(path, encodeDocument({ owner: this.#options.clusterName, group }, record));
    this.#writes.add(write);
    try {
      await write;
    } catch (error) {
      throw new Error(`${failure}: ${messageOf(error)}`, { cause: error });
    } finally {
      this.#writes.delete(write);
    }
  }

  async close(): Promise<void> {
    const unlock = this.#unlock;
    this.#unlock = undefined;
    await Promise.allSettled(this.#writes);
    await unlock?.();
  }

  #pathOf(group: string): string {
    return join(this.#options.directory, "groups", `${group}.json`);
  }
}

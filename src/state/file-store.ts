import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Logger } from "../support/log.js";
import { SerialQueue } from "../support/serial-queue.js";
import { messageOf } from "../support/text.js";
import { makeDurableDirectory, removeLeftovers, writeAtomically } from "../support/write-atomically.js";
import type { GroupRecord } from "./group-record.js";
import { lockDirectory, type DirectoryLock } from "./lock-directory.js";
import { decodeDocument, encodeDocument } from "./state-document.js";
import { StateChangedError, storedGroupOf, type ListableStore, type StoredGroup } from "./store.js";

// Until the lock is back, nothing keeps a second server out.
const CHECK_EVERY_MS = 500;
const STATE_FILE = /^([a-z0-9-]+)\.json$/;

export interface FileStoreOptions {
  readonly directory: string;
  readonly clusterName: string;
  /** Takes no lock, creates nothing and rejects saves, so it can be used beside a running server. */
  readonly readOnly?: boolean;
  /** The file of a group that is no longer configured may be deleted, and is not made again. */
  readonly isConfigured?: (group: string) => boolean;
  /** Called when the directory had been deleted, and has been made again. */
  readonly remade?: () => Promise<void>;
  readonly log?: Pick<Logger, "warn" | "error">;
}

/** A group whose file was understood or found missing, and so may be replaced. */
interface Loaded {
  /** What the file holds, to make it again from. */
  text: string | undefined;
  /** The lock was gone for a while, and someone else wrote the file. */
  isOvertaken?: boolean;
  readonly writes: SerialQueue;
}

/**
 * Keeps each group in `<directory>/groups/<id>.json`. Rejects if another process has the directory open. If the
 * directory or a file in it is deleted meanwhile, it is made again.
 */
export async function openFileStore(options: FileStoreOptions): Promise<ListableStore> {
  const { directory, readOnly } = options;
  if (readOnly) return new FileStore(options, undefined);
  let lock;
  try {
    await makeDurableDirectory(join(directory, "groups"));
    lock = await lockDirectory(directory);
    await removeLeftovers(join(directory, "groups"));
    return new FileStore(options, lock);
  } catch (error) {
    await lock?.release();
    throw new Error(`cannot use the state directory ${directory}: ${messageOf(error)}`, { cause: error });
  }
}

class FileStore implements ListableStore {
  readonly #options: FileStoreOptions;
  readonly #folder: string;
  readonly #loaded = new Map<string, Loaded>();
  readonly #lockChecks = new SerialQueue();
  #lock: DirectoryLock | undefined;
  #isClosed = false;
  #timer?: NodeJS.Timeout;
  #checking?: Promise<void>;
  #lastFailure?: string;

  constructor(options: FileStoreOptions, lock: DirectoryLock | undefined) {
    this.#options = options;
    this.#folder = join(options.directory, "groups");
    this.#lock = lock;
    // Not on a Clock, whose timers would keep an embedding program alive.
    if (lock) this.#timer = setInterval(() => void (this.#checking ??= this.#check()), CHECK_EVERY_MS).unref();
  }

  async load(group: string): Promise<GroupRecord | undefined> {
    const writes = this.#loaded.get(group)?.writes ?? new SerialQueue();
    this.#loaded.delete(group);
    const text = await writes.run(() => this.#read(group));
    const record = this.#decode(group, text);
    this.#loaded.set(group, { text, writes });
    return record;
  }

  async save(group: string, record: GroupRecord): Promise<void> {
    const { readOnly, clusterName } = this.#options;
    const path = this.#pathOf(group);
    const failure = `cannot write the state file ${path}`;
    const loaded = this.#loaded.get(group);
    if (readOnly || this.#isClosed) throw new Error(`${failure}: the store is ${readOnly ? "read-only" : "closed"}`);
    if (!loaded) throw new Error(`${failure}: it has not been loaded`);
    const text = encodeDocument({ owner: clusterName, group }, record);
    try {
      await loaded.writes.run(async () => {
        await this.#holdDirectory();
        if (loaded.isOvertaken) return;
        await writeAtomically(path, text);
        loaded.text = text;
      });
    } catch (error) {
      throw new Error(`${failure}: ${messageOf(error)}`, { cause: error });
    }
    if (loaded.isOvertaken) {
      throw new StateChangedError(`the state file ${path} was replaced since it was loaded, so nothing was saved`);
    }
  }

  async groupsOtherThan(configured: readonly string[]): Promise<StoredGroup[]> {
    const others = (await this.#storedIds()).filter((id) => !configured.includes(id));
    const read = async (id: string): Promise<GroupRecord | undefined> => this.#decode(id, await this.#read(id));
    return Promise.all(others.map((id) => storedGroupOf(id, this.#placeOf(id), read(id))));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    clearInterval(this.#timer);
    await this.#checking;
    await Promise.all([...this.#loaded.values()].map(({ writes }) => writes.idle()));
    await this.#lock?.release();
    this.#lock = undefined;
  }

  /** Makes sure of the lock and the folder. Whatever has been put there while the lock was gone is someone else's. */
  #holdDirectory(): Promise<void> {
    const { directory, log, remade } = this.#options;
    return this.#lockChecks.run(async () => {
      await makeDurableDirectory(this.#folder);
      if (await this.#lock?.isHeld()) return;
      await this.#lock?.release();
      this.#lock = undefined;
      const lock = await lockDirectory(directory);
      try {
        for (const [group, loaded] of this.#loaded) {
          const text = await this.#read(group);
          if (text !== undefined) loaded.isOvertaken ||= text !== loaded.text;
          else if (loaded.text !== undefined) await writeAtomically(this.#pathOf(group), loaded.text);
        }
        await remade?.();
      } catch (error) {
        await lock.release();
        throw error;
      }
      this.#lock = lock;
      log?.warn({ directory }, "the state directory or its lock was deleted, and has been made again");
    });
  }

  async #check(): Promise<void> {
    try {
      await this.#holdDirectory();
      const stored = new Set(await this.#storedIds());
      for (const [group, loaded] of this.#loaded) {
        if (loaded.text !== undefined && !stored.has(group))
          await loaded.writes.run(() => this.#restore(group, loaded));
      }
      this.#lastFailure = undefined;
    } catch (thrown) {
      const error = messageOf(thrown).replace(/\.[0-9a-f]{12}\.tmp/g, "");
      if (error !== this.#lastFailure) this.#options.log?.error({ error }, "cannot keep the state directory");
      this.#lastFailure = error;
    } finally {
      this.#checking = undefined;
    }
  }

  async #restore(group: string, loaded: Loaded): Promise<void> {
    const { isConfigured, log } = this.#options;
    if (loaded.text === undefined || loaded.isOvertaken || (await this.#read(group)) !== undefined) return;
    if (isConfigured?.(group) === false) return void (loaded.text = undefined);
    await writeAtomically(this.#pathOf(group), loaded.text);
    log?.warn({ file: this.#pathOf(group) }, "a state file was deleted, and has been made again");
  }

  async #storedIds(): Promise<string[]> {
    const names = (await readdir(this.#folder).catch(ignoreMissing)) ?? [];
    return names.flatMap((name) => STATE_FILE.exec(name)?.[1] ?? []);
  }

  #read(group: string): Promise<string | undefined> {
    return readFile(this.#pathOf(group), "utf8")
      .catch(ignoreMissing)
      .catch((error: unknown) => {
        throw new Error(`cannot read ${this.#placeOf(group)}: ${messageOf(error)}`, { cause: error });
      });
  }

  #decode(group: string, text: string | undefined): GroupRecord | undefined {
    const identity = { owner: this.#options.clusterName, group };
    return text === undefined ? undefined : decodeDocument(text, identity, this.#placeOf(group));
  }

  #placeOf(group: string): string {
    return `the state file ${this.#pathOf(group)}`;
  }

  #pathOf(group: string): string {
    return join(this.#folder, `${group}.json`);
  }
}

function ignoreMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
  return undefined;
}

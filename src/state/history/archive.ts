import type { z } from "zod";
import { backoffMs, type Clock } from "../../support/clock.js";
import { waitAtMost, withDeadline } from "../../support/deadline.js";
import type { Logger } from "../../support/log.js";
import { SerialQueue } from "../../support/serial-queue.js";
import { messageOf, plainText } from "../../support/text.js";
import { decodeContent, encodeContent } from "./formats.js";
import type { DocumentName, HistoryStore } from "./history-store.js";

// Lets the events of one change go out in one write.
const BURST_MS = 100;
const SHORTEST_PAUSE_MS = 1000;
// A larger document earns a longer pause after each write, which bounds the load on etcd.
const CHARACTERS_PER_MS = 50;
const CALL_LIMIT_MS = 15_000;
const LONGEST_RETRY_MS = 5 * 60_000;
const LOAD_WAIT_MS = 3000;
// A standby is waiting for the Lease.
const LAST_SAVE_LIMIT_MS = 2000;

export interface ArchiveOptions {
  readonly store: HistoryStore;
  readonly clusterName: string;
  readonly clock: Clock;
  readonly log: Logger;
  /** False once the lead is lost. */
  readonly mayAct: () => boolean;
}

/** Something that lives in memory, and of which the archive keeps a copy. */
export interface Kept<Content> {
  readonly format: z.ZodType<Content>;
  /** Called at most once, with what was stored. It may come late, and must then keep what has been noted since. */
  restore(stored: Content): void;
  content(): Content;
  /** Whether its subject is gone, so that a failure is neither retried nor worth a warning. */
  isObsolete?(): boolean;
}

interface Document {
  readonly name: DocumentName;
  readonly kept: Kept<object>;
  isLoaded: boolean;
  isChanged: boolean;
  /** A timer is set, or a call is queued or under way. */
  isDue: boolean;
  cancelTimer?: () => void;
  pauseUntil: number;
  failures: number;
  trouble?: string;
}

/**
 * Loads and saves documents in the background, one call at a time, and tries again when that fails. It never throws
 * at its users. A document that could not be read is never written over.
 */
export class Archive {
  readonly #options: ArchiveOptions;
  readonly #documents: Document[] = [];
  readonly #queue = new SerialQueue();
  readonly #closed = new AbortController();
  #firstLoads: Promise<void> = Promise.resolve();
  #isStopping = false;

  constructor(options: ArchiveOptions) {
    this.#options = options;
  }

  /** Returns a function to call whenever the content has changed. */
  keep<Content extends object>(name: DocumentName, kept: Kept<Content>): () => void {
    const document = { name, kept, isLoaded: false, isChanged: false, isDue: true, pauseUntil: 0, failures: 0 };
    this.#documents.push(document);
    this.#firstLoads = this.#queue.run(() => this.#sync(document));
    return () => {
      document.isChanged = true;
      this.#schedule(document);
    };
  }

  /** Waits a moment for the first loads, so that an answer just after a start is whole. */
  async loaded(): Promise<void> {
    await waitAtMost(this.#options.clock, LOAD_WAIT_MS, this.#firstLoads);
  }

  /** Why some of these documents may be incomplete, or may not outlive this process. */
  warnings(isWanted: (name: DocumentName) => boolean): string[] {
    const { store } = this.#options;
    const all = this.#documents
      .filter(({ name, isLoaded, isDue, trouble }) => isWanted(name) && ((!isLoaded && isDue) || trouble !== undefined))
      .map(({ name, trouble }) => trouble ?? `${store.placeOf(name)} has not been read yet`);
    return all.length > 3 ? [...all.slice(0, 2), `${all.length - 2} more documents cannot be read or saved`] : all;
  }

  failingCount(): number {
    return this.#documents.filter(({ trouble }) => trouble !== undefined).length;
  }

  /** Saves what has changed, if that can be done quickly. */
  async stop(): Promise<void> {
    this.#isStopping = true;
    for (const document of this.#documents) {
      document.cancelTimer?.();
      if (document.isChanged) void this.#queue.run(() => this.#sync(document));
    }
    await waitAtMost(this.#options.clock, LAST_SAVE_LIMIT_MS, this.#queue.idle());
    this.#closed.abort();
  }

  #schedule(document: Document): void {
    if (this.#isStopping || document.isDue || (document.isLoaded && !document.isChanged)) return;
    const { clock } = this.#options;
    document.isDue = true;
    const delayMs = Math.max(BURST_MS, document.pauseUntil - clock.now());
    document.cancelTimer = clock.after(delayMs, () => void this.#queue.run(() => this.#sync(document)));
  }

  async #sync(document: Document): Promise<void> {
    const { store, clock, log } = this.#options;
    const place = store.placeOf(document.name);
    try {
      if (!document.isLoaded) await this.#load(document);
      else if (document.isChanged) await this.#save(document);
      if (document.trouble !== undefined) log.info({ place }, "the history is being kept again");
      document.failures = 0;
      document.trouble = undefined;
    } catch (error) {
      if (this.#closed.signal.aborted || document.kept.isObsolete?.()) {
        document.trouble = undefined;
        document.isDue = false;
        return;
      }
      const cause = plainText(messageOf(error));
      const trouble = document.isLoaded
        ? `cannot write ${place}: ${cause}`
        : `cannot read ${place}, which is left untouched: ${cause}`;
      if (document.trouble === undefined) log.warn({ error: trouble }, "the history is kept only in memory for now");
      document.trouble = trouble;
      document.pauseUntil = clock.now() + backoffMs(++document.failures, SHORTEST_PAUSE_MS, LONGEST_RETRY_MS);
    }
    document.isDue = false;
    this.#schedule(document);
  }

  async #load(document: Document): Promise<void> {
    const { store, clusterName } = this.#options;
    const text = await this.#call((signal) => store.read(document.name, signal));
    if (text !== undefined) document.kept.restore(decodeContent(text, clusterName, document.kept.format));
    document.isLoaded = true;
  }

  async #save(document: Document): Promise<void> {
    const { store, clusterName, clock, mayAct } = this.#options;
    document.pauseUntil = clock.now() + SHORTEST_PAUSE_MS;
    if (!mayAct()) return;
    const text = encodeContent(clusterName, document.kept.content());
    document.isChanged = false;
    try {
      await this.#call((signal) => store.write(document.name, text, signal));
    } catch (error) {
      document.isChanged = true;
      throw error;
    }
    document.pauseUntil = clock.now() + Math.max(SHORTEST_PAUSE_MS, text.length / CHARACTERS_PER_MS);
  }

  #call<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    return withDeadline(this.#options.clock, CALL_LIMIT_MS, work, { signal: this.#closed.signal });
  }
}

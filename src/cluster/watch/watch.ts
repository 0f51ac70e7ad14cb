import { setImmediate } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { backoffMs, instantOf, sleep, type Instant } from "../../support/clock.js";
import { messageOf, plainText } from "../../support/text.js";
import type { Query } from "../api/client.js";
import { hasStatus, KubeError } from "../api/kube-error.js";
import { parseWatched } from "./parse-watched.js";
import type { WatchHealth } from "../types.js";
import { WatchFreshness } from "./watch-freshness.js";
import { SILENCE_MS, watchOneRound, type WatchTarget } from "./watch-round.js";

// Under a megabyte of pods, which parses in a few milliseconds. Larger pages raise the peak of memory.
const PAGE_SIZE = 100;
const PAGE_TIMEOUT_MS = 60_000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;
const LONGEST_RETRY_AFTER_MS = 60_000;

export type WatchLog = Record<"info" | "warn" | "error", (fields: object, message: string) => void>;

export interface WatchOptions<Raw, Slim> extends WatchTarget {
  readonly log: WatchLog;
  /** Only what this returns is kept. */
  slim(raw: Raw): Slim;
  /** A record that equals the one before causes no `onChange`. Deep equality by default. */
  equal?(a: Slim, b: Slim): boolean;
  /** `records` is up to date already. */
  onChange(key: string, before: Slim | undefined, after: Slim | undefined): void;
  onHealth(): void;
}

export interface ResourceWatch<Slim> {
  readonly health: WatchHealth;
  /** By `namespace/name`, or `name` for what has no namespace. It may be another map after any change. */
  readonly records: ReadonlyMap<string, Slim>;
  stop(): void;
}

interface KubeObject {
  readonly metadata: { readonly name: string; readonly namespace?: string; readonly resourceVersion: string };
}

interface Page {
  readonly metadata: { readonly resourceVersion: string; readonly continue?: string };
  readonly items: readonly KubeObject[] | null;
}

type WatchEvent =
  | { readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; readonly object: KubeObject }
  | { readonly type: "ERROR"; readonly object: { code?: number; reason?: string; message?: string } };

/** Mirrors a collection in memory until it is stopped, through any failure. Needs the verbs list and watch. */
export function watchResource<Raw, Slim>(options: WatchOptions<Raw, Slim>): ResourceWatch<Slim> {
  return new ListAndWatch(options);
}

class ListAndWatch<Raw, Slim> implements ResourceWatch<Slim> {
  records = new Map<string, Slim>();
  #removals = 0;
  readonly #options: WatchOptions<Raw, Slim>;
  readonly #freshness: WatchFreshness;
  readonly #stopped = new AbortController();
  /** Where watching goes on from. Undefined while a list is needed. */
  #version: string | undefined;
  #failures = 0;
  /** No object has come since the last round began. */
  #quiet = false;
  /** This round has brought so much that its events prove nothing. */
  #isBusy = false;
  /** After a busy round, the server's version at some time. To reach it is to be current as of then. */
  #goal: { readonly version: number; readonly asOf: Instant } | undefined;
  #lastHandlerError: string | undefined;

  constructor(options: WatchOptions<Raw, Slim>) {
    const { clock, log, path } = options;
    this.#options = options;
    this.#freshness = new WatchFreshness(clock, path, (health) => {
      if (health.state === "fresh") log.info({ path, objects: this.records.size }, "the watch is up to date");
      else log.warn({ path, state: health.state, error: health.message }, "the watch is not up to date");
      this.#guarded(() => options.onHealth());
    });
    void this.#run();
  }

  get health(): WatchHealth {
    return this.#freshness.health;
  }

  stop(): void {
    this.#stopped.abort();
    this.#freshness.stop();
  }

  async #run(): Promise<void> {
    const { signal } = this.#stopped;
    while (!signal.aborted) {
      let retryAfterMs = 0;
      try {
        if (this.#version === undefined) await this.#list();
        else if (this.#quiet || this.#mayBeBehind()) await this.#probe();
        if (await this.#watchOneRound()) continue;
      } catch (error) {
        if (isVersionUnusable(error)) this.#version = undefined;
        if (error instanceof KubeError) retryAfterMs = Math.min(error.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS);
        this.#freshness.fail(messageOf(error), hasStatus(error, 403));
      }
      const delayMs = Math.max(retryAfterMs, backoffMs(++this.#failures, FIRST_RETRY_MS, LONGEST_RETRY_MS));
      await sleep(this.#options.clock, delayMs, signal).catch(() => undefined);
    }
  }

  /** Updates the records in place, so that a second list costs no second copy. */
  async #list(): Promise<void> {
    const startedAt = instantOf(this.#options.clock);
    const unseen = new Set(this.records.keys());
    let metadata: Page["metadata"] | undefined;
    do metadata = await this.#listPage(metadata?.continue, unseen);
    while (metadata.continue);

    let removed = 0;
    for (const key of unseen) {
      this.#remove(key);
      if (++removed % PAGE_SIZE === 0) await this.#yield();
    }
    this.#version = metadata.resourceVersion;
    this.#quiet = false;
    // Later on only a watch that holds is proof, or one that always fails would make health flap with every list.
    if (!this.#freshness.synced) this.#freshness.prove(startedAt);
  }

  async #listPage(continueToken: string | undefined, unseen: Set<string>): Promise<Page["metadata"]> {
    const page = await this.#getPage({ limit: PAGE_SIZE, continue: continueToken });
    await this.#yield();
    for (const object of page.items ?? []) {
      const key = keyOf(object);
      unseen.delete(key);
      this.#put(key, object);
    }
    return page.metadata;
  }

  /** An API server that has lost etcd still serves watches from its cache, with no events. It cannot serve a list. */
  async #probe(): Promise<void> {
    const asOf = instantOf(this.#options.clock);
    const { metadata } = await this.#getPage({ limit: 1 }, SILENCE_MS);
    // After etcd was restored from a backup, a watch from our version would be accepted, and stay silent until then.
    if (Number(metadata.resourceVersion) < Number(this.#version)) {
      this.#version = undefined;
      throw new Error(`GET ${this.#options.path}: the cluster has gone back to an earlier version`);
    }
    if (this.#mayBeBehind()) this.#goal = { version: Number(metadata.resourceVersion), asOf };
  }

  async #getPage(paging: Query, timeoutMs = PAGE_TIMEOUT_MS): Promise<Page> {
    const { client, path, query } = this.#options;
    const { signal } = this.#stopped;
    const page = await client.request<Partial<Page> | undefined>({
      method: "GET",
      path,
      query: { ...query, ...paging },
      parse: parseWatched,
      // A later page is waited for inside the call, or a busy server would send the listing back to its start.
      expectsRefusal: !paging.continue,
      signal,
      timeoutMs,
    });
    // Taking some other answer for an empty list would report everything as deleted.
    if (!page?.metadata?.resourceVersion || page.items === undefined) throw new Error(`GET ${path}: not a list`);
    return page as Page;
  }

  /** Resolves to whether the stream held long enough for the next one to follow at once. */
  async #watchOneRound(): Promise<boolean> {
    let held = false;
    this.#quiet = true;
    this.#isBusy = false;
    await watchOneRound(this.#options, this.#version, this.#stopped.signal, {
      line: (line) => this.#apply(line),
      busy: () => {
        this.#isBusy = true;
        this.#freshness.noteBacklog();
      },
      settled: (openedAt) => {
        held = true;
        this.#failures = 0;
        if (!this.#mayBeBehind()) this.#freshness.prove(openedAt);
      },
      drained: (openedAt) => {
        this.#isBusy = false;
        this.#goal = undefined;
        this.#freshness.prove(openedAt);
      },
    });
    return held;
  }

  #apply(line: string): void {
    const event = this.#parse(line);
    if (event.type === "ERROR") {
      const { code = 500, reason, message = "" } = event.object;
      throw new KubeError(`WATCH ${this.#options.path}: ${code} ${plainText(message)}`, code, reason);
    }
    this.#version = event.object.metadata.resourceVersion;
    if (event.type === "BOOKMARK") return;
    if (event.type === "DELETED") this.#remove(keyOf(event.object));
    else this.#put(keyOf(event.object), event.object);
    this.#quiet = false;
    if (this.#goal && Number(this.#version) >= this.#goal.version) {
      this.#freshness.prove(this.#goal.asOf);
      this.#goal = undefined;
    }
    if (!this.#mayBeBehind()) this.#freshness.extend();
  }

  #mayBeBehind(): boolean {
    return this.#isBusy || this.#goal !== undefined;
  }

  #parse(line: string): WatchEvent {
    try {
      return parseWatched(line) as WatchEvent;
    } catch {
      // Going on from the same version could bring the same line for ever.
      this.#version = undefined;
      throw new Error(`WATCH ${this.#options.path}: an event is not JSON`);
    }
  }

  #put(key: string, object: KubeObject): void {
    this.#guarded(() => {
      const before = this.records.get(key);
      const after = this.#options.slim(object as Raw);
      if (before !== undefined && (this.#options.equal?.(before, after) ?? isDeepStrictEqual(before, after))) return;
      this.records.set(key, after);
      this.#options.onChange(key, before, after);
    });
  }

  #remove(key: string): void {
    const before = this.records.get(key);
    if (!this.records.delete(key)) return;
    // A Map makes room for new keys by doubling, even if it holds no more than it did. A copy has none of the gaps.
    if (++this.#removals > this.records.size / 2) [this.records, this.#removals] = [new Map(this.records), 0];
    this.#guarded(() => this.#options.onChange(key, before, undefined));
  }

  /** One object that a handler chokes on must not stop the rest, nor fill the log. */
  #guarded(handler: () => void): void {
    if (this.#stopped.signal.aborted) return;
    try {
      handler();
    } catch (error) {
      const cause = messageOf(error);
      if (cause === this.#lastHandlerError) return;
      this.#lastHandlerError = cause;
      this.#options.log.error({ path: this.#options.path, error: cause }, "a watch handler failed");
    }
  }

  /** Lets waiting RPCs run. */
  async #yield(): Promise<void> {
    await setImmediate();
    this.#stopped.signal.throwIfAborted();
  }
}

function keyOf({ metadata: { namespace, name } }: KubeObject): string {
  // A template would make a string of three parts, which takes twice the memory for as long as it is kept.
  return namespace ? [namespace, name].join("/") : name;
}

/** The version is too old, or, after etcd was restored from a backup, from the future. */
function isVersionUnusable(error: unknown): boolean {
  return hasStatus(error, 410) || (hasStatus(error, 504) && error.message.includes("Too large resource version"));
}

import type { ChangedKey } from "../../config/changed-keys.js";
import type { GroupEvent, GroupReader } from "../../groups/types.js";
import type { Archive } from "../../state/history/archive.js";
import type { StoredEntry } from "../../state/history/formats.js";
import type { DocumentName } from "../../state/history/history-store.js";
import type { Redactor } from "../../support/redactor.js";
import { plainText } from "../../support/text.js";
import type { StatusModel } from "../model.js";
import { isSuited, verdictOn } from "../verdicts.js";
import { parseTime } from "./parse-time.js";
import { QueryError, UnknownGroupError } from "./query-error.js";
import { Timeline } from "./timeline.js";
import type { HistoryAnswer, HistoryEntry, HistoryQuery, SizeSample, WaitingWorkload } from "./types.js";

const SERVICE = "";
const DEFAULT_LIMIT = 1000;
const LARGEST_LIMIT = 10_000;
// With these three, a group's thousand entries fit a ConfigMap.
const LONGEST_TEXT = 300;
const MOST_WAITING = 5;
const MOST_KEYS = 20;

interface HistoryOptions {
  readonly groups: Pick<GroupReader, "onEvent">;
  readonly model: StatusModel;
  readonly archive: Archive;
  readonly redactor: Redactor;
}

type News = Pick<StoredEntry, "type" | "reason" | "message" | "member" | "node" | "step" | "size" | "keys">;

/** What has happened to each group, and to the service. It only listens, and answers from memory. */
export class History {
  /** Rises whenever the entries change. */
  version = 0;
  readonly #options: HistoryOptions;
  readonly #timelines = new Map<string, { readonly timeline: Timeline; readonly save: () => void }>();
  readonly #subscriptions: (() => void)[];
  #cancelSampling: (() => void) | undefined;

  constructor(options: HistoryOptions) {
    const { groups, model } = options;
    this.#options = options;
    this.#open(SERVICE);
    this.#sample();
    const changed = (): void => void (this.#cancelSampling ??= model.clock.after(0, () => this.#sample()));
    this.#subscriptions = [groups.onEvent((event) => this.#noteEvent(event)), model.subscribe({ changed })];
  }

  noteStart(message: string): void {
    this.#note(SERVICE, { type: "Started", reason: "Leader", message });
  }

  /** A group's history gets the keys that bear on that group, and the service's gets the others. */
  noteReload(changes: readonly ChangedKey[]): void {
    const byGroup = new Map<string, ChangedKey[]>(changes.length === 0 ? [[SERVICE, []]] : []);
    for (const change of changes) {
      for (const id of change.groupIds.length > 0 ? change.groupIds : [SERVICE]) {
        byGroup.set(id, [...(byGroup.get(id) ?? []), change]);
      }
    }
    for (const [groupId, all] of byGroup) {
      const shown = all.slice(0, MOST_KEYS);
      const phrases = shown.map(({ key, detail }) => (detail ? `${key} (${detail})` : key));
      if (all.length > shown.length) phrases.push(`and ${all.length - shown.length} more`);
      const message = phrases.length > 0 ? `changed ${phrases.join(", ")}` : "no key changed";
      const keys = shown.map(({ key }) => this.#clean(key));
      this.#note(groupId, { type: "Reloaded", reason: "Configuration", message, keys });
    }
  }

  /** Not why: the error may quote a file whose secrets the redactor does not know. */
  noteRefusedReload(): void {
    const message = "the new configuration was refused, and the old one stays; the log says why";
    this.#note(SERVICE, { type: "ReloadRefused", reason: "Configuration", message });
  }

  /** The same array until the size changes. */
  sizes(groupId: string): readonly SizeSample[] {
    return this.#open(groupId).timeline.sizes;
  }

  /** Rejects with a `QueryError` if the question is at fault. */
  async query({ group, since, limit = DEFAULT_LIMIT }: HistoryQuery): Promise<HistoryAnswer> {
    const { archive, model } = this.#options;
    checkLimit("limit", limit);
    const earliest = new Date(parseTime("since", since, model.clock.wallTime()) ?? 0).toISOString();
    // A group that has left the configuration is known until this replica stops.
    if (group && !this.#timelines.has(group) && !model.group(group)) {
      const known = plainText(model.groupIds().join(", "));
      throw new UnknownGroupError(`there is no group ${plainText(group, 64)}; the groups are: ${known}`);
    }
    await archive.loaded();
    let total = 0;
    const found = [...this.#timelines].flatMap(([id, { timeline }]) => {
      const entries = group && id !== group ? [] : timeline.entries.filter(({ time }) => time >= earliest);
      total += entries.length;
      return entries.slice(-limit).map((entry) => ({ id, entry }));
    });
    found.sort(({ entry: a }, { entry: b }) => (a.time < b.time ? -1 : Number(a.time > b.time)));
    const entries = found.slice(-limit).map(({ id, entry }) => publicEntry(id, entry));
    const warnings = archive.warnings((name) => (group ? name === documentOf(group) : name !== "costs"));
    return { entries, omitted: total - entries.length, warnings };
  }

  stop(): void {
    for (const unsubscribe of this.#subscriptions) unsubscribe();
    this.#cancelSampling?.();
  }

  #open(groupId: string): { readonly timeline: Timeline; readonly save: () => void } {
    const known = this.#timelines.get(groupId);
    if (known) return known;
    // The chart takes away the right to a group's document along with the group.
    const isObsolete = (): boolean => groupId !== SERVICE && !this.#options.model.groupIds().includes(groupId);
    const timeline = new Timeline(() => this.version++, isObsolete);
    const opened = { timeline, save: this.#options.archive.keep(documentOf(groupId), timeline) };
    this.#timelines.set(groupId, opened);
    return opened;
  }

  #sample(): void {
    const { model } = this.#options;
    this.#cancelSampling = undefined;
    // Until the Nodes are known, every member would seem to have turned unready.
    const isBlind = (model.watches().nodes?.state ?? "fresh") !== "fresh";
    for (const { summary } of model.summaries()) {
      const { timeline, save } = this.#open(summary.id);
      if (isBlind || summary.notLoaded !== undefined) continue;
      const sample = { at: model.clock.wallTime(), target: summary.targetSize, ready: summary.nodes.ready };
      if (timeline.sample(sample)) save();
    }
  }

  #noteEvent({ groupId, at, type, reason, message, member, node, step, size }: GroupEvent): void {
    this.#note(groupId, { type, reason, message, member, node: node?.name, step, size }, at);
  }

  #note(groupId: string, news: News, at = this.#options.model.clock.wallTime()): void {
    const { timeline, save } = this.#open(groupId);
    const { type, member, node, step, size, keys } = news;
    timeline.add(news, this.#options.model.clock.now(), () => ({
      time: new Date(at).toISOString(),
      type,
      reason: this.#clean(news.reason),
      message: this.#clean(news.message),
      member,
      node,
      step,
      size,
      keys,
      waiting: size && this.#waitingFor(groupId),
    }));
    save();
  }

  /** The workloads with the most pods that have no node, and that the group might take. */
  #waitingFor(groupId: string): WaitingWorkload[] {
    return this.#options.model
      .unscheduled()
      .filter((problem) => problem.class === "Unschedulable")
      .filter((problem) => {
        // When many wait, later entries have only their most promising group. If that does not suit, none does.
        const verdict = verdictOn(problem, groupId) ?? verdictOn(problem);
        return !verdict || isSuited(verdict);
      })
      .sort((a, b) => b.count - a.count)
      .slice(0, MOST_WAITING)
      .map(({ workload, count }) => ({ workload, count }));
  }

  #clean(text: string): string {
    return plainText(this.#options.redactor.redact(text), LONGEST_TEXT);
  }
}

export function checkLimit(name: string, limit: number): void {
  if (Number.isInteger(limit) && limit >= 1 && limit <= LARGEST_LIMIT) return;
  throw new QueryError(`${name} must be a whole number from 1 to ${LARGEST_LIMIT}`);
}

function documentOf(groupId: string): DocumentName {
  return groupId === SERVICE ? "history" : `history.${groupId}`;
}

function publicEntry(group: string, entry: StoredEntry): HistoryEntry {
  const { time, type, reason, message, member, node, step, size, waiting = [], keys = [], count = 1 } = entry;
  return { time, group, type, reason, message, member, node, step, size, waiting, keys, count };
}

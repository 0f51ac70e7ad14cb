import { describeEntry, severityOf } from "../history/describe-entry.js";
import type { HistoryAnswer, HistoryEntry } from "../history/types.js";
import { groupLink, memberLink } from "./address.js";
import { byId, element, keyed, patch, type Child } from "./dom.js";
import { badge } from "./findings.js";
import { Lists } from "./lists.js";
import { fetchJson, oneAtATime } from "./poll.js";
import { Search } from "./search.js";

const MOST_ENTRIES = 500;
const TIME = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

/** What has happened, newest first: to every group, or to the one that the address names. */
export class Timeline {
  readonly #node = byId("timeline", HTMLElement);
  readonly #lists = new Lists(() => this.#draw());
  readonly #load = oneAtATime(() => this.#fetch());
  #answer: HistoryAnswer = { entries: [], omitted: 0, warnings: [] };
  #search = new Search("");
  #group = "";
  #loadedFor: string | undefined;
  #drawnFor: string | undefined;

  constructor(private readonly drawn: () => void) {}

  show(historyMark: string, group: string, search: Search, addressKey: string): void {
    this.#search = search;
    this.#group = group;
    if (this.#drawnFor !== addressKey) this.#draw();
    this.#drawnFor = addressKey;
    if (this.#loadedFor === `${historyMark} ${group}`) return;
    this.#loadedFor = `${historyMark} ${group}`;
    this.#load();
  }

  async #fetch(): Promise<void> {
    try {
      this.#answer = await fetchJson<HistoryAnswer>("api/history", { group: this.#group, limit: `${MOST_ENTRIES}` });
    } catch {
      // The next poll tries again, or shows that the connection is lost.
      this.#loadedFor = undefined;
    }
    this.#draw();
  }

  #draw(): void {
    const { entries, omitted, warnings } = this.#answer;
    const search = this.#search;
    const matches = (entry: HistoryEntry): boolean =>
      search.matches(entry.group, entry.type, entry.reason, entry.step, entry.member, entry.node, describeEntry(entry));
    const items = entries
      .filter((entry) => (this.#group === "" || entry.group === this.#group) && (search.text === "" || matches(entry)))
      .reverse();
    const draw = (entry: HistoryEntry): HTMLElement =>
      entryItem(entry, entry.group && groupLink(entry.group), entry.member && memberLink(entry.group, entry.member));
    this.#node.hidden = items.length === 0 && warnings.length === 0;
    patch(
      this.#node,
      this.#lists.titled({ name: "What happened", className: "entries", shownAtFirst: 8, items, draw }),
      omitted > 0 && element("p", "detail", `kubellows history has ${omitted} older entries.`),
      ...warnings.map((warning) => element("p", "note warning", warning)),
    );
    this.drawn();
  }
}

export function entryItem(entry: HistoryEntry, ...subjects: Child[]): HTMLElement {
  const { time, group, type, step, reason, member } = entry;
  const when = element("time", "", TIME.format(new Date(time)));
  when.dateTime = time;
  const news = element(
    "p",
    "headline",
    badge(type === "Scaled" ? "busy" : severityOf(entry), step ?? type),
    ...subjects,
    element("span", "detail", [reason, describeEntry(entry)].filter(Boolean).join(": ")),
  );
  return keyed(`${time} ${group} ${type} ${member}`, element("li", "", when, news));
}

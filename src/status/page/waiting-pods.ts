import type { Unscheduled } from "../http/page-types.js";
import type { UnscheduledStatus } from "../types.js";
import { mostPressingFirst } from "../verdicts.js";
import { groupLink } from "./address.js";
import { byId, element, keyed, patch } from "./dom.js";
import { findingKey } from "./finding-key.js";
import { badge, findingItem } from "./findings.js";
import { Lists } from "./lists.js";
import { Search } from "./search.js";

const VERDICT_TONES: Readonly<Record<string, string>> = {
  Fits: "ok",
  Failing: "error",
  AtMaxSize: "warning",
  Paused: "warning",
};

/** The pods that have no node, each with every group's verdict on it. */
export class WaitingPods {
  readonly #node = byId("unscheduled", HTMLElement);
  readonly #lists = new Lists(() => this.#draw());
  #shown: { unscheduled?: Unscheduled; search: Search; group: string } = { search: new Search(""), group: "" };

  show(unscheduled: Unscheduled, search: Search, group: string): void {
    this.#shown = { unscheduled, search, group };
    this.#draw();
  }

  #draw(): void {
    const { unscheduled, search, group } = this.#shown;
    const matches = (entry: UnscheduledStatus): boolean =>
      search.matchesCause(entry) ||
      entry.examplePods.some((pod) => search.matchesPod(entry, pod)) ||
      entry.groups.some(({ id, reason, message }) => search.matches(id, reason, message));
    const items = mostPressingFirst(unscheduled?.shown ?? [], group).filter(
      (entry) => search.text === "" || matches(entry),
    );
    const omitted = unscheduled?.omitted ?? 0;
    this.#node.hidden = items.length === 0;
    patch(
      this.#node,
      this.#lists.titled({
        name: "Pods waiting for a node",
        className: "findings",
        shownAtFirst: 3,
        items,
        draw: (entry) => this.#item(entry),
      }),
      omitted > 0 && element("p", "detail", `kubellows status lists ${omitted} more workloads.`),
    );
  }

  #item(entry: UnscheduledStatus): HTMLElement {
    const { search, group } = this.#shown;
    const verdicts = this.#lists.bare({
      name: findingKey(entry),
      className: "verdicts tight",
      shownAtFirst: 3,
      items: entry.groups.filter(({ id }) => group === "" || id === group),
      isMatch: ({ id, reason, message }) => search.matches(id, reason, message),
      draw({ id, reason, message }) {
        const parts = [groupLink(id), badge(VERDICT_TONES[reason] ?? "", reason), element("span", "detail", message)];
        return keyed(id, element("li", "headline", ...parts));
      },
    });
    const item = findingItem(entry);
    item.append(element("div", "", ...verdicts));
    return item;
  }
}

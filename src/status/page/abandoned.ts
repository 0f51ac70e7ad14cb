import type { Abandoned, AbandonedGroup } from "../types.js";
import { describeAbandoned } from "../wording.js";
import { byId, element, keyed, patch } from "./dom.js";
import { badge } from "./findings.js";
import type { Search } from "./search.js";

/** Groups that have left the configuration, and whose machines run on. */
export function showAbandoned(abandoned: Abandoned | undefined, search: Search, groupId: string): void {
  const node = byId("abandoned", HTMLElement);
  const isShown = ({ id, machines, message }: AbandonedGroup): boolean =>
    (groupId === "" || id === groupId) && (search.text === "" || search.matches(id, message, ...machines));
  const groups = abandoned?.groups.filter(isShown) ?? [];
  const error = search.text === "" && groupId === "" && abandoned?.error;
  node.hidden = groups.length === 0 && !error;
  patch(
    node,
    element("h3", "", "Removed groups that still have machines"),
    element("ul", "list", ...groups.map(groupItem)),
    error && element("p", "note warning", error),
  );
}

function groupItem(group: AbandonedGroup): HTMLElement {
  return keyed(group.id, element("li", "headline", badge("warning", "removed"), describeAbandoned(group)));
}

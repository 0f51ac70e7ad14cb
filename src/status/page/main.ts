import type { PageChanges, Unscheduled } from "../http/page-types.js";
import { showAbandoned } from "./abandoned.js";
import { currentAddress, go, link } from "./address.js";
import { byId, patch } from "./dom.js";
import { GroupCard } from "./group-card.js";
import { MemberDialog } from "./member-dialog.js";
import { poll } from "./poll.js";
import { Search } from "./search.js";
import { rankOf, standingOf } from "./standing.js";
import { Timeline } from "./timeline.js";
import { totals } from "./totals.js";
import { WaitingPods } from "./waiting-pods.js";

const filter = byId("filter", HTMLInputElement);
const attention = byId("attention", HTMLInputElement);
const dialog = new MemberDialog();
const waiting = new WaitingPods();
const timeline = new Timeline(sayIfNothingShows);

let cards = new Map<string, GroupCard>();
let unscheduled: Unscheduled = { shown: [], omitted: 0, pods: 0 };
let latest: PageChanges | undefined;

function apply(changes: PageChanges): void {
  const changed = new Map(changes.groups.map((group) => [group.id, group]));
  const before = cards;
  cards = new Map();
  for (const id of changes.groupIds) {
    const group = changed.get(id);
    const card = before.get(id) ?? (group && new GroupCard(group));
    if (group) card?.update(group);
    if (card) cards.set(id, card);
  }
  const hasNewHistory = changes.historyMark !== latest?.historyMark;
  dialog.refresh((id) => hasNewHistory || changed.has(id) || before.has(id) !== cards.has(id));
  unscheduled = changes.unscheduled ?? unscheduled;
  latest = changes;
  patch(byId("totals", HTMLElement), ...totals([...cards.values()], unscheduled.pods, changes.abandoned));
  const { blindness } = changes;
  showLink("live", blindness && `kubellows cannot see the cluster's ${blindness}. What is shown may be out of date.`);
  draw();
}

function draw(): void {
  const address = currentAddress();
  if (filter.value !== address.q) filter.value = address.q;
  attention.checked = address.attention !== "";
  dialog.show(address.member);
  document.title = [address.member || address.group, "kubellows"].filter(Boolean).join(" · ");
  if (!latest) return;

  const search = new Search(address.q);
  const addressKey = JSON.stringify({ ...address, member: "" });
  const ranked = [...cards.values()].map((card) => ({ card, standing: standingOf(card.group) }));
  ranked.sort((a, b) => rankOf(a.standing) - rankOf(b.standing));
  const groups = byId("groups", HTMLElement);
  for (const { card, standing } of ranked) {
    const { id } = card.group;
    card.node.hidden =
      (address.group !== "" && address.group !== id) ||
      (attention.checked && standing === "ok") ||
      (search.text !== "" && !card.matches(search));
    if (card.node.parentNode !== groups) groups.append(card.node);
    if (!card.node.hidden) card.show(search, latest.leavingIds.includes(id), addressKey, latest.now);
  }
  patch(groups, ...ranked.map(({ card }) => card.node));
  patch(byId("scope", HTMLElement), address.group !== "" && link({ group: "" }, "← All groups"));
  showAbandoned(latest.abandoned, search, address.group);
  waiting.show(unscheduled, search, address.group);
  timeline.show(latest.historyMark, address.group, search, addressKey);
  sayIfNothingShows();
}

function sayIfNothingShows(): void {
  const { group, q } = currentAddress();
  const nothing = byId("nothing", HTMLElement);
  const sections = q === "" ? "#abandoned" : "main > .card";
  const isFoundElsewhere = (q || group) !== "" && document.querySelector(`${sections}:not([hidden])`) !== null;
  nothing.hidden = isFoundElsewhere || [...cards.values()].some(({ node }) => !node.hidden);
  patch(nothing, group !== "" && !cards.has(group) ? `There is no group ${group}.` : "No group matches.");
}

/** The banner is in the dialog too, which covers the page's. */
function showLink(state: "live" | "lost", banner: string | undefined): void {
  document.body.dataset.link = state;
  patch(byId("link", HTMLElement), state === "live" ? "Live" : "Disconnected");
  for (const node of document.querySelectorAll<HTMLElement>(".banner")) {
    node.hidden = !banner;
    patch(node, banner);
  }
}

// One step for Back for each search, and not one for each letter.
filter.addEventListener("input", () => go({ q: filter.value }, currentAddress().q !== "" && filter.value !== ""));
attention.addEventListener("input", () => go({ attention: attention.checked ? "1" : "" }));
byId("to-timeline", HTMLElement).addEventListener("click", () => byId("timeline", HTMLElement).focus());
addEventListener("hashchange", draw);
draw();
void poll({
  changed: apply,
  disconnected: (cause) => showLink("lost", `${cause} What is shown may be out of date. Trying again.`),
});

import type { ProblemStatus } from "../types.js";
import type { PageUpdate } from "../http/page-types.js";
import { needsAttention, podsKnown } from "../wording.js";
import { connect } from "./connect.js";
import { byId, element, fact, region } from "./dom.js";
import { findingList } from "./findings.js";
import { GroupCard, groupNeedsAttention } from "./group-card.js";
import { MemberDialog } from "./member-dialog.js";

const CHART_REDRAW_MS = 2000;

const cards = new Map<string, GroupCard>();
const dialog = new MemberDialog();
const filter = byId("filter", HTMLInputElement);
const attention = byId("attention", HTMLInputElement);
const unscheduledCard = byId("unscheduled", HTMLElement);
const unscheduledOpened = new Set<string>();
const showUnscheduled = region(unscheduledCard, (problems: readonly ProblemStatus[]) => {
  unscheduledCard.hidden = problems.length === 0;
  return findingList("Pods waiting for a node", problems, unscheduledOpened);
});
const showTotals = region(byId("totals", HTMLElement), (totals: [term: string, value: string, rest: string][]) =>
  totals.map(([term, value, rest]) => fact(term, element("b", "", value), rest)),
);
let unscheduled: readonly ProblemStatus[] = [];
/** How far the server's clock is ahead of this one. */
let clockOffsetMs = 0;

function apply(update: PageUpdate, whole: boolean): void {
  clockOffsetMs = update.now - Date.now();
  const present = new Set(update.groups.map(({ id }) => id));
  for (const id of whole ? [...cards.keys()].filter((known) => !present.has(known)) : update.removedGroups) {
    cards.get(id)?.node.remove();
    cards.delete(id);
    dialog.groupChanged(id);
  }
  for (const group of update.groups) {
    const card = cards.get(group.id) ?? new GroupCard(group, (name) => dialog.open(group.id, name));
    if (whole || !cards.has(group.id)) byId("groups", HTMLElement).append(card.node);
    cards.set(group.id, card);
    card.update(group, update.now);
    dialog.groupChanged(group.id);
  }
  unscheduled = update.unscheduled?.problems ?? unscheduled;
  showUnscheduled(unscheduled);
  addUp();
  applyFilter();
  showLink("live", "Live");
}

function addUp(): void {
  const groups = [...cards.values()].map(({ group }) => group);
  const watched = groups.filter(podsKnown);
  const sum = (counts: number[]): string => counts.reduce((total, count) => total + count, 0).toLocaleString("en");
  const ifWatched = (value: string, rest: string): [string, string] =>
    watched.length > 0 ? [value, rest] : ["–", " not known"];
  const unwell = groups.filter(groupNeedsAttention).length;
  const pods = watched.map((group) => group.pods);
  showTotals([
    ["Groups well", `${groups.length - unwell}`, `/${groups.length}`],
    ["Nodes ready", sum(groups.map(({ nodes }) => nodes.ready)), `/${sum(groups.map(({ nodes }) => nodes.total))}`],
    ["Pods ready", ...ifWatched(sum(pods.map(({ ready }) => ready)), `/${sum(pods.map(({ total }) => total))}`)],
    ["Waiting for a node", ...ifWatched(sum(unscheduled.map(({ count }) => count)), "")],
    ["Problems", ...ifWatched(sum(watched.map(({ problems }) => problems.filter(needsAttention).length)), "")],
    ["Scale-down blockers", ...ifWatched(sum(watched.map(({ blockers }) => blockers.length)), "")],
  ]);
}

function applyFilter(): void {
  const text = filter.value.trim().toLowerCase();
  for (const card of cards.values()) {
    card.node.hidden = !card.matches(text) || (attention.checked && !groupNeedsAttention(card.group));
  }
  byId("nothing", HTMLElement).hidden = [...cards.values()].some(({ node }) => !node.hidden);
}

function showLink(state: "live" | "lost", text: string): void {
  if (document.body.dataset.link === state) return;
  document.body.dataset.link = state;
  byId("link", HTMLElement).textContent = text;
}

filter.addEventListener("input", applyFilter);
attention.addEventListener("input", applyFilter);
setInterval(() => {
  // Without a connection, stretching the last size up to now would be a guess.
  if (document.hidden || document.body.dataset.link !== "live") return;
  for (const card of cards.values()) card.drawChart(Date.now() + clockOffsetMs);
}, CHART_REDRAW_MS);
connect({ updated: apply, disconnected: () => showLink("lost", "Disconnected") });

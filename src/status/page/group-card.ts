import type { MemberFacts, PageChanges, PageGroup } from "../http/page-types.js";
import type { BlockerStatus, ProblemStatus } from "../types.js";
import { podsKnown, workloadName } from "../wording.js";
import { groupLink, link, memberLink } from "./address.js";
import { element, keyed, patch, type Child } from "./dom.js";
import { findingKey } from "./finding-key.js";
import { badge, findingItem, loadMeters, meter } from "./findings.js";
import { Lists } from "./lists.js";
import { MemberTiles } from "./member-tiles.js";
import { Search } from "./search.js";
import { sizeChart } from "./size-chart.js";
import { isUnwell, notesOf, standingOf, toneOf, worstFirst, type Member } from "./standing.js";

const LABELS: Readonly<Record<string, string>> = {
  DriverReachable: "Driver",
  MachinesReady: "Machines",
  WorkloadsHealthy: "Workloads",
  UpToDate: "Up to date",
  CanGrow: "Can grow",
};
const PLACES_NAMED = 3;
const NO_FACTS = { aliases: [], notes: [], marks: [], pods: {} };

export class GroupCard {
  readonly node = element("section", "card");
  group: PageGroup;
  /** Worst first. */
  members: readonly Member[] = [];
  readonly #chart = element("figure", "chart");
  readonly #tiles: MemberTiles;
  readonly #lists = new Lists(() => this.#draw());
  #search = new Search("");
  #isLeaving = false;
  #drawnFor: string | undefined;

  constructor(group: PageGroup) {
    this.group = group;
    this.#tiles = new MemberTiles(group.id);
    this.node.ariaLabel = group.id;
    keyed(group.id, this.node).append(this.#chart, this.#tiles.node);
  }

  update({ facts, ...group }: PageChanges["groups"][number]): void {
    const known = new Map<string, MemberFacts>([...this.members, ...facts].map((each) => [each.name, each]));
    this.group = group;
    this.members = worstFirst(group.tiles.map((tile) => ({ ...NO_FACTS, ...known.get(tile.name), ...tile })));
    this.#drawnFor = undefined;
  }

  matches(search: Search): boolean {
    const { id, driver, conditions, unmatched, idleHosts, problems, blockers } = this.group;
    const doubts = conditions.filter(({ status }) => status !== "True");
    return (
      search.matches(id, driver, ...doubts.flatMap(({ reason, message }) => [reason, message])) ||
      [...unmatched, ...idleHosts].some((machine) => search.matches(...Object.values<string>({ ...machine }))) ||
      [...problems, ...blockers].some((finding) => search.matchesCause(finding)) ||
      search.members(this.group, this.members).size > 0
    );
  }

  /** Draws only what has changed. Links hold the rest of the address, so they follow `addressKey`. */
  show(search: Search, isLeaving: boolean, addressKey: string, now: number): void {
    patch(this.#chart, ...sizeChart(this.group, now));
    const key = `${isLeaving} ${addressKey}`;
    if (key === this.#drawnFor) return;
    this.#drawnFor = key;
    this.#search = search;
    this.#isLeaving = isLeaving;
    this.#draw();
  }

  #draw(): void {
    const { group, members } = this;
    const search = this.#search;
    const matches = search.members(group, members);
    const notes = notesOf(group).map(([text, tone]) => element("p", `note ${tone}`, text));
    const current = group.nodes.total - group.outdated;
    const progress = meter("Members up to date", `${current}/${group.nodes.total}`, current, group.nodes.total);
    const isNotable = (member: Member): boolean =>
      matches.has(member.name) || isUnwell(member) || member.marks.some((mark) => mark !== "outdated");
    this.node.dataset.standing = standingOf(group);
    this.#tiles.update(members, matches);
    patch(
      this.node,
      heading(group, this.#isLeaving),
      this.#chart,
      this.#tiles.node,
      podsKnown(group) && loadMeters(group),
      group.outdated > 0 && keyed("progress", element("dl", "meters", progress)),
      notes.length > 0 && element("div", "notes", ...notes),
      this.#lists.titled({
        name: "Members",
        items: members.filter(isNotable),
        isMatch: ({ name }) => matches.has(name),
        draw: (member) => memberItem(group.id, member, matches.get(member.name)),
      }),
      this.#findingList("Problems", group.problems),
      this.#findingList("Would block a scale-down", group.blockers),
      this.#machineList("Unmatched machines", group.unmatched, ({ reason }) => reason),
      this.#machineList(
        "Hosts that are off",
        group.idleHosts.toSorted((a, b) => Number(!a.obstacle) - Number(!b.obstacle)),
        ({ obstacle }) => obstacle,
      ),
    );
  }

  #findingList(name: string, items: readonly (ProblemStatus | BlockerStatus)[]): Child {
    const search = this.#search;
    const places = new Map<string, [member: string, pod?: string][]>(items.map((item) => [findingKey(item), []]));
    for (const member of this.members) {
      for (const [key, pods] of Object.entries(member.pods)) {
        for (const pod of pods.length > 0 ? pods : [undefined]) places.get(key)?.push([member.name, pod]);
      }
    }
    const hitsOf = (finding: ProblemStatus | BlockerStatus): [string, string?][] =>
      (places.get(findingKey(finding)) ?? []).filter(([, pod]) => pod && search.matchesPod(finding, pod));
    return this.#lists.titled({
      name,
      className: "findings",
      items,
      isMatch: (finding) => search.matchesCause(finding) || hitsOf(finding).length > 0,
      draw: (finding) => {
        const all = [...new Set([...hitsOf(finding), ...(places.get(findingKey(finding)) ?? [])])];
        const where = all
          .slice(0, PLACES_NAMED)
          .map(([member, pod]) => element("span", "", pod ? `${pod} on ` : "on ", memberLink(this.group.id, member)));
        const rest = all.length > PLACES_NAMED && link({ q: workloadName(finding) }, "find the others");
        return findingItem(finding, all.length > 0 ? [...where, rest] : undefined);
      },
    });
  }

  #machineList<Machine extends { readonly name: string; readonly state: string }>(
    name: string,
    items: readonly Machine[],
    noteOf: (machine: Machine) => string | undefined,
  ): Child {
    return this.#lists.titled({
      name,
      className: "tight",
      items,
      isMatch: (machine) => this.#search.matches(...Object.values<string>(machine)),
      draw(machine) {
        const note = element("span", "detail", [machine.state, noteOf(machine)].filter(Boolean).join(": "));
        return keyed(machine.name, element("li", "headline", machine.name, note));
      },
    });
  }
}

function memberItem(groupId: string, member: Member, hit: string | undefined): HTMLElement {
  const { name, state, notes } = member;
  const label = isUnwell(member) && badge(state === "failed" || state === "not-ready" ? "error" : "warning", state);
  const detail = element("p", "detail", [...notes, hit].filter(Boolean).join("; "));
  return keyed(name, element("li", "", element("p", "headline", label, memberLink(groupId, name)), detail));
}

function heading(group: PageGroup, isLeaving: boolean): HTMLElement {
  const { id, driver, kind, paused, nodes, minSize, maxSize, notLoaded } = group;
  const chips = group.conditions.map((condition) => {
    const { type, status, reason, message } = condition;
    const chip = element("li", `chip ${toneOf(condition, group)}`, LABELS[type] ?? type);
    chip.title = `${type} is ${status} since ${new Date(condition.lastTransitionTime).toLocaleString()}: ${message || reason}`;
    if (status === "False" && type !== "Drainable")
      chip.append(`: ${reason.replace(/^(Driver|Machines?)(?=[A-Z])/, "")}`);
    return chip;
  });
  const badges = [
    paused && badge("warning", "paused"),
    isLeaving && badge("warning", "removed from the configuration"),
  ];
  const size = notLoaded === undefined ? [element("b", "", `${nodes.ready}`), `/${nodes.total} ready`] : ["not loaded"];
  return element(
    "header",
    "",
    element("h2", "", groupLink(id), ...badges),
    element("p", "size", ...size),
    element("p", "detail", `${driver} · ${kind}`),
    element("p", "detail limits", `min ${minSize} · max ${maxSize}`),
    element("ul", "chips", ...chips),
  );
}

import type { Condition } from "../types.js";
import type { PageGroup } from "../http/page-types.js";
import { podsKnown, workloadName } from "../wording.js";
import { element, fill, region, type Child } from "./dom.js";
import { findingList, loadMeters } from "./findings.js";
import { MemberTiles } from "./member-tiles.js";
import { sizeChart } from "./size-chart.js";

type Tone = "ok" | "error" | "warning" | "busy" | "blocker" | "unknown";
type Facts = Omit<PageGroup, "tiles" | "history">;

const LABELS: Readonly<Record<string, string>> = {
  DriverReachable: "Driver",
  MachinesReady: "Machines",
  WorkloadsHealthy: "Workloads",
  Drainable: "Drainable",
};
const UNMATCHED_NAMED = 5;

export class GroupCard {
  readonly node: HTMLElement;
  group: PageGroup;
  readonly #chart = element("figure", "chart");
  readonly #tiles: MemberTiles;
  readonly #opened = new Set<string>();
  readonly #regions: ((group: Facts) => void)[] = [];

  constructor(group: PageGroup, selectMember: (name: string) => void) {
    this.group = group;
    this.#tiles = new MemberTiles(selectMember);
    const part = <Data>(pick: (group: Facts) => Data, draw: (data: Data) => Child[]): HTMLElement => {
      const node = element("div", "part");
      const show = region(node, draw);
      this.#regions.push((current) => show(pick(current)));
      return node;
    };
    this.node = element(
      "section",
      "card",
      part((current) => current, heading),
      this.#chart,
      this.#tiles.node,
      part(
        (current) => podsKnown(current) && current,
        (load) => [load && loadMeters(load)],
      ),
      part(notesOf, (notes) => notes.map(([tone, text]) => element("p", `note ${tone}`, text))),
      part(
        ({ problems }) => problems,
        (problems) => findingList("Problems", problems, this.#opened),
      ),
      part(
        ({ blockers }) => blockers,
        (blockers) => findingList("Would block a scale-down", blockers, this.#opened),
      ),
    );
    this.node.ariaLabel = group.id;
  }

  update(group: PageGroup, now: number): void {
    const { tiles, history, ...facts } = group;
    this.group = group;
    for (const show of this.#regions) show(facts);
    this.#tiles.update(tiles);
    this.drawChart(now);
  }

  drawChart(now: number): void {
    fill(this.#chart, ...sizeChart(this.group, now));
  }

  /** `text` is in lower case. */
  matches(text: string): boolean {
    const { id, driver, tiles, problems, blockers } = this.group;
    const has = (candidate: string): boolean => candidate.toLowerCase().includes(text);
    return (
      [id, driver].some(has) ||
      tiles.some(({ name }) => has(name)) ||
      problems.some((problem) => has(problem.class)) ||
      [...problems, ...blockers].some((finding) => has(workloadName(finding)))
    );
  }
}

export function groupNeedsAttention(group: Facts): boolean {
  const tones = group.conditions.map((condition) => toneOf(condition, group));
  return tones.includes("error") || tones.includes("warning") || group.notLoaded !== undefined;
}

function toneOf({ type, status, reason }: Condition, { problems }: Facts): Tone {
  if (status !== "False") return status === "True" ? "ok" : "unknown";
  if (type === "Drainable") return "blocker";
  if (type === "WorkloadsHealthy") return problems[0]?.severity === "error" ? "error" : "warning";
  return reason === "Provisioning" ? "busy" : "error";
}

function heading(group: Facts): Child[] {
  const { id, driver, kind, paused, nodes, minSize, maxSize, notLoaded } = group;
  const chips = group.conditions.map((condition) => {
    const chip = element("li", `chip ${toneOf(condition, group)}`, LABELS[condition.type] ?? condition.type);
    const since = new Date(condition.lastTransitionTime).toLocaleString();
    chip.title = `${condition.type} is ${condition.status} since ${since}: ${condition.message || condition.reason}`;
    return chip;
  });
  const name = element("h2", "", id, paused && element("span", "badge warning", "paused"));
  const size = notLoaded === undefined ? [element("b", "", `${nodes.ready}`), `/${nodes.total} ready`] : ["not loaded"];
  return [
    element(
      "header",
      "",
      name,
      element("p", "size", ...size),
      element("p", "detail", `${driver} · ${kind}`),
      element("p", "detail limits", `min ${minSize} · max ${maxSize}`),
    ),
    element("ul", "chips", ...chips),
  ];
}

/** What the lists of problems and blockers do not say already. */
function notesOf(group: Facts): [tone: Tone, text: string][] {
  const notes = new Map<string, Tone>();
  for (const condition of group.conditions) {
    const { type, status, message } = condition;
    const tone = toneOf(condition, group);
    if (status === "True" || tone === "busy") continue;
    if (status === "False" && (type === "WorkloadsHealthy" || type === "Drainable")) continue;
    notes.set(message, tone);
  }
  const { unmatched, outdated } = group;
  for (const { name, state, reason } of unmatched.slice(0, UNMATCHED_NAMED)) {
    notes.set(`Unmatched machine ${name} (${state}): ${reason}`, "warning");
  }
  const unnamed = unmatched.length - UNMATCHED_NAMED;
  if (unnamed > 0) notes.set(`Further unmatched machines: ${unnamed}`, "warning");
  if (outdated > 0) notes.set(`Members made from an older machine or userData: ${outdated}`, "unknown");
  return [...notes].map(([text, tone]) => [tone, text]);
}

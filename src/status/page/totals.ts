import type { Abandoned } from "../types.js";
import { podsKnown } from "../wording.js";
import { element, fact } from "./dom.js";
import type { GroupCard } from "./group-card.js";
import { countProblems, standingOf } from "./standing.js";

/** The figures at the top. One that rests on something unknown says so, or is left out. */
export function totals(cards: readonly GroupCard[], waitingPods: number, abandoned?: Abandoned): HTMLElement[] {
  const groups = cards.map(({ group }) => group);
  const watched = groups.filter(podsKnown);
  const sum = (counts: number[]): string => counts.reduce((total, count) => total + count, 0).toLocaleString("en");
  const ifWatched = (value: string, rest: string): [string, string] =>
    watched.length > 0 ? [value, rest] : ["–", " not known"];
  const standings = groups.map(standingOf);
  const unknown = standings.filter((standing) => standing === "unknown").length;
  const doubt = (...types: string[]): boolean =>
    groups.some(({ conditions }) =>
      conditions.some(
        ({ type, status, reason }) => types.includes(type) && status === "Unknown" && reason !== "WatchOff",
      ),
    );
  const nodes = groups.map((group) => group.nodes);
  const pods = watched.map((group) => group.pods);
  const figures: [term: string, value: string, rest: string][] = [
    [
      "Groups well",
      `${standings.filter((standing) => standing === "ok").length}`,
      `/${groups.length}${unknown > 0 ? `, ${unknown} not known` : ""}`,
    ],
    [
      "Nodes ready",
      sum(nodes.map(({ ready }) => ready)),
      `/${sum(nodes.map(({ total }) => total))}${doubt("MachinesReady") ? " last known" : ""}`,
    ],
    ["Pods ready", ...ifWatched(sum(pods.map(({ ready }) => ready)), `/${sum(pods.map(({ total }) => total))}`)],
    ["Waiting for a node", ...ifWatched(sum([waitingPods]), "")],
    [
      "Problems",
      sum([abandoned?.groups.length ?? 0, ...cards.map(({ group, members }) => countProblems(group, members))]),
      doubt("MachinesReady", "WorkloadsHealthy") ? " last known" : "",
    ],
    ["Scale-down blockers", ...ifWatched(sum(watched.map(({ blockers }) => blockers.length)), "")],
  ];
  return figures.map(([term, value, rest]) => fact(term, element("b", "", value), rest));
}

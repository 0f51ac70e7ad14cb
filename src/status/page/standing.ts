// How well a group is: the colours, the order of the cards and the totals all follow from here.
import type { MemberFacts, PageGroup } from "../http/page-types.js";
import type { Condition, MemberState } from "../types.js";
import { boundsNotes, isRoutine, needsAttention } from "../wording.js";

/** Worst first. `off` is what nobody asked kubellows to watch. */
const TONES = ["error", "warning", "unknown", "busy", "blocker", "off", "ok"] as const;
const STATES: readonly MemberState[] = ["failed", "not-ready", "degraded", "coming", "deleting", "ready"];

type Tone = (typeof TONES)[number];
export type Member = PageGroup["tiles"][number] & MemberFacts;

export function toneOf(condition: Condition, { problems, waitingPods }: PageGroup): Tone {
  const { type, status, reason } = condition;
  if (status === "True") return "ok";
  if (status === "Unknown") return reason === "WatchOff" ? "off" : "unknown";
  if (type === "Drainable") return "blocker";
  if (type === "WorkloadsHealthy") return problems[0]?.severity === "error" ? "error" : "warning";
  if (type === "CanGrow" && isRoutine(condition)) return waitingPods > 0 ? "warning" : "busy";
  if (type === "UpToDate" && reason === "Blocked") return "warning";
  return isRoutine(condition) ? "busy" : "error";
}

/** The last known problems count too, so that losing sight of a group never makes it look better. */
export function standingOf(group: PageGroup): "error" | "warning" | "unknown" | "ok" {
  const tones: string[] = [
    ...group.conditions.map((condition) => toneOf(condition, group)),
    ...group.problems.map(({ severity }) => severity),
  ];
  return (["error", "warning", "unknown"] as const).find((tone) => tones.includes(tone)) ?? "ok";
}

export function rankOf(tone: Tone): number {
  return TONES.indexOf(tone);
}

export function worstFirst(members: readonly Member[]): Member[] {
  const rank = ({ state, marks }: Member): number =>
    STATES.indexOf(state) * 2 + Number(marks.every((mark) => mark === "outdated"));
  return members.toSorted((a, b) => rank(a) - rank(b));
}

export function isUnwell({ state, marks }: Member): boolean {
  return state === "failed" || state === "not-ready" || marks.includes("troubled");
}

/** Unwell members, problems of workloads, and faults of the group that those do not already stand for. */
export function countProblems(group: PageGroup, members: readonly Member[]): number {
  const faults = group.conditions
    .filter((condition) => ["error", "warning"].includes(toneOf(condition, group)))
    .map(({ type }) => type);
  const isEcho = (type: string): boolean =>
    type === "MachinesReady" ||
    type === "WorkloadsHealthy" ||
    (type === "CanGrow" && (faults.includes("MachinesReady") || faults.includes("DriverReachable")));
  const own = faults.filter((type) => !isEcho(type));
  return members.filter(isUnwell).length + group.problems.filter(needsAttention).length + own.length;
}

/** What the lists and the page's banner do not say already, worst first. */
export function notesOf(group: PageGroup): [text: string, tone: Tone][] {
  const notes = new Map<string, Tone>();
  for (const condition of group.conditions) {
    const { type, status, reason, message } = condition;
    const isListed = status === "False" && ["MachinesReady", "WorkloadsHealthy", "Drainable"].includes(type);
    const isInBanner = status === "Unknown" && reason.startsWith("Watch") && reason !== "WatchOff";
    const tone = toneOf(condition, group);
    if (status === "True" || isListed || isInBanner || (type === "CanGrow" && tone === "busy")) continue;
    notes.set(message, tone);
  }
  for (const note of boundsNotes(group)) notes.set(note, "off");
  return [...notes].sort(([, a], [, b]) => rankOf(a) - rankOf(b));
}

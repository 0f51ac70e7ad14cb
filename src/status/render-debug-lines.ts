import type { WatchHealth } from "../cluster/types.js";
import type { GroupView } from "../groups/types.js";
import { plainText, plural } from "../support/text.js";
import type { Census } from "./census.js";
import type { DebugLines } from "./debug-lines.js";
import type { BlockerStatus, GroupSummary, ProblemStatus } from "./types.js";
import { growthObstacleOf } from "./growth.js";
import { boundsNotes, describeFinding, describeRetiring } from "./wording.js";

const FULL_BYTES = 2048;
const BRIEF_BYTES = 256;
const ITEM_BYTES = 300;
const SEPARATOR = " | ";

/** A finding is made into text only if there may be room for it, since a group can have thousands. */
type Item = string | ProblemStatus | BlockerStatus;

// A finding outlives many pod events, and cleaning its text is most of what a line costs.
const findingTexts = new WeakMap<object, string>();

export function renderDebugLines(view: GroupView, census: Census, group: GroupSummary, pods: WatchHealth): DebugLines {
  const head = `${group.id}: ${sizePart(group)}${SEPARATOR}${podsPart(group, pods)}`;
  const items = itemsOf(view, census, group);
  const texts: string[] = [];
  let length = 0;
  for (const item of items) {
    if (length > FULL_BYTES) break;
    const text = textOf(item);
    texts.push(text);
    length += text.length;
  }
  return { full: fit(head, texts, items.length, FULL_BYTES), brief: fit(head, texts, items.length, BRIEF_BYTES) };
}

function sizePart({ nodes, minSize, maxSize, paused }: GroupSummary): string {
  return `${nodes.ready}/${nodes.total} nodes ready (min ${minSize}, max ${maxSize}${paused ? ", paused" : ""})`;
}

function podsPart({ pods }: GroupSummary, { state }: WatchHealth): string {
  const counts = `${pods.ready}/${pods.total} pods ready`;
  return {
    fresh: counts,
    stale: `${counts} (stale)`,
    unsynced: "pods not synced yet",
    forbidden: "pods not watched (forbidden)",
    off: "pods not watched",
  }[state];
}

/** Worst first. Pods that are merely starting or stopping are left out: the counts show them. */
function itemsOf(view: GroupView, census: Census, group: GroupSummary): Item[] {
  const { driver, notLoaded, stalled, rollout, lastFailure } = view;
  const { failed, notReady, troubled, retiring } = census;
  const cannotGrow = group.waitingPods > 0 ? growthObstacleOf(view) : undefined;
  const [leaving] = retiring;
  const problems = (severity: string): Item[] => group.problems.filter((problem) => problem.severity === severity);
  const when = (applies: boolean, item: Item): Item[] => (applies ? [item] : []);
  const members = (some: readonly unknown[]): string => plural(some.length, "member");
  const failure = failed[0]?.failure;
  return [
    ...(driver.state === "failing" ? [`error driver failing (${driver.message})`] : []),
    ...(stalled ? [`error stalled (${stalled.reason}: ${stalled.message})`] : []),
    ...when(notLoaded !== undefined, `warning not loaded (${notLoaded})`),
    ...when(failed.length > 0, `error ${members(failed)} failed (${failure?.code}: ${failure?.message})`),
    ...(lastFailure && failed.length === 0 ? [`error cannot grow (${lastFailure.code}: ${lastFailure.message})`] : []),
    ...when(rollout?.reason === "Halted", `error rollout halted (${rollout?.message})`),
    ...(cannotGrow ? [`warning ${plural(group.waitingPods, "pod")} waiting, cannot grow (${cannotGrow.reason})`] : []),
    ...problems("error"),
    ...when(notReady.length > 0, `warning ${members(notReady)} not ready (${notReady[0]?.name})`),
    ...when(troubled.length > 0, `warning ${members(troubled)} in trouble (${troubled[0]?.trouble})`),
    ...problems("warning"),
    ...when(group.unmatched.length > 0, `warning ${plural(group.unmatched.length, "unmatched machine")}`),
    ...when(rollout?.reason === "Blocked", `warning rollout blocked (${rollout?.message})`),
    ...group.blockers,
    ...(leaving?.retiring
      ? [`info ${members(retiring)} retiring (${leaving.name}: ${describeRetiring(leaving.retiring)})`]
      : []),
    ...when(group.outdated > 0, `info ${plural(group.outdated, "member")} outdated`),
    ...when(census.held > 0, `info ${plural(census.held, "member")} held`),
    ...when(census.cordoned > 0, `info ${plural(census.cordoned, "member")} cordoned`),
    ...boundsNotes(group).map((note) => `info ${note}`),
  ];
}

function textOf(item: Item): string {
  if (typeof item === "string") return quotable(item);
  let text = findingTexts.get(item);
  if (text === undefined) {
    text = quotable(`${"severity" in item ? item.severity : "blocker"} ${describeFinding(item)}`);
    findingTexts.set(item, text);
  }
  return text;
}

/** The head, as many whole items as fit, and a count of the rest. The worst item is shortened rather than left out. */
function fit(head: string, texts: readonly string[], itemCount: number, limit: number): string {
  const more = (shown: number): string => (shown < itemCount ? `${SEPARATOR}+${itemCount - shown} more` : "");
  let line = head;
  let used = Buffer.byteLength(head);
  let shown = 0;
  for (const text of texts) {
    const room = limit - used - SEPARATOR.length - more(shown + 1).length;
    const bytes = Buffer.byteLength(text);
    if (bytes > room && shown > 0) break;
    line += SEPARATOR + (bytes > room ? cut(text, room) : text);
    used += SEPARATOR.length + bytes;
    shown++;
  }
  return line + more(shown);
}

/** Nothing that a JSON printer would escape as a quote or a line, and nothing that looks like our separator. */
function quotable(text: string): string {
  const plain = plainText(text).replaceAll('"', "'");
  return cut(plain.replace(/[\\|]/g, "/"), ITEM_BYTES);
}

function cut(text: string, maxBytes: number): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  // encodeInto never splits a character.
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(Math.max(maxBytes - 3, 0)));
  return `${text.slice(0, read)}...`;
}

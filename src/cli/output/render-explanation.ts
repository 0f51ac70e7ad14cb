import type { NodeExplanation, PodExplanation } from "../../status/explain/types.js";
import { plainText } from "../../support/text.js";
import { renderTable, type Cell } from "./table.js";

// More than these would push the advice off the screen. `-o wide` shows all.
const MOST_GROUPS = 12;

interface Options {
  readonly wide: boolean;
  readonly coloured: boolean;
}

export function renderPodExplanation(pod: PodExplanation, { wide, coloured }: Options): string {
  const { namespace, name, summary, schedulerMessage, groups } = pod;
  const shown = wide ? groups : groups.slice(0, MOST_GROUPS);
  const rows = shown.map(({ id, reason, message }): Cell[] => [
    id,
    { text: reason, colour: reason === "Fits" ? "green" : "yellow" },
    message,
  ]);
  const more =
    shown.length < groups.length
      ? line(`${groups.length - shown.length} more groups are no closer; -o wide shows them.`)
      : "";
  return paragraphs([
    line(`Pod ${namespace}/${name}: ${summary}`) +
      (schedulerMessage && line(`The scheduler says: ${schedulerMessage}`)),
    rows.length > 0 ? renderTable(["GROUP", "VERDICT", "MESSAGE"], rows, coloured) + more : "",
    ...closing(pod),
  ]);
}

export function renderNodeExplanation(node: NodeExplanation, { coloured }: Options): string {
  const rows = node.reasons.map(({ reason, message }): Cell[] => [{ text: reason, colour: "yellow" }, message]);
  return paragraphs([
    line(`Node ${node.name}${node.group === undefined ? "" : ` of ${node.group}`}: ${node.summary}`),
    rows.length > 0 ? renderTable(["REASON", "MESSAGE"], rows, coloured) : "",
    ...closing(node),
  ]);
}

function closing({ notJudged, advice }: PodExplanation | NodeExplanation): string[] {
  const list = (title: string, items: readonly string[]): string =>
    items.length > 0 ? `${title}:\n${items.map((item) => `  - ${line(item)}`).join("")}` : "";
  return [list("Not judged", notJudged), list("What would help", advice)];
}

function line(text: string): string {
  return `${plainText(text, 1000)}\n`;
}

function paragraphs(texts: readonly string[]): string {
  return texts.filter(Boolean).join("\n");
}

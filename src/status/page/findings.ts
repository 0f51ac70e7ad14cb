import type { BlockerStatus, Load, ProblemStatus } from "../types.js";
import { describeUsage, workloadName } from "../wording.js";
import { element, fact, type Child } from "./dom.js";

const SHOWN_AT_FIRST = 4;

/** A titled list of problems or blockers, or nothing. `opened` remembers, between redraws, which lists are unfolded. */
export function findingList(
  title: string,
  findings: readonly (ProblemStatus | BlockerStatus)[],
  opened: Set<string>,
): Child[] {
  if (findings.length === 0) return [];
  const heading = element("h3", "", title);
  const list = element("ul", "findings", ...findings.slice(0, SHOWN_AT_FIRST).map(findingItem));
  const rest = findings.slice(SHOWN_AT_FIRST);
  const unfold = (): void => list.append(...rest.map(findingItem));
  if (rest.length === 0 || opened.has(title)) {
    unfold();
    return [heading, list];
  }
  const more = element("button", "more", `Show ${rest.length} more`);
  more.addEventListener("click", () => {
    opened.add(title);
    unfold();
    more.remove();
  });
  return [heading, list, more];
}

function findingItem(finding: ProblemStatus | BlockerStatus): HTMLElement {
  const [cause, tone, container] =
    "class" in finding ? [finding.class, finding.severity, finding.container] : [finding.reason, "blocker", ""];
  const badge = element("span", `badge ${tone}`, cause);
  badge.title = tone;
  const item = element(
    "li",
    "",
    element(
      "p",
      "headline",
      badge,
      element("span", "workload", workloadName(finding)),
      finding.count > 1 && element("span", "count", `×${finding.count}`),
    ),
    element("p", "detail", [container, finding.message].filter(Boolean).join(": ")),
  );
  if (finding.examplePods.length > 0) item.title = `For example: ${finding.examplePods.join(", ")}`;
  return item;
}

/** Ready pods, and requests against what is allocatable. */
export function loadMeters({ pods, requested, allocatable }: Pick<Load, "pods" | "requested" | "allocatable">): Child {
  const usage = (label: string, resource: "cpu" | "memory" | "gpu"): HTMLElement => {
    const [used, available] = [requested[resource], allocatable[resource]];
    return meter(label, describeUsage(resource, used, available), used, available);
  };
  return element(
    "dl",
    "meters",
    meter("Pods ready", `${pods.ready}/${pods.total}`, pods.ready, pods.total),
    usage("CPU", "cpu"),
    usage("Memory", "memory"),
    allocatable.gpu > 0 && usage("GPU", "gpu"),
  );
}

function meter(label: string, text: string, part: number, whole: number): HTMLElement {
  const level = element("i", "");
  level.style.width = `${whole > 0 ? Math.min(part / whole, 1) * 100 : 0}%`;
  return fact(label, text, element("span", "bar", level));
}

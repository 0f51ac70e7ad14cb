import type { BlockerStatus, Load, ProblemStatus } from "../types.js";
import { describeUsage, workloadName } from "../wording.js";
import { element, fact, keyed, type Child } from "./dom.js";
import { findingKey } from "./finding-key.js";

export function badge(tone: string, text: string): HTMLElement {
  return element("span", `badge ${tone}`, text);
}

/** A problem or a blocker. `where` takes the place of the plain list of its example pods. */
export function findingItem(finding: ProblemStatus | BlockerStatus, where?: Child[]): HTMLElement {
  const [cause, tone, container] =
    "class" in finding ? [finding.class, finding.severity, finding.container] : [finding.reason, "blocker", ""];
  const label = badge(tone, cause);
  label.title = tone;
  const item = element(
    "li",
    "",
    element(
      "p",
      "headline",
      label,
      element("span", "workload", workloadName(finding)),
      finding.count > 1 && element("span", "count", `×${finding.count}`),
    ),
    element("p", "detail", [container, finding.message].filter(Boolean).join(": ")),
    element("p", "detail where", ...(where ?? [finding.examplePods.join(", ")])),
  );
  return keyed(findingKey(finding), item);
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

export function meter(label: string, text: string, part: number, whole: number): HTMLElement {
  const level = element("i", "");
  level.style.width = `${whole > 0 ? Math.min(part / whole, 1) * 100 : 0}%`;
  return fact(label, text, element("span", "bar", level));
}

import type { Hurdles } from "./judge.js";

const MOST_ADVICE = 5;

const STEPS = {
  AtMaxSize: (id: string) => `Raise the maxSize of ${id}, or give it more hosts or addresses.`,
  Paused: (id: string) => `Take "paused: true" off ${id}.`,
  Failing: (id: string) => `Mend what makes ${id} fail; "kubellows status ${id}" shows more.`,
  TooLarge: (id: string) => `Lower the pod's requests to fit ${id}, or add a group of larger machines.`,
  Taint: (id: string) => `Give the pod a toleration for the taint of ${id}.`,
  NodeSelector: (id: string) =>
    `Change the pod's nodeSelector or node affinity, or add the label to the template of ${id}.`,
  Volume: (id: string) => `Give the pod a volume that a node of ${id} can reach, or add a group where its volume is.`,
  NamesHost: () => "Make room on the host that the pod needs, or bring that host up: no new node can stand in for it.",
  NoVolume: () => `Create the pod's claim, or give it a volume; "kubectl describe pvc" says what a claim waits for.`,
};

type Step = keyof typeof STEPS;

/**
 * Each line is enough by itself, as far as the pod was judged. The first has every step for the closest group. The
 * others are for groups that are one step away, and each kind of step is offered once.
 */
export function adviceOf(groups: readonly Hurdles[]): string[] {
  const [closest, ...others] = groups.map((group) => ({ id: group.id, steps: stepsFor(group) }));
  if (!closest) return [];
  if (closest.steps.length === 0) {
    return [
      `If ${closest.id} does not grow within a minute, see the pod's Events and the autoscaler's log: it may be down, backing off, or at a limit of its own.`,
    ];
  }
  const texts = closest.steps.map((step) => STEPS[step](closest.id));
  const lines = [texts.map((text, at) => (at === 0 ? text : also(text))).join(" ")];
  // A pod that is tied to a host has no use for another group.
  if (groups.some(namesHost)) return lines;
  const offered = new Set(closest.steps.length === 1 ? closest.steps : []);
  for (const { id, steps } of others) {
    const [step] = steps;
    if (!step || steps.length > 1 || offered.has(step)) continue;
    offered.add(step);
    lines.push(STEPS[step](id));
  }
  return lines.slice(0, MOST_ADVICE);
}

function stepsFor(group: Hurdles): Step[] {
  if (namesHost(group)) return ["NamesHost"];
  return [
    ...group.misfits.map(({ reason, cause }) => cause?.() ?? reason),
    ...(group.obstacle ? [group.obstacle] : []),
  ];
}

function namesHost({ misfits }: Hurdles): boolean {
  return misfits.some(({ cause }) => cause?.() === "NamesHost");
}

function also(sentence: string): string {
  return `Also ${sentence.charAt(0).toLowerCase()}${sentence.slice(1)}`;
}

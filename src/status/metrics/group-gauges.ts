import type { Census } from "../census.js";
import type { GroupFigures, StatusModel } from "../model.js";
import type { Amounts, Finding, GroupSummary, ProblemStatus } from "../types.js";
import { podsKnown } from "../wording.js";

// A pod can bring a class of its own making, and each new label value is a new series for ever.
const CLASSES = new Set([
  ...["Evicted", "Failed", "NodeLost", "Terminating", "StuckTerminating", "Gated", "Unschedulable", "OOMKilled"],
  ...["CrashLoop", "InitFailed", "SidecarCrashLoop", "ImagePull", "ConfigError", "StartError", "Starting"],
  ...["GateBlocked", "NotReady", "Restarted"],
]);

const RETIRING_STEPS = ["Waiting", "Restarting", "Surging", "Draining", "Soaking", "Deleting"];
const CONDITION_STATUSES = ["True", "False", "Unknown"];

/** Label values are group ids and words of our own, so none needs escaping. */
type Sample = readonly [labels: string, value: number];
type Reader = (group: GroupSummary, census: Census, figures: GroupFigures) => number | readonly Sample[];

const loaded =
  (read: Reader): Reader =>
  (group, ...rest) =>
    group.notLoaded === undefined ? read(group, ...rest) : [];
const watched =
  (read: Reader): Reader =>
  (group, ...rest) =>
    podsKnown(group) ? read(group, ...rest) : [];

const GROUP_GAUGES: readonly [name: string, help: string, read: Reader][] = [
  ["group_loaded", "Whether the group's size is known.", (group) => Number(group.notLoaded === undefined)],
  ["group_paused", "Whether the group is paused.", (group) => Number(group.paused)],
  ["group_min_size", "The group's minimum size.", (group) => group.minSize],
  ["group_max_size", "The group's maximum size.", (group) => group.maxSize],
  ["group_target_size", "The group's target size.", loaded((group) => group.targetSize)],
  ["group_ready_members", "Members that are ready.", loaded((group) => group.nodes.ready)],
  [
    "group_outdated_members",
    "Members made from an older machine, userData, template or revision.",
    loaded((group) => group.outdated),
  ],
  ["group_unmatched_machines", "Listed machines that are no member.", loaded((group) => group.unmatched.length)],
  [
    "group_unready_members",
    "Members that have joined and are not ready now, the held ones apart.",
    loaded((_, { notReady }) => notReady.filter(({ held }) => !held).length),
  ],
  ["group_held_members", "Members that an operator holds.", loaded((_, { held }) => held)],
  ["group_cordoned_members", "Members whose Node is cordoned.", loaded((_, { cordoned }) => cordoned)],
  [
    "group_retiring_members",
    "Members being replaced, repaired or removed.",
    loaded((_, census) => stepSamples(census)),
  ],
  ["group_idle_hosts", "A pool's hosts that are off, by whether they can be switched on.", loaded(idleSamples)],
  [
    "group_above_max_size",
    "Whether it has more members than its maximum.",
    loaded((group) => Number(group.aboveMaxSize)),
  ],
  [
    "group_rollout_halted",
    "Whether replacement has halted.",
    loaded((_group, _census, { view }) => Number(view.rollout?.reason === "Halted")),
  ],
  [
    "group_last_launch_failed",
    "1 from a new member's failure until a machine joins or the configuration changes.",
    loaded((_group, _census, { view }) => Number(view.lastFailure !== undefined)),
  ],
  ["group_waiting_pods", "Pods without a node that would fit on a new one.", watched((group) => group.waitingPods)],
  ["group_pods", "Pods on the group's Nodes.", watched((group) => group.pods.total)],
  ["group_ready_pods", "Ready pods on the group's Nodes.", watched((group) => group.pods.ready)],
  ["group_requested", "Cores, bytes and GPUs that pods request.", watched((group) => amountSamples(group.requested))],
  ["group_allocatable", "Cores, bytes and GPUs that Nodes offer.", loaded((group) => amountSamples(group.allocatable))],
  ["group_members", "Members by phase.", loaded((_, census) => phaseSamples(census))],
  ["group_condition", "1 for the status that a condition has, else 0.", conditionSamples],
  ["workload_problems", "Pods affected by a problem.", watched((group) => countBy(group.problems, problemLabels))],
  [
    "scale_down_blockers",
    "Pods and Nodes that would block a scale-down.",
    watched((group) => countBy(group.blockers, ({ reason }) => `reason="${reason}"`)),
  ],
];

// Each has a sample of 0 from the start, or increase() would miss the first.
const GROUP_COUNTERS: typeof GROUP_GAUGES = [
  ["members_created_total", "Members that were asked for.", (_group, _census, { totals }) => totals.created],
  ["members_failed_total", "Members that failed to come up.", (_group, _census, { totals }) => totals.failed],
  ["members_removed_total", "Members that are gone.", (_group, _census, { totals }) => totals.removed],
];

/**
 * The gauges and counters of the status model, in Prometheus' text format. They have no samples while there is no model. With
 * prom-client, the thousands of series of a hundred groups would hold up RPCs for tens of milliseconds at each scrape.
 */
export function renderGroupGauges(model: StatusModel | undefined): string {
  const groups = model?.summaries() ?? [];
  const perGroup = (read: Reader): Sample[] =>
    groups.flatMap((figures): Sample[] => {
      const { summary, census } = figures;
      const group = `group="${summary.id}"`;
      const samples = read(summary, census, figures);
      if (typeof samples === "number") return [[group, samples]];
      return samples.map(([labels, value]) => [`${group},${labels}`, value]);
    });
  const unscheduled = model?.watches().pods.state === "fresh" ? model.unscheduled() : [];
  return [
    ...GROUP_GAUGES.map(([name, help, read]) => renderGauge(name, help, perGroup(read))),
    ...GROUP_COUNTERS.map(([name, help, read]) => renderGauge(name, help, perGroup(read), "counter")),
    renderGauge("unscheduled_pods", "Pods that wait for a node.", countBy(unscheduled, problemLabels)),
  ].join("");
}

export function renderGauge(name: string, help: string, samples: readonly Sample[], type = "gauge"): string {
  const lines = samples.map(([labels, value]) => `kubellows_${name}${labels && `{${labels}}`} ${value}\n`);
  return `# HELP kubellows_${name} ${help}\n# TYPE kubellows_${name} ${type}\n${lines.join("")}`;
}

function amountSamples(amounts: Amounts): Sample[] {
  return (["cpu", "memory", "gpu"] as const).map((resource) => [`resource="${resource}"`, amounts[resource]]);
}

function phaseSamples({ phases }: Census): Sample[] {
  return Object.entries(phases).map(([phase, count]) => [`phase="${phase}"`, count]);
}

function stepSamples({ retiring }: Census): Sample[] {
  return RETIRING_STEPS.map((step) => [
    `step="${step}"`,
    retiring.filter((member) => member.retiring?.step === step).length,
  ]);
}

function idleSamples({ idleHosts }: GroupSummary): Sample[] {
  const usable = idleHosts.filter(({ obstacle }) => obstacle === undefined).length;
  return [
    ['usable="true"', usable],
    ['usable="false"', idleHosts.length - usable],
  ];
}

function conditionSamples({ conditions }: GroupSummary): Sample[] {
  return conditions.flatMap(({ type, status }) =>
    CONDITION_STATUSES.map((each): Sample => [`condition="${type}",status="${each}"`, Number(status === each)]),
  );
}

function problemLabels(problem: ProblemStatus): string {
  return `class="${CLASSES.has(problem.class) ? problem.class : "Other"}",severity="${problem.severity}"`;
}

function countBy<Entry extends Finding>(findings: readonly Entry[], labelsOf: (finding: Entry) => string): Sample[] {
  const counts = new Map<string, number>();
  for (const finding of findings) {
    const labels = labelsOf(finding);
    counts.set(labels, (counts.get(labels) ?? 0) + finding.count);
  }
  return [...counts];
}

import { Gauge, type Registry } from "prom-client";
import type { Census } from "./census.js";
import type { StatusModel } from "./model.js";
import type { Finding, GroupSummary, ProblemStatus } from "./types.js";
import { podsKnown } from "./wording.js";

// A pod can bring a class of its own making, and each new label value is a new series for ever.
const CLASSES = new Set([
  ...["Evicted", "Failed", "NodeLost", "Terminating", "StuckTerminating", "Gated", "Unschedulable", "OOMKilled"],
  ...["CrashLoop", "InitFailed", "SidecarCrashLoop", "ImagePull", "ConfigError", "StartError", "Starting"],
  ...["GateBlocked", "NotReady", "Restarted"],
]);

type Sample = readonly [labels: Record<string, string>, value: number];
type Reader = (group: GroupSummary, census: Census) => number | readonly Sample[];

/** Registers the gauges that are read from the status model at each scrape. They are absent while there is none. */
export function registerGroupGauges(registry: Registry, model: () => StatusModel | undefined): void {
  const gauge = (name: string, help: string, labelNames: string[], read: (model: StatusModel) => Sample[]): Gauge =>
    new Gauge({
      name: `kubellows_${name}`,
      help,
      labelNames,
      registers: [registry],
      collect() {
        this.reset();
        const current = model();
        // Adding, because several findings can share their labels.
        for (const [labels, value] of current ? read(current) : []) this.inc(labels, value);
      },
    });
  const perGroup = (name: string, help: string, labelNames: string[], read: Reader): Gauge =>
    gauge(name, help, ["group", ...labelNames], (current) =>
      current.summaries().flatMap(({ summary, census }) => {
        const samples = read(summary, census);
        if (typeof samples === "number") return [[{ group: summary.id }, samples] as const];
        return samples.map(([labels, value]): Sample => [{ group: summary.id, ...labels }, value]);
      }),
    );
  const loaded =
    (read: Reader): Reader =>
    (group, census) =>
      group.notLoaded === undefined ? read(group, census) : [];
  const watched =
    (read: Reader): Reader =>
    (group, census) =>
      podsKnown(group) ? read(group, census) : [];

  const sizes: [name: string, help: string, read: Reader][] = [
    ["loaded", "Whether the group's size is known.", (group) => Number(group.notLoaded === undefined)],
    ["paused", "Whether the group is paused.", (group) => Number(group.paused)],
    ["min_size", "The group's minimum size.", (group) => group.minSize],
    ["max_size", "The group's maximum size.", (group) => group.maxSize],
    ["target_size", "The group's target size.", loaded((group) => group.targetSize)],
    ["ready_members", "Members that are ready.", loaded((group) => group.nodes.ready)],
    ["outdated_members", "Members made from an older machine or userData.", loaded((group) => group.outdated)],
    ["unmatched_machines", "Listed machines that are no member.", loaded((group) => group.unmatched.length)],
    ["pods", "Pods on the group's Nodes.", watched((group) => group.pods.total)],
    ["ready_pods", "Ready pods on the group's Nodes.", watched((group) => group.pods.ready)],
  ];
  for (const [name, help, read] of sizes) perGroup(`group_${name}`, help, [], read);

  const phases = loaded((_, census) => Object.entries(census.phases).map(([phase, count]) => [{ phase }, count]));
  perGroup("group_members", "Members by phase.", ["phase"], phases);
  perGroup("group_condition", "1 for the status that a condition has, else 0.", ["condition", "status"], (group) =>
    group.conditions.flatMap((condition) =>
      ["True", "False", "Unknown"].map((status): Sample => {
        return [{ condition: condition.type, status }, Number(condition.status === status)];
      }),
    ),
  );
  const problems = watched((group) => group.problems.map(problemSample));
  perGroup("workload_problems", "Pods affected by a problem.", ["class", "severity"], problems);
  const blockers = watched((group) => group.blockers.map((blocker) => sample({ reason: blocker.reason }, blocker)));
  perGroup("scale_down_blockers", "Pods and Nodes that would block a scale-down.", ["reason"], blockers);
  gauge("unscheduled_pods", "Pods that wait for a node.", ["class", "severity"], (current) =>
    current.watches().pods.state === "fresh" ? current.unscheduled().map(problemSample) : [],
  );
}

function problemSample(problem: ProblemStatus): Sample {
  return sample({ class: CLASSES.has(problem.class) ? problem.class : "Other", severity: problem.severity }, problem);
}

function sample(labels: Record<string, string>, { count }: Finding): Sample {
  return [labels, count];
}

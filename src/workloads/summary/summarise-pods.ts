import type { Budget } from "../pods/budget.js";
import { classifyPod } from "../pods/classify-pod.js";
import { blockerOf } from "../pods/blocker.js";
import type { Moment } from "../pods/moment.js";
import { isFinished } from "../pods/pod-state.js";
import type { PodList } from "./pod-list.js";
import { BLOCKERS, merge, PROBLEMS, sameEntry, sorted, type RollUp } from "./roll-up.js";
import type { PodRecord } from "../pods/slim-pod.js";
import type { Blocker, Problem, Usage, Workload, WorkloadSummary } from "../types.js";

export interface NodeFacts {
  readonly name: string;
  readonly lost: boolean;
  budgetsOf(pod: PodRecord): readonly Budget[];
}

export function summariseNode(pods: PodList, node: NodeFacts, moment: Moment): WorkloadSummary {
  const problems = new Map<string, Problem>();
  const blockers = new Map<string, Blocker>();
  let [total, ready, milliCpu, memory, gpu] = [0, 0, 0, 0, 0];
  pods.forEach((pod, key) => {
    const { profile, state } = pod;
    if (!isFinished(state)) {
      milliCpu += profile.milliCpu;
      memory += profile.memory;
      gpu += profile.gpu;
      // A pod that is being deleted still holds its resources, but nobody expects it to be ready.
      if (!state.deletion) total++;
      if (!state.deletion && state.ready && !node.lost && state.phase !== "Unknown") ready++;
    }
    for (const finding of classifyPod(state, node.lost, moment)) {
      // A lost node is one problem, whatever ran on it. Its pods are of many namespaces.
      const subject =
        finding.class === "NodeLost"
          ? { workload: { kind: "Node", namespace: "", name: node.name }, count: 1, examplePods: [key] }
          : subjectOf(key, pod);
      add(PROBLEMS, problems, { ...finding, ...subject });
    }
    const blocker = blockerOf(pod, node.budgetsOf(pod), moment);
    if (blocker) add(BLOCKERS, blockers, { ...blocker, ...subjectOf(key, pod) });
  });
  return {
    pods: { total, ready },
    requested: { cpu: milliCpu / 1000, memory, gpu },
    problems: sorted(PROBLEMS, problems),
    blockers: sorted(BLOCKERS, blockers),
  };
}

/** The requests that `summariseNode` counts, added up over many Nodes. */
export function requestsByNamespace(nodes: readonly PodList[]): Map<string, Usage> {
  const sums = new Map<string, { cpu: number; memory: number; gpu: number }>();
  for (const pods of nodes) {
    for (const { profile, state } of pods.records) {
      if (isFinished(state)) continue;
      let sum = sums.get(profile.namespace);
      if (!sum) sums.set(profile.namespace, (sum = { cpu: 0, memory: 0, gpu: 0 }));
      sum.cpu += profile.milliCpu / 1000;
      sum.memory += profile.memory;
      sum.gpu += profile.gpu;
    }
  }
  return sums;
}

/** Of pods that have no node, only those that the scheduler holds back are of interest. */
export function summariseUnscheduled(pods: PodList, moment: Moment): Problem[] {
  const problems = new Map<string, Problem>();
  pods.forEach((pod, key) => {
    if (!pod.state.held || pod.state.deletion) return;
    for (const finding of classifyPod(pod.state, false, moment))
      add(PROBLEMS, problems, { ...finding, ...subjectOf(key, pod) });
  });
  return sorted(PROBLEMS, problems);
}

/** `next`, made of the parts of `previous` that are equal, and `previous` itself if all are. Callers compare by identity. */
export function reuseSummary(previous: WorkloadSummary, next: WorkloadSummary): WorkloadSummary {
  const problems = reuse(PROBLEMS, previous.problems, next.problems);
  const blockers = reuse(BLOCKERS, previous.blockers, next.blockers);
  const { pods, requested } = next;
  const same =
    problems === previous.problems &&
    blockers === previous.blockers &&
    pods.total === previous.pods.total &&
    pods.ready === previous.pods.ready &&
    requested.cpu === previous.requested.cpu &&
    requested.memory === previous.requested.memory &&
    requested.gpu === previous.requested.gpu;
  return same ? previous : { pods, requested, problems, blockers };
}

function reuse<Entry extends Problem | Blocker>(
  kind: RollUp<Entry>,
  previous: readonly Entry[],
  next: readonly Entry[],
): readonly Entry[] {
  if (previous === next) return previous;
  return previous.length === next.length && previous.every((entry, i) => sameEntry(kind, entry, next[i]))
    ? previous
    : next;
}

function subjectOf(key: string, { profile }: PodRecord): { workload: Workload; count: number; examplePods: string[] } {
  const { namespace, owner } = profile;
  const name = key.slice(key.indexOf("/") + 1);
  return {
    workload: { kind: owner?.kind ?? "Pod", namespace, name: owner?.name ?? name },
    count: 1,
    examplePods: [name],
  };
}

function add<Entry extends Problem | Blocker>(kind: RollUp<Entry>, byKey: Map<string, Entry>, entry: Entry): void {
  const key = kind.keyOf(entry);
  const known = byKey.get(key);
  byKey.set(key, known ? merge(kind, known, entry) : entry);
}

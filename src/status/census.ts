import type { NodeIndex } from "../cluster/types.js";
import type { GroupView, MemberPhase, MemberView } from "../groups/types.js";
import { cached } from "../support/cached.js";
import { usageOf } from "../workloads/pods/usage.js";
import type { Amounts, BlockerStatus, Readiness } from "./types.js";

const NOTHING: Amounts = { cpu: 0, memory: 0, gpu: 0 };
const amountsOf = cached(usageOf);

/** One member, joined with its Node. */
export interface Standing {
  readonly ready: boolean;
  /** The Node whose pods count as this member's. */
  readonly podNode?: string;
  readonly allocatable: Amounts;
  readonly blocker?: BlockerStatus;
}

export function standingOf(member: MemberView, view: GroupView, nodes: NodeIndex | undefined): Standing {
  // A machine that is switched off on purpose would otherwise be reported as a lost Node.
  if (member.phase === "deleting") return { ready: false, allocatable: NOTHING };
  const template = view.config.template.allocatable;
  if (!nodes) {
    const up = member.phase === "running" || member.phase === "joined";
    if (!up) return { ready: false, allocatable: NOTHING };
    const ready = ["running", "unknown", undefined].includes(member.machineState);
    return { ready, podNode: member.nodeName ?? member.machineName ?? member.name, allocatable: amountsOf(template) };
  }
  if (member.nodeName === undefined) return { ready: false, allocatable: NOTHING };
  const node = nodes.byName(member.nodeName);
  return {
    ready: member.nodeReady,
    podNode: member.nodeName,
    allocatable: amountsOf(node?.allocatable ?? template),
    blocker: node?.scaleDownDisabled ? annotationBlocker(node.name) : undefined,
  };
}

function annotationBlocker(nodeName: string): BlockerStatus {
  return {
    reason: "ScaleDownDisabledAnnotation",
    workload: { kind: "Node", namespace: "", name: nodeName },
    count: 1,
    message: "annotated scale-down-disabled",
    examplePods: [],
  };
}

/** All that takes a walk over a group's members. Pod events leave it alone. */
export interface Census {
  readonly nodes: Readiness;
  readonly phases: Readonly<Record<MemberPhase, number>>;
  readonly outdated: number;
  readonly allocatable: Amounts;
  readonly podNodes: readonly string[];
  readonly blockers: readonly BlockerStatus[];
  readonly failed: readonly MemberView[];
  /** Have joined, and are not ready now. */
  readonly notReady: readonly MemberView[];
  readonly troubled: readonly MemberView[];
  readonly retiring: readonly MemberView[];
  readonly held: number;
  readonly cordoned: number;
}

export function takeCensus(view: GroupView, nodeIndex: NodeIndex | undefined): Census {
  const nodes = { total: 0, ready: 0 };
  const phases = { requested: 0, starting: 0, running: 0, joined: 0, failed: 0, deleting: 0 };
  const allocatable = { ...NOTHING };
  const podNodes: string[] = [];
  const blockers: BlockerStatus[] = [];
  const failed: MemberView[] = [];
  const notReady: MemberView[] = [];
  const troubled: MemberView[] = [];
  const retiring: MemberView[] = [];
  const marks = { outdated: 0, held: 0, cordoned: 0 };
  for (const member of view.members) {
    phases[member.phase]++;
    if (member.trouble !== undefined) troubled.push(member);
    if (member.retiring) retiring.push(member);
    if (member.phase === "deleting") continue;
    const standing = standingOf(member, view, nodeIndex);
    nodes.total++;
    if (standing.ready) nodes.ready++;
    else if (member.phase === "joined") notReady.push(member);
    if (member.phase === "failed") failed.push(member);
    if (member.outdated) marks.outdated++;
    if (member.held) marks.held++;
    if (member.cordoned) marks.cordoned++;
    if (standing.podNode !== undefined) podNodes.push(standing.podNode);
    if (standing.blocker) blockers.push(standing.blocker);
    allocatable.cpu += standing.allocatable.cpu;
    allocatable.memory += standing.allocatable.memory;
    allocatable.gpu += standing.allocatable.gpu;
  }
  // Messages name the first of each, and must not change with the order of the members.
  for (const members of [failed, notReady, troubled, retiring]) members.sort((a, b) => (a.name < b.name ? -1 : 1));
  blockers.sort((a, b) => (a.workload.name < b.workload.name ? -1 : 1));
  // Adding fractions of a core leaves noise in the last digits.
  allocatable.cpu = Math.round(allocatable.cpu * 1000) / 1000;
  return { nodes, phases, ...marks, allocatable, podNodes, blockers, failed, notReady, troubled, retiring };
}

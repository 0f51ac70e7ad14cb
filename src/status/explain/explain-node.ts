import type { NodeIndex } from "../../cluster/types.js";
import { Refusal } from "../../groups/refusal.js";
import type { GroupView } from "../../groups/types.js";
import { formatDuration } from "../../support/duration.js";
import { plainText } from "../../support/text.js";
import type { BlockerStatus, GroupStatus, MemberStatus } from "../types.js";
import { describeRetiring, describeUsage, podsKnown, workloadName } from "../wording.js";
import type { NodeExplanation, StayReason } from "./types.js";

// The autoscaler's defaults, since its flags cannot be seen from here.
const THRESHOLD = 0.5;
const UNNEEDED_MS = 10 * 60_000;
const MOST_BLOCKERS = 20;

const BLOCKER_ADVICE: Record<string, string> = {
  NotEnoughPdb: "Loosen the PodDisruptionBudget, or run more replicas.",
  MultiplePdbs: "Let only one PodDisruptionBudget select the pod.",
  NotReplicated: 'Give the pod a controller, or annotate it cluster-autoscaler.kubernetes.io/safe-to-evict: "true".',
  NotSafeToEvictAnnotation: "Take the safe-to-evict annotation off the pod.",
  LocalStorageRequested:
    "Name the volumes in the pod's annotation cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes.",
  UnmovableKubeSystemPod: "Give the kube-system pod a PodDisruptionBudget.",
  ScaleDownDisabledAnnotation: "Take the annotation cluster-autoscaler.kubernetes.io/scale-down-disabled off the Node.",
};

type Stay = StayReason & { readonly advice?: string };

interface NodeSources {
  readonly views: readonly GroupView[];
  readonly nodes?: NodeIndex;
  group(groupId: string): GroupStatus | undefined;
}

/** Why a Node is not scaled down. A member's or a machine's name will do too. It throws a `Refusal` for an unknown one. */
export function explainNode({ views, nodes, ...sources }: NodeSources, name: string): NodeExplanation {
  if (name === "") throw new Refusal("invalid", "name a Node");
  const nothing = { name, reasons: [], notJudged: [], advice: [] };
  for (const key of ["nodeName", "name", "machineName"] as const) {
    const view = views.find(({ members }) => members.some((member) => member[key] === name));
    const group = view && sources.group(view.config.id);
    const member = group?.members.find((each) => each[key] === name);
    if (view && group && member)
      return { ...nothing, group: group.id, member: member.name, ...explainMember(member, group, view) };
  }
  for (const { config, idleHosts } of views) {
    const host = idleHosts.find((each) => each.nodeName === name || each.name === name);
    if (!host) continue;
    const reasons = [{ reason: "HostOff", message: host.obstacle ?? "it is switched on when the pool grows" }];
    return {
      ...nothing,
      group: config.id,
      reasons,
      summary: `It is a host of ${config.id} that is off. A pool keeps its hosts' Nodes.`,
    };
  }
  if (!nodes?.byName(name)) {
    const doubt = nodes && nodes.health.state !== "fresh" ? ` (${nodes.health.message})` : "";
    throw new Refusal("not-found", `there is no Node or member ${plainText(name, 253)}${doubt}`);
  }
  const reasons = [{ reason: "NotManaged", message: "it is no member of any group" }];
  const unloaded = views
    .filter(({ notLoaded }) => notLoaded !== undefined)
    .map(({ config }) => `the group ${config.id} (it has not loaded)`);
  return { ...nothing, reasons, notJudged: unloaded, summary: "It is in no group, so the autoscaler leaves it alone." };
}

function explainMember(member: MemberStatus, group: GroupStatus, view: GroupView): Omit<NodeExplanation, "name"> {
  const answer = (
    summary: string,
    stays: readonly Stay[],
    notJudged: readonly string[] = [],
  ): Omit<NodeExplanation, "name"> => ({
    summary,
    reasons: stays.map(({ reason, message }) => ({ reason, message })),
    notJudged,
    advice: [...new Set(stays.flatMap(({ advice }) => advice ?? []))],
  });
  const stalled = view.stalled ? [view.stalled] : [];
  if (member.phase === "deleting") {
    return answer("It is being removed.", [
      { reason: "Deleting", message: member.trouble ?? "its machine is not gone yet" },
      ...stalled,
    ]);
  }
  if (member.failure)
    return answer("It has failed, and stays until the autoscaler removes it.", [
      { reason: "Failed", message: member.failure.message },
    ]);

  const known = podsKnown(group);
  const stays = [
    ...(member.retiring ? [{ reason: "Retiring", message: describeRetiring(member.retiring) }] : []),
    ...(member.held
      ? [
          {
            reason: "Held",
            message: "it has the annotation kubellows.dev/hold",
            advice: `Run "kubellows release ${member.nodeName}".`,
          },
        ]
      : []),
    ...groupStays(view),
    ...stalled,
    ...(known ? utilisationStays(member, view) : []),
    // A hold brings that annotation with it.
    ...member.blockers
      .filter(({ reason }) => !member.held || reason !== "ScaleDownDisabledAnnotation")
      .slice(0, MOST_BLOCKERS)
      .map(blockerStay),
  ];
  const doubts = group.conditions.filter(({ type, status }) => type === "Drainable" && status === "Unknown");
  const notJudged = [
    ...doubts.map(({ message }) => `${known ? "its pods' budgets" : "its pods"} (${message})`),
    ...(view.config.autoscaling?.ignoreDaemonSetsUtilization ? ["its utilisation without DaemonSets"] : []),
    "whether its pods fit on other Nodes",
    "the autoscaler's own flags and delays",
  ];
  if (member.retiring) return answer("kubellows is replacing, repairing or removing it.", stays, notJudged);
  if (stays.length > 0)
    return answer(`It stays: ${[...new Set(stays.map(({ reason }) => reason))].join(", ")}.`, stays, notJudged);
  const unneeded = formatDuration(view.config.autoscaling?.scaleDownUnneededTimeMs ?? UNNEEDED_MS);
  return answer(
    `Nothing that was judged keeps it. The autoscaler removes it once it has been unneeded for ${unneeded}.`,
    [],
    notJudged,
  );
}

function groupStays({ config, targetSize, minSize, heldMinimum, rollout }: GroupView): Stay[] {
  const { id } = config;
  const stays: Stay[] = [];
  if (config.paused)
    stays.push({ reason: "Paused", message: `${id} is paused`, advice: `Take "paused: true" off ${id}.` });
  if (targetSize <= heldMinimum) {
    const bySchedule = targetSize > config.minSize;
    const message = `${id} is at its minimum of ${heldMinimum}${heldMinimum > config.minSize ? ", which a schedule sets" : ""}`;
    stays.push({
      reason: "AtMinSize",
      message,
      advice: bySchedule ? "Wait for the schedule to end." : `Lower the minSize of ${id}.`,
    });
  } else if (targetSize <= minSize && !config.paused) {
    stays.push({ reason: "Replacing", message: rollout?.message ?? `${id} does not shrink during a replacement` });
  }
  return stays;
}

/** The autoscaler judges a Node with GPUs by those alone, and any other by the fuller of CPU and memory. */
function utilisationStays({ requested, allocatable }: MemberStatus, { config: { autoscaling } }: GroupView): Stay[] {
  if (autoscaling?.ignoreDaemonSetsUtilization) return [];
  const share = (resource: keyof typeof requested): number => requested[resource] / allocatable[resource];
  const resource = allocatable.gpu > 0 ? "gpu" : share("memory") > share("cpu") ? "memory" : "cpu";
  const override =
    resource === "gpu" ? autoscaling?.scaleDownGpuUtilizationThreshold : autoscaling?.scaleDownUtilizationThreshold;
  const threshold = override ?? THRESHOLD;
  if (!(share(resource) >= threshold)) return [];
  const percent = (fraction: number): string => `${Math.round(fraction * 100)}%`;
  const usage = describeUsage(resource, requested[resource], allocatable[resource]);
  const message = `its pods request ${percent(share(resource))} of its ${resource} (${usage}), and only a Node under ${percent(threshold)} is removed`;
  return [
    {
      reason: "Utilization",
      message,
      advice: "Lower the pods' requests, or raise the autoscaler's scale-down utilization threshold.",
    },
  ];
}

function blockerStay(blocker: BlockerStatus): Stay {
  const { reason, message } = blocker;
  return { reason, message: workloadName(blocker) + (message && `: ${message}`), advice: BLOCKER_ADVICE[reason] };
}

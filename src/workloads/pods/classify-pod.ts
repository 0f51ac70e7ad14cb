import { classifyContainer, describeExit, type Finding } from "./classify-container.js";
import { RESTART_MEMORY_MS } from "./container-state.js";
import type { Moment } from "./moment.js";
import { isFinished, type Deletion, type PodState } from "./pod-state.js";
import type { Severity } from "../types.js";

const RECENT_END_MS = 15 * 60_000;
const STUCK_TERMINATING_MS = 60_000;
// The autoscaler's default --max-node-provision-time.
const PROVISIONING_MS = 15 * 60_000;
const START_UP_MS = 5 * 60_000;

const CONTAINER_CLASS_ORDER = [
  "OOMKilled",
  "CrashLoop",
  "InitFailed",
  "SidecarCrashLoop",
  "ImagePull",
  "ConfigError",
  "StartError",
];
const NOTHING: readonly Finding[] = [];

/**
 * What is the matter with a pod, headline first; nothing for one that is healthy or completed. The rules, in this order,
 * are the table in docs/workloads.md. Afterwards `moment.changesAt` says how long the answer holds.
 */
export function classifyPod(pod: PodState, nodeLost: boolean, moment: Moment): readonly Finding[] {
  if (isFinished(pod)) return classifyFinished(pod, moment);
  if (nodeLost || pod.phase === "Unknown") return [ofPod("NodeLost", "error", "the node stopped reporting")];
  if (pod.deletion) return [classifyDeletion(pod.deletion, moment)];
  if (pod.ready && pod.containers.length === 0) return NOTHING;

  const { held } = pod;
  if (held?.reason === "Gated") return [ofPod("Gated", "info", held.message)];
  if (held?.reason === "Unschedulable") {
    return [ofPod("Unschedulable", warningFrom(pod.since + PROVISIONING_MS, moment), held.message)];
  }
  if (isWindingDown(pod)) return NOTHING;

  const faults = pod.containers.flatMap((container) => classifyContainer(container, pod, moment) ?? []);
  if (faults.length > 0) {
    return faults.sort((a, b) => CONTAINER_CLASS_ORDER.indexOf(a.class) - CONTAINER_CLASS_ORDER.indexOf(b.class));
  }
  if (pod.phase === "Pending") return [classifyStarting(pod, moment)];
  return pod.ready ? recentRestarts(pod, moment) : classifyUnready(pod, moment);
}

function classifyFinished(pod: PodState, moment: Moment): readonly Finding[] {
  const { ended, deletion } = pod;
  if (!ended && pod.phase === "Succeeded") return NOTHING;
  // The kubelet marks a pod Failed when deleting it ends a container with a signal, as in every rollout.
  if (!ended && deletion && pod.since >= deletion.requestedAt) return [classifyDeletion(deletion, moment)];
  if (!moment.isBefore(pod.since + RECENT_END_MS)) return NOTHING;
  if (ended) return [ofPod(ended.reason, "warning", ended.message)];

  const failed = pod.containers.filter(({ activity, exit }) => activity.is === "terminated" && exit?.failed);
  // Sidecars are killed because the pod ended, not the other way round.
  const culprit = failed.find(({ role }) => role !== "sidecar") ?? failed[0];
  if (!culprit) return [ofPod("Failed", "error", "")];
  return [{ class: "Failed", severity: "error", container: culprit.name, message: describeExit(culprit.exit) }];
}

/** The work is done and the kubelet is stopping the sidecars. The pod's final phase follows in a moment. */
function isWindingDown({ containers }: PodState): boolean {
  const regular = containers.filter(({ role }) => role === "regular");
  return (
    regular.length > 0 &&
    regular.every(({ activity, exit }) => activity.is === "terminated" && !activity.willRestart && !exit?.failed)
  );
}

function classifyDeletion({ deadline, finalizers }: Deletion, moment: Moment): Finding {
  if (moment.isBefore(deadline + STUCK_TERMINATING_MS)) return ofPod("Terminating", "info", "");
  return ofPod(
    "StuckTerminating",
    "warning",
    finalizers ? `finalizers: ${finalizers}` : "the kubelet has not stopped it",
  );
}

function classifyStarting(pod: PodState, moment: Moment): Finding {
  const severity = warningFrom(pod.since + START_UP_MS, moment);
  if (severity === "info") return ofPod("Starting", severity, "");
  const init = pod.containers.find(({ role, activity }) => role === "init" && activity.is === "running");
  return ofPod("Starting", severity, init ? `init container ${init.name} is still running` : "see the pod's Events");
}

function classifyUnready(pod: PodState, moment: Moment): readonly Finding[] {
  const unready = pod.containers.filter(({ role, ready }) => role !== "init" && !ready);
  if (unready.length === 0) {
    const severity = warningFrom(pod.since + START_UP_MS, moment);
    return [pod.held ? ofPod("GateBlocked", severity, pod.held.message) : ofPod("NotReady", severity, "")];
  }
  return unready.flatMap(({ name, activity, exit }): Finding | [] => {
    const finding = { class: "NotReady", container: name };
    if (activity.is !== "terminated") {
      const since = activity.is === "running" ? activity.since : pod.since;
      return { ...finding, severity: warningFrom(since + START_UP_MS, moment), message: "" };
    }
    // One of a Job's containers may be done before the others.
    if (!activity.willRestart && !exit?.failed) return [];
    return { ...finding, severity: "warning", message: describeExit(exit) };
  });
}

function recentRestarts(pod: PodState, moment: Moment): readonly Finding[] {
  return pod.containers.flatMap(({ name, role, activity, exit, restarts }): Finding | [] => {
    const restartedAt = exit?.at || (restarts > 0 && activity.is === "running" ? activity.since : 0);
    if (role === "init" || !moment.isBefore(restartedAt + RESTART_MEMORY_MS)) return [];
    return { class: "Restarted", severity: "warning", container: name, message: exit ? describeExit(exit) : "" };
  });
}

function warningFrom(time: number, moment: Moment): Severity {
  return moment.isBefore(time) ? "info" : "warning";
}

function ofPod(name: string, severity: Severity, message: string): Finding {
  return { class: name, severity, container: "", message };
}

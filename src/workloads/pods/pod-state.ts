import { containerStatesOf, endedWithSandbox, RESTART_MEMORY_MS, type ContainerState } from "./container-state.js";
import { schedulingMessage, shortText } from "./messages.js";
import { conditionOf, timeOf, type RawContainerStatus, type RawPod } from "./raw-pod.js";

export interface Deletion {
  readonly requestedAt: number;
  /** The deletionTimestamp, which includes the grace period. */
  readonly deadline: number;
  /** From then on, the autoscaler takes no notice of the pod. */
  readonly ignoredAt: number;
  readonly finalizers: string;
}

/** Why the pod as a whole ended, or is held back. */
export interface PodCause {
  readonly reason: string;
  readonly message: string;
}

/** The facts that a pod is classified by. They do not depend on the time or on the Node. */
export interface PodState {
  readonly phase: "Pending" | "Running" | "Succeeded" | "Failed" | "Unknown";
  readonly ready: boolean;
  /** When the pod began to wait for what it waits for now, or when it ended. */
  readonly since: number;
  readonly containers: readonly ContainerState[];
  readonly ended?: PodCause;
  readonly held?: PodCause & { readonly reason: "Gated" | "Unschedulable" | "GateBlocked" };
  readonly deletion?: Deletion;
}

// Nearly every pod is one of these two, and so costs no memory for its state.
const HEALTHY: PodState = { phase: "Running", ready: true, since: 0, containers: [] };
const COMPLETED: PodState = { phase: "Succeeded", ready: false, since: 0, containers: [] };

export function isFinished({ phase }: { readonly phase?: string }): boolean {
  return phase === "Succeeded" || phase === "Failed";
}

/** `now` serves only to leave out restarts that can never matter again. */
export function podStateOf(pod: RawPod, now: number): PodState {
  const phase = phaseOf(pod);
  const ready = conditionOf(pod, "Ready")?.status === "True";
  const deletion = deletionOf(pod);
  if (phase === "Running" && ready && !deletion && isSettled(pod, now)) return HEALTHY;

  const finished = isFinished({ phase });
  const ended = finished ? endOf(pod) : undefined;
  if (phase === "Succeeded" && !ended) return COMPLETED;
  const containers = containerStatesOf(pod);
  if (finished) return { phase, ready: false, since: endTime(pod, containers, ended), containers, ended, deletion };
  const held = holdOf(pod);
  const rebootedAt = phase === "Pending" ? containers.filter(endedWithSandbox).map(({ exit }) => exit?.at ?? 0) : [];
  return { phase, ready, since: Math.max(waitingSince(pod, phase, held), ...rebootedAt), containers, held, deletion };
}

function phaseOf({ status }: RawPod): PodState["phase"] {
  const phase = status?.phase;
  if (phase === "Succeeded" || phase === "Failed") return phase;
  if (phase === "Unknown" || status?.reason === "NodeLost") return "Unknown";
  return phase === "Running" ? "Running" : "Pending";
}

function isSettled({ status }: RawPod, now: number): boolean {
  const runsSteadily = ({ state, lastState, restartCount }: RawContainerStatus): boolean => {
    if (!state?.running) return false;
    if (!restartCount && !lastState?.terminated) return true;
    return (
      Math.max(timeOf(state.running.startedAt), timeOf(lastState?.terminated?.finishedAt)) + RESTART_MEMORY_MS <= now
    );
  };
  return (
    (status?.containerStatuses ?? []).every(runsSteadily) &&
    (status?.initContainerStatuses ?? []).every((init) => (init.ready && init.state?.terminated) || runsSteadily(init))
  );
}

function deletionOf({ metadata, spec }: RawPod): Deletion | undefined {
  if (!metadata.deletionTimestamp) return undefined;
  const deadline = timeOf(metadata.deletionTimestamp);
  const graceSeconds = spec?.terminationGracePeriodSeconds ?? 30;
  return {
    requestedAt: deadline - (metadata.deletionGracePeriodSeconds ?? graceSeconds) * 1000,
    deadline,
    ignoredAt: deadline + (graceSeconds + 30) * 1000,
    finalizers: shortText(metadata.finalizers?.join(", ") ?? "", 180),
  };
}

function endOf(pod: RawPod): PodCause | undefined {
  const { reason = "", message = "" } = pod.status ?? {};
  // The reason becomes a class, which programs read.
  const token = reason.replace(/[^A-Za-z0-9]/g, "");
  if (token) return { reason: shortText(token, 63), message: shortText(message) };
  // Some evicted pods lose their reason. Other disruptions (a drain, a preemption) are deletions, and no fault.
  const disruption = conditionOf(pod, "DisruptionTarget");
  const byKubelet = disruption?.status === "True" && disruption.reason === "TerminationByKubelet";
  if (!byKubelet && !message.startsWith("The node was low on resource")) return undefined;
  return { reason: "Evicted", message: shortText(message || (disruption?.message ?? "")) };
}

function endTime(pod: RawPod, containers: readonly ContainerState[], ended: PodCause | undefined): number {
  // A killed container often has no finish time, and one that did its work may have finished days before the pod.
  const failures = containers.map(({ activity, exit }) => (activity.is === "terminated" && exit?.failed ? exit.at : 0));
  const disruptedAt = ended ? timeOf(conditionOf(pod, "DisruptionTarget")?.lastTransitionTime) : 0;
  const lastBlow = Math.max(disruptedAt, ...failures);
  if (lastBlow) return lastBlow;
  const transitions = (pod.status?.conditions ?? []).map(({ lastTransitionTime }) => timeOf(lastTransitionTime));
  const exits = containers.map(({ exit }) => exit?.at ?? 0);
  return Math.max(timeOf(pod.status?.startTime), ...transitions, ...exits) || timeOf(pod.metadata.creationTimestamp);
}

function holdOf(pod: RawPod): PodState["held"] {
  const { nodeName, schedulingGates = [], readinessGates = [] } = pod.spec ?? {};
  if (!nodeName) {
    const scheduled = conditionOf(pod, "PodScheduled");
    if (schedulingGates.length > 0 || scheduled?.reason === "SchedulingGated") {
      return { reason: "Gated", message: shortText(schedulingGates.map(({ name }) => name).join(", ")) };
    }
    if (scheduled?.reason !== "Unschedulable") return undefined;
    return { reason: "Unschedulable", message: schedulingMessage(scheduled.message ?? "") };
  }
  const closed = readinessGates
    .map((gate) => gate.conditionType)
    .filter((type) => conditionOf(pod, type)?.status !== "True");
  return closed.length > 0 ? { reason: "GateBlocked", message: shortText(closed.join(", ")) } : undefined;
}

function waitingSince(pod: RawPod, phase: PodState["phase"], held: PodState["held"]): number {
  const changed = (type: string): number => timeOf(conditionOf(pod, type)?.lastTransitionTime);
  const started = timeOf(pod.status?.startTime) || changed("PodScheduled") || timeOf(pod.metadata.creationTimestamp);
  if (phase !== "Running") return started;
  return (held && changed("ContainersReady")) || changed("Ready") || started;
}

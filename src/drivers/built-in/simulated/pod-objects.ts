import type { V1Container, V1Pod } from "@kubernetes/client-node";

interface Container {
  readonly name: string;
  readonly image?: string;
  /** An init container that keeps running. */
  readonly isSidecar: boolean;
}

/** What a simulated kubelet has to do about a pod. */
type Duty = "start" | "complete" | "mark-ready" | "terminate" | "remove";

export interface SeenPod {
  readonly path: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly nodeName: string;
  readonly duty: Duty;
  readonly startedAt?: number;
  readonly containers: readonly Container[];
  readonly initContainers: readonly Container[];
}

/** Null for a pod that needs nothing, which most do: those cost no memory and cause no work. */
export function seenPodOf(pod: V1Pod): SeenPod | null {
  const { metadata, spec, status } = pod;
  const duty = dutyOf(pod);
  if (!duty || !spec?.nodeName) return null;
  return {
    path: `/api/v1/namespaces/${metadata?.namespace}/pods/${metadata?.name}`,
    uid: metadata?.uid ?? "",
    resourceVersion: metadata?.resourceVersion ?? "",
    nodeName: spec.nodeName,
    duty,
    startedAt: status?.startTime && new Date(status.startTime).getTime(),
    containers: spec.containers.map(containerOf),
    initContainers: spec.initContainers?.map(containerOf) ?? [],
  };
}

/** A status that someone has patched in, such as a crash loop or a failed pull, gives rise to no duty, so it stays. */
function dutyOf({ metadata, status }: V1Pod): Duty | undefined {
  const { phase, containerStatuses = [], initContainerStatuses = [], conditions = [] } = status ?? {};
  if (metadata?.deletionTimestamp) {
    const hasEnded = phase === "Succeeded" || phase === "Failed";
    // A Job's finalizer stays until the pod has ended.
    if (!hasEnded && metadata.finalizers?.length) return "terminate";
    return metadata.deletionGracePeriodSeconds === 0 ? undefined : "remove";
  }
  if (phase === "Pending") return containerStatuses.length + initContainerStatuses.length === 0 ? "start" : undefined;
  if (phase !== "Running" || !containerStatuses.every(({ ready, state }) => ready && state?.running)) return undefined;
  if (metadata?.ownerReferences?.some(({ controller, kind }) => controller && kind === "Job")) return "complete";
  // The node controller clears this one condition while a Node is away.
  const holds = (type: string): boolean => conditions.some((other) => other.type === type && other.status === "True");
  return holds("ContainersReady") && !holds("Ready") ? "mark-ready" : undefined;
}

function containerOf({ name, image, restartPolicy }: V1Container): Container {
  return { name, image, isSidecar: restartPolicy === "Always" };
}

export function runningStatus(pod: SeenPod, now: number): object {
  const time = new Date(now).toISOString();
  const running = (container: Container): object => containerStatus(container, { running: { startedAt: time } }, true);
  const initialized = (container: Container): object => ({ ...exited(container, 0, now, now), ready: true });
  return {
    phase: "Running",
    startTime: time,
    conditions: conditionsOf(["PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready"], "True", now),
    initContainerStatuses: pod.initContainers.map((init) => (init.isSidecar ? running(init) : initialized(init))),
    containerStatuses: pod.containers.map(running),
  };
}

/** On an image that breaks pods: the containers keep exiting, or run and never pass their probes. */
export function brokenStatus(pod: SeenPod, fate: "crash" | "unready", now: number): object {
  const time = new Date(now).toISOString();
  const crashing = {
    state: { waiting: { reason: "CrashLoopBackOff" } },
    lastState: { terminated: { exitCode: 1, reason: "Error", startedAt: time, finishedAt: time } },
    restartCount: 2,
  };
  return {
    ...runningStatus(pod, now),
    conditions: [
      ...conditionsOf(["PodReadyToStartContainers", "Initialized"], "True", now),
      ...conditionsOf(["ContainersReady", "Ready"], "False", now),
    ],
    containerStatuses: pod.containers.map((container) => ({
      ...containerStatus(container, { running: { startedAt: time } }, false),
      ...(fate === "crash" && crashing),
    })),
  };
}

export function readyAgainStatus(now: number): object {
  return { conditions: conditionsOf(["Ready"], "True", now) };
}

export function endedStatus(pod: SeenPod, exitCode: number, now: number): object {
  const ended = (code: number) => (container: Container) => exited(container, code, pod.startedAt ?? now, now);
  return {
    phase: exitCode === 0 ? "Succeeded" : "Failed",
    conditions: conditionsOf(["ContainersReady", "Ready"], "False", now),
    initContainerStatuses: pod.initContainers.map(ended(0)),
    containerStatuses: pod.containers.map(ended(exitCode)),
  };
}

function exited(container: Container, exitCode: number, startedAt: number, finishedAt: number): object {
  const times = { startedAt: new Date(startedAt).toISOString(), finishedAt: new Date(finishedAt).toISOString() };
  const reason = exitCode === 0 ? "Completed" : "Error";
  return containerStatus(container, { terminated: { exitCode, reason, ...times } }, false);
}

function containerStatus({ name, image }: Container, state: object, isUp: boolean): object {
  return { name, image, imageID: "", restartCount: 0, ready: isUp, started: isUp, state };
}

function conditionsOf(types: readonly string[], status: string, now: number): object[] {
  return types.map((type) => ({ type, status, lastTransitionTime: new Date(now).toISOString() }));
}

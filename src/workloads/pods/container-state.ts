import { imagePullMessage, lastLine, runtimeMessage, shortText } from "./messages.js";
import { timeOf, type RawContainer, type RawContainerStatus, type RawPod, type RawTermination } from "./raw-pod.js";

/** How long a restart matters. After a run this long, the kubelet too forgets a container's back-off. */
export const RESTART_MEMORY_MS = 600_000;

export type ContainerRole = "regular" | "init" | "sidecar";

export interface Exit {
  readonly failed: boolean;
  readonly outOfMemory: boolean;
  /** The runtime lost track of it, as in a reboot, so its exit code is made up. */
  readonly interrupted: boolean;
  /** Such as "exit code 3", or "limit 256Mi" when out of memory. */
  readonly message: string;
  readonly at: number;
  /** 0 if it never started. */
  readonly ranMs: number;
}

export type Activity =
  | { readonly is: "waiting"; readonly reason: string; readonly message: string }
  | { readonly is: "running"; readonly since: number }
  | { readonly is: "terminated"; readonly willRestart: boolean };

export interface ContainerState {
  readonly name: string;
  readonly role: ContainerRole;
  readonly ready: boolean;
  readonly restarts: number;
  readonly activity: Activity;
  /** The latest one: of this run if it has ended, else of the run before. */
  readonly exit: Exit | undefined;
}

export const IMAGE_RETRY_REASONS = new Set([
  "ErrImagePull",
  "ImagePullBackOff",
  "RegistryUnavailable",
  "ImageInspectError",
]);
export const IMAGE_FATAL_REASONS = new Set(["InvalidImageName", "ErrImageNeverPull"]);

/** Whether the last exit is only the end of an earlier life of the pod, which is Pending again after a reboot. */
export function endedWithSandbox({ role, exit }: ContainerState): boolean {
  // A sidecar that ran for long was not what kept the pod from starting, whatever the shutdown made it exit with.
  return exit !== undefined && (exit.interrupted || (role === "sidecar" && exit.ranMs >= RESTART_MEMORY_MS));
}

/** Init containers first, each in the order of the status. */
export function containerStatesOf(pod: RawPod): ContainerState[] {
  const { spec = {}, status = {} } = pod;
  const stateOf = (current: RawContainerStatus, isInit: boolean): ContainerState => {
    const container = (isInit ? spec.initContainers : spec.containers)?.find(({ name }) => name === current.name);
    const isSidecar = isInit && container?.restartPolicy === "Always";
    const termination = current.state?.terminated ?? current.lastState?.terminated;
    const exit =
      termination && exitOf(termination, container?.resources?.limits?.memory ?? spec.resources?.limits?.memory);
    const policy = container?.restartPolicy ?? spec.restartPolicy ?? "Always";
    const willRestart = policy === "Always" || (policy === "OnFailure" && exit?.failed === true);
    return {
      name: shortText(current.name, 63),
      role: isSidecar ? "sidecar" : isInit ? "init" : "regular",
      ready: current.ready === true,
      restarts: current.restartCount ?? 0,
      activity: activityOf(current, container, willRestart),
      exit,
    };
  };
  return [
    ...(status.initContainerStatuses ?? []).map((current) => stateOf(current, true)),
    ...(status.containerStatuses ?? []).map((current) => stateOf(current, false)),
  ];
}

function activityOf(current: RawContainerStatus, container: RawContainer | undefined, willRestart: boolean): Activity {
  const { running, terminated, waiting } = current.state ?? {};
  if (running) return { is: "running", since: timeOf(running.startedAt) };
  if (terminated) return { is: "terminated", willRestart };
  const { reason = "", message = "" } = waiting ?? {};
  const image = container?.image ?? current.image ?? "";
  return { is: "waiting", reason: shortText(reason, 63), message: waitingMessage(reason, message, image) };
}

function waitingMessage(reason: string, message: string, image: string): string {
  if (IMAGE_RETRY_REASONS.has(reason) || IMAGE_FATAL_REASONS.has(reason))
    return imagePullMessage(image, reason, message);
  // It holds only the length of the back-off and the pod's name.
  return reason === "CrashLoopBackOff" ? "" : shortText(runtimeMessage(message));
}

function exitOf(termination: RawTermination, memoryLimit: string | undefined): Exit {
  const { exitCode = 0, reason, message = "" } = termination;
  // The kernel may kill a child process only, and the container then exits with 0.
  const outOfMemory = reason === "OOMKilled";
  const startedAt = timeOf(termination.startedAt);
  const at = timeOf(termination.finishedAt);
  const lastWords = shortText(runtimeMessage(lastLine(message)), 160);
  const limit = memoryLimit ? `limit ${memoryLimit}` : "no memory limit";
  return {
    failed: outOfMemory || exitCode !== 0,
    outOfMemory,
    interrupted: reason === "Unknown" || reason === "ContainerStatusUnknown",
    message: shortText(outOfMemory ? limit : `exit code ${exitCode}${lastWords && `: ${lastWords}`}`),
    at,
    ranMs: startedAt && Math.max(at - startedAt, 0),
  };
}

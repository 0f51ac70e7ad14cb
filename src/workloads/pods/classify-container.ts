import {
  endedWithSandbox,
  IMAGE_FATAL_REASONS,
  IMAGE_RETRY_REASONS,
  RESTART_MEMORY_MS,
  type ContainerState,
  type Exit,
} from "./container-state.js";
import type { Moment } from "./moment.js";
import type { PodState } from "./pod-state.js";
import type { Severity } from "../types.js";

const IMAGE_PULL_GRACE_MS = 120_000;
const RECOVERY_MARGIN_MS = 10_000;

const ORDINARY_WAITS = new Set(["", "ContainerCreating", "PodInitializing"]);
const START_ERRORS = /^(?:CreateContainerError|RunContainerError|\w+HookError)$/;

/** One thing that is the matter with one pod. */
export interface Finding {
  readonly class: string;
  readonly severity: Severity;
  /** Empty when the cause is the pod's as a whole. */
  readonly container: string;
  readonly message: string;
}

/** What keeps one container of a live pod from running, if anything does. */
export function classifyContainer(container: ContainerState, pod: PodState, moment: Moment): Finding | undefined {
  const { role, activity, exit } = container;
  const finding = (name: string, severity: Severity, message: string): Finding => ({
    class: name,
    severity,
    container: container.name,
    message,
  });
  const initialising = pod.phase === "Pending" && role !== "regular";

  if (role === "init" && !initialising && activity.is === "terminated") return undefined;
  if (isLooping(container, moment)) {
    if (initialising || role === "init") return finding("InitFailed", "error", describeExit(exit));
    if (role === "sidecar") return finding("SidecarCrashLoop", "error", describeExit(exit));
    return finding(exit?.outOfMemory ? "OOMKilled" : "CrashLoop", "error", exit?.message ?? describeExit(exit));
  }
  if (activity.is !== "waiting" || ORDINARY_WAITS.has(activity.reason)) {
    if (!initialising || !exit?.failed || container.ready || endedWithSandbox(container)) return undefined;
    const failures = container.restarts + (activity.is === "terminated" ? 1 : 0);
    return finding("InitFailed", failures > 1 ? "error" : "warning", describeExit(exit));
  }

  const { reason, message } = activity;
  if (IMAGE_RETRY_REASONS.has(reason)) {
    return finding("ImagePull", moment.isBefore(pod.since + IMAGE_PULL_GRACE_MS) ? "warning" : "error", message);
  }
  if (IMAGE_FATAL_REASONS.has(reason)) return finding("ImagePull", "error", message);
  if (reason === "CreateContainerConfigError") return finding("ConfigError", "error", message);
  return finding(
    "StartError",
    START_ERRORS.test(reason) ? "error" : "warning",
    message ? `${reason}: ${message}` : reason,
  );
}

export function describeExit(exit: Exit | undefined): string {
  if (!exit) return "keeps exiting";
  return exit.outOfMemory ? `OOMKilled, ${exit.message}` : exit.message;
}

/**
 * A crash loop cycles through waiting, running (often Ready) and terminated, and all three must give one answer. The
 * kubelet's first restart is immediate, so a loop begins with the second exit.
 */
function isLooping({ role, activity, exit, restarts, ready }: ContainerState, moment: Moment): boolean {
  if (activity.is === "waiting" && activity.reason === "CrashLoopBackOff") return true;
  if (!exit || exit.interrupted || exit.ranMs >= RESTART_MEMORY_MS || (role === "init" && !exit.failed)) return false;
  if (activity.is === "terminated") return activity.willRestart && restarts >= 1;
  if (restarts < 2) return false;
  if (activity.is === "waiting") return activity.reason === "RunContainerError" || ORDINARY_WAITS.has(activity.reason);
  // It has recovered once it is Ready and has clearly outlived its previous run.
  const provingMs = ready ? Math.min(1.5 * exit.ranMs + RECOVERY_MARGIN_MS, RESTART_MEMORY_MS) : RESTART_MEMORY_MS;
  return moment.isBefore(activity.since + provingMs);
}

import { classifyPod } from "../../../src/workloads/pods/classify-pod.js";
import { Moment } from "../../../src/workloads/pods/moment.js";
import type { RawContainerStatus, RawPod } from "../../../src/workloads/pods/raw-pod.js";
import { slimPod } from "../../../src/workloads/pods/slim-pod.js";

/** Where a FakeClock starts. */
export const NOW = Date.UTC(2030, 0, 1);
export const MINUTE = 60_000;

export const ago = (seconds: number) => new Date(NOW - seconds * 1000).toISOString();

export interface PodParts {
  metadata?: Partial<RawPod["metadata"]>;
  spec?: RawPod["spec"];
  status?: RawPod["status"];
}

export const running = (ready = true, seconds = 0) => ({ ready, state: { running: { startedAt: ago(seconds) } } });
export const waiting = (reason: string, message?: string) => ({ state: { waiting: { reason, message } } });
export const exit = (exitCode: number, reason = "Error", seconds = 0, ranSeconds = 2) => ({
  terminated: { exitCode, reason, startedAt: ago(seconds + ranSeconds), finishedAt: ago(seconds) },
});
export const crashing = (last = exit(1)) => ({ ...waiting("CrashLoopBackOff"), restartCount: 3, lastState: last });
export const ownedBy = (kind: string, name: string) => ({ ownerReferences: [{ kind, name, controller: true }] });

/** A pod of the Deployment shop/api on node-1, with one container in the given state. */
export function pod(container: Partial<RawContainerStatus> = running(), { metadata, spec, status }: PodParts = {}) {
  const resources = { requests: { cpu: "100m", memory: "64Mi" }, limits: { memory: "256Mi" } };
  return {
    metadata: {
      namespace: "shop",
      name: "api-1",
      creationTimestamp: ago(0),
      labels: { app: "api", "pod-template-hash": "5f7c" },
      ...ownedBy("ReplicaSet", "api-5f7c"),
      ...metadata,
    },
    spec: { nodeName: "node-1", containers: [{ name: "app", image: "shop/api:9", resources }], ...spec },
    status: {
      phase: "Running",
      conditions: [{ type: "Ready", status: container.ready ? "True" : "False", lastTransitionTime: ago(0) }],
      containerStatuses: [{ name: "app", ...container }],
      ...status,
    },
  } satisfies RawPod;
}

export function unschedulable(name = "api-1", message = "0/3 nodes are available: 3 Insufficient cpu.") {
  const conditions = [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message }];
  const status = { phase: "Pending", conditions, containerStatuses: [] };
  return pod({}, { metadata: { name }, spec: { nodeName: undefined }, status });
}

/** Each finding as "severity class container (message)". */
export function verdict(raw: RawPod, now = NOW, nodeLost = false) {
  const moment = new Moment(now);
  const text = classifyPod(slimPod(raw, now).state, nodeLost, moment)
    .map((f) => [f.severity, f.class, f.container, f.message && `(${f.message})`].filter(Boolean).join(" "))
    .join("; ");
  return { text, changesAt: moment.changesAt };
}

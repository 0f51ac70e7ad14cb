import type { RawBudget } from "../../workloads/pods/budget.js";
import type { RawContainerStatus, RawPod } from "../../workloads/pods/raw-pod.js";

/** Every demo pod is in this namespace, so that no view can pass one off as real. */
export const NAMESPACE = "simulated";
const TEMPLATE_HASH = "6d4f9c7b8";

export type DemoCondition = "healthy" | "out-of-memory" | "crashing" | "missing-image" | "unschedulable";

export interface DemoPod {
  readonly deployment: string;
  readonly suffix: string;
  readonly nodeName?: string;
  readonly condition: DemoCondition;
  readonly createdAt: number;
}

/** Protects the Deployment `ledger`. */
export const DEMO_BUDGET: RawBudget = {
  metadata: { namespace: NAMESPACE, name: "ledger" },
  spec: { selector: { matchLabels: { app: "ledger" } } },
  status: { disruptionsAllowed: 0 },
};

/** Too large for every group. */
export const WAITING_POD = { deployment: "trainer", suffix: "x7k2p", condition: "unschedulable" } as const;

export function podNameOf({ deployment, suffix }: Pick<DemoPod, "deployment" | "suffix">): string {
  return `${deployment}-${TEMPLATE_HASH}-${suffix}`;
}

/** A Pod as the API server would send it. */
export function demoPod({ deployment, suffix, nodeName, condition, createdAt }: DemoPod): RawPod {
  const time = new Date(createdAt).toISOString();
  const image = `example.com/${deployment}:1.4`;
  const replicaSet = `${deployment}-${TEMPLATE_HASH}`;
  const requests = { cpu: condition === "unschedulable" ? "96" : "250m", memory: "256Mi" };
  return {
    metadata: {
      namespace: NAMESPACE,
      name: podNameOf({ deployment, suffix }),
      creationTimestamp: time,
      labels: { app: deployment, "pod-template-hash": TEMPLATE_HASH },
      ownerReferences: [{ kind: "ReplicaSet", name: replicaSet, controller: true }],
    },
    spec: { nodeName, containers: [{ name: "app", image, resources: { requests, limits: { memory: "256Mi" } } }] },
    status: statusOf(condition, image, time),
  };
}

function statusOf(condition: DemoCondition, image: string, time: string): RawPod["status"] {
  const onNode = (phase: string, container: Omit<RawContainerStatus, "name">): RawPod["status"] => ({
    phase,
    startTime: time,
    conditions: [{ type: "Ready", status: container.ready ? "True" : "False", lastTransitionTime: time }],
    containerStatuses: [{ name: "app", ...container }],
  });
  const backingOff = (reason: string, exitCode: number): RawPod["status"] =>
    onNode("Running", {
      restartCount: 4,
      state: { waiting: { reason: "CrashLoopBackOff" } },
      lastState: { terminated: { reason, exitCode, startedAt: time, finishedAt: time } },
    });
  switch (condition) {
    case "healthy":
      return onNode("Running", { ready: true, state: { running: { startedAt: time } } });
    case "out-of-memory":
      return backingOff("OOMKilled", 137);
    case "crashing":
      return backingOff("Error", 1);
    case "missing-image":
      return onNode("Pending", { state: { waiting: { reason: "ErrImagePull", message: `${image}: not found` } } });
    case "unschedulable": {
      const message = "0/3 nodes are available: 3 Insufficient cpu.";
      return {
        phase: "Pending",
        conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message }],
      };
    }
  }
}

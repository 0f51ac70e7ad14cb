import type { BoundPod, DrainObstacle, NodeRecord, PodRef, UnwellPod } from "../../../../src/cluster/types.js";
import type { Clock } from "../../../../src/support/clock.js";

export interface TruePod {
  uid: string;
  workload: string;
  nodeName?: string;
  nodeUid?: string;
  boundAt: number;
  endsAt?: number;
}

export interface TrueWorkload {
  replicas: number;
  /** Its budget. */
  maxUnavailable?: number;
  obstacle?: Exclude<DrainObstacle["reason"], "Budget">;
  /** Only there can its pods run. */
  nodeNames?: string[];
}

const START_MS = 2000;
const GRACE_MS = 2000;

/** Workloads with their controllers, budgets and a scheduler. Nothing moves but in `run`. */
export class TestPods {
  readonly workloads = new Map<string, TrueWorkload>();
  pods: TruePod[] = [];
  readonly evicted: TruePod[] = [];
  /** Those that were deleted with no regard for their budget, with whether they were ready. */
  readonly deleted: (TruePod & { wasReady: boolean })[] = [];
  /** What becomes of pods on that Node. */
  fateOn: (node: NodeRecord, workload: string) => "crashes" | "stays-unready" | undefined = () => undefined;
  /** How far the engine's monotonic clock is ahead of the true one. */
  skewMs = 0;
  #uids = 0;

  constructor(
    private readonly clock: Clock,
    private readonly nodes: ReadonlyMap<string, NodeRecord>,
  ) {}

  /** Binds one more pod of the workload to that Node. */
  place(nodeName: string, workload = "web", fields: Partial<TrueWorkload> = {}) {
    const { replicas = 0, ...before } = this.workloads.get(workload) ?? {};
    this.workloads.set(workload, { ...before, ...fields, replicas: replicas + 1 });
    const pod = {
      uid: `pod-${++this.#uids}`,
      workload,
      nodeName,
      nodeUid: this.nodes.get(nodeName)!.uid,
      boundAt: this.clock.now(),
    };
    this.pods.push(pod);
    return pod;
  }

  on(nodeName: string) {
    return this.pods.filter((pod) => pod.nodeName === nodeName);
  }

  isReady(pod: TruePod) {
    const node = this.nodes.get(pod.nodeName ?? "");
    if (node?.ready !== "True" || pod.endsAt !== undefined || this.fateOn(node, pod.workload)) return false;
    return this.clock.now() >= pod.boundAt + START_MS;
  }

  run() {
    const now = this.clock.now();
    this.pods = this.pods.filter(({ nodeName, nodeUid, endsAt = Infinity }) => {
      const node = this.nodes.get(nodeName ?? "");
      // Only a kubelet can finish a deletion.
      return nodeName === undefined || (node?.uid === nodeUid && (now < endsAt || node!.ready !== "True"));
    });
    for (const [workload, { replicas }] of this.workloads) {
      const alive = this.pods.filter((pod) => pod.workload === workload && pod.endsAt === undefined).length;
      for (let count = alive; count < replicas; count++)
        this.pods.push({ uid: `pod-${++this.#uids}`, workload, boundAt: now });
    }
    for (const pod of this.pods.filter(({ nodeName }) => nodeName === undefined)) {
      const { nodeNames } = this.workloads.get(pod.workload)!;
      const cost = ({ name, taints }: NodeRecord) => taints.length * 1000 + this.on(name).length;
      const [node] = [...this.nodes.values()]
        .filter(
          ({ name, ready, unschedulable, taints }) =>
            ready === "True" &&
            !unschedulable &&
            taints.every(({ effect }) => effect === "PreferNoSchedule") &&
            (!nodeNames || nodeNames.includes(name)),
        )
        .sort((a, b) => cost(a) - cost(b));
      if (node) Object.assign(pod, { nodeName: node.name, nodeUid: node.uid, boundAt: now });
    }
  }

  bound(nodeName: string): BoundPod[] {
    return this.on(nodeName).map((pod) => ({
      ...refOf(pod),
      boundAt: pod.boundAt + this.skewMs,
      staysOnNode: false,
      terminating: pod.endsAt !== undefined,
      ready: this.isReady(pod),
    }));
  }

  obstacles(nodeName: string): DrainObstacle[] {
    return this.on(nodeName).flatMap((pod) => {
      const reason = this.workloads.get(pod.workload)!.obstacle ?? (this.#isRefused(pod) ? "Budget" : undefined);
      return reason && pod.endsAt === undefined
        ? [{ reason, pod: refOf(pod), message: `${pod.workload}: ${reason}` }]
        : [];
    });
  }

  unwell(workloads: readonly string[]): UnwellPod[] {
    return this.pods
      .filter((pod) => workloads.includes(pod.workload) && pod.endsAt === undefined && !this.isReady(pod))
      .map((pod) => {
        const node = this.nodes.get(pod.nodeName ?? "");
        const error = node && this.fateOn(node, pod.workload) === "crashes" ? "CrashLoop" : undefined;
        return { ...refOf(pod), nodeName: pod.nodeName, ready: false, error };
      });
  }

  evict({ uid }: PodRef) {
    const pod = this.pods.find((each) => each.uid === uid && each.endsAt === undefined);
    if (pod && this.#isRefused(pod)) return { refused: "it would violate the pod's disruption budget" };
    if (pod) this.evicted.push(Object.assign(pod, { endsAt: this.clock.now() + GRACE_MS }));
    return undefined;
  }

  delete({ uid }: PodRef) {
    const pod = this.pods.find((each) => each.uid === uid && each.endsAt === undefined);
    if (!pod) return;
    this.deleted.push({ ...pod, wasReady: this.isReady(pod) });
    pod.endsAt = this.clock.now() + GRACE_MS;
  }

  /** As the API server has it: a pod that is not ready may go only while the budget is kept. */
  #isRefused(pod: TruePod) {
    const { replicas, maxUnavailable = Infinity } = this.workloads.get(pod.workload)!;
    const ready = this.pods.filter(
      (each) => each.workload === pod.workload && each !== pod && this.isReady(each),
    ).length;
    return replicas - ready > maxUnavailable;
  }
}

function refOf({ uid, workload }: TruePod) {
  return { namespace: "default", name: uid, uid, workload };
}

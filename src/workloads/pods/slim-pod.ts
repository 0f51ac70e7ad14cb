import { isDeepStrictEqual } from "node:util";
import { drainRuleOf, staysOnNode, heedsBudgets, SYSTEM_NAMESPACE, type DrainRule } from "./drain-rule.js";
import { internName, internObject } from "../../support/intern.js";
import { podRequests } from "./pod-requests.js";
import { isWaiting, podShapeOf } from "./pod-shape.js";
import { isFinished, podStateOf, type PodState } from "./pod-state.js";
import { timeOf, type Labels, type RawPod } from "./raw-pod.js";
import { topOwnerOf, type Owner } from "./top-owner.js";
import { usageOf } from "./usage.js";

/** Controllers give these a different value on each pod. Kept in the profile, they would stop it from being shared. */
export const PER_POD_LABELS: readonly string[] = [
  "statefulset.kubernetes.io/pod-name",
  "apps.kubernetes.io/pod-index",
  "batch.kubernetes.io/job-completion-index",
];

/** What the pods of one workload have in common. They all point to one copy. */
export interface PodProfile {
  readonly namespace: string;
  readonly owner?: Owner;
  /** Only of pods that a budget could hold back. */
  readonly labels: Labels;
  readonly drain: DrainRule;
  readonly staysOnNode: boolean;
  // Whole numbers, so that sums are exact.
  readonly milliCpu: number;
  readonly memory: number;
  readonly gpu: number;
}

/** All that is kept of a pod. Its name is in the key that it is stored under. */
export interface PodRecord {
  /** Empty until it is scheduled. */
  readonly nodeName: string;
  readonly profile: PodProfile;
  readonly state: PodState;
  readonly ownLabels?: Labels;
  /** Only in kube-system, where age decides whether a pod blocks a scale-down. */
  readonly createdAt?: number;
  /** Only of a pod that may be unwell, since a roll-back may have to delete it. */
  readonly uid?: string;
  /** Only of a pod that waits for a node: its `PodShape` as JSON, in one copy for all that are alike. */
  readonly shape?: { readonly json: string };
}

export function slimPod(pod: RawPod, now: number): PodRecord {
  const namespace = pod.metadata.namespace ?? "default";
  const drain = drainRuleOf(pod);
  const { shared, own } = splitLabels((heedsBudgets(drain) && pod.metadata.labels) || {});
  const { cpu, memory, gpu } = usageOf(podRequests(pod));
  const state = podStateOf(pod, now);
  const nodeName = internName(pod.spec?.nodeName ?? "");
  const profile = internObject({
    namespace,
    owner: topOwnerOf(pod),
    labels: shared,
    drain,
    staysOnNode: staysOnNode(pod),
    milliCpu: whole(cpu * 1000),
    memory: whole(memory),
    gpu: whole(gpu),
  });
  const createdAt = namespace === SYSTEM_NAMESPACE ? timeOf(pod.metadata.creationTimestamp) : undefined;
  const isSettled = isFinished(state) || (state.ready && state.containers.length === 0);
  const uid = isSettled ? undefined : pod.metadata.uid;
  const shape = isWaiting(pod, state) ? internObject({ json: JSON.stringify(podShapeOf(pod, state.held)) }) : undefined;
  // Nearly every pod has none of these, and even an undefined field takes room.
  if ((own ?? createdAt ?? uid ?? shape) === undefined) return { nodeName, profile, state };
  return { nodeName, profile, state, ownLabels: own, createdAt, uid, shape };
}

/** Profiles are shared, so their identity decides. */
export function samePod(a: PodRecord, b: PodRecord): boolean {
  return (
    a.profile === b.profile &&
    a.nodeName === b.nodeName &&
    a.createdAt === b.createdAt &&
    a.uid === b.uid &&
    a.shape === b.shape &&
    isDeepStrictEqual(a.state, b.state) &&
    isDeepStrictEqual(a.ownLabels, b.ownLabels)
  );
}

function splitLabels(labels: Labels): { shared: Labels; own?: Labels } {
  if (!PER_POD_LABELS.some((key) => key in labels)) return { shared: labels };
  const entries = Object.entries(labels);
  return {
    shared: Object.fromEntries(entries.filter(([key]) => !PER_POD_LABELS.includes(key))),
    own: Object.fromEntries(entries.filter(([key]) => PER_POD_LABELS.includes(key))),
  };
}

function whole(amount: number): number {
  return Math.min(Math.round(amount), Number.MAX_SAFE_INTEGER);
}

import type { Resources } from "../../support/quantity.js";
import { EXPENDABLE_BELOW_PRIORITY } from "./drain-rule.js";
import { NAME_FIELD, termsOf, type Terms } from "./node-selector.js";
import { podRequests } from "./pod-requests.js";
import type { PodState } from "./pod-state.js";
import { controllerOf, type RawPod, type RawToleration } from "./raw-pod.js";

/** All that decides which nodes a pod can run on. The replicas of a workload have one shape, unless each has a claim. */
export interface PodShape {
  readonly requests: Resources;
  /** A Node must match each: the node selector, the required affinity, and `nodeName`. */
  readonly selectors: readonly Terms[];
  readonly tolerations: readonly RawToleration[];
  /** As `namespace/name`. */
  readonly claims: readonly string[];
  /** What else it asks for, which depends on other pods or on devices. */
  readonly notJudged: readonly string[];
  /** Why the autoscaler adds no node for it, wherever it would fit. */
  readonly ignored?: "Gated" | "DaemonSet" | "Expendable" | "NamesNode";
  /** The scheduler's reasons, or the names of its gates. */
  readonly holdMessage: string;
}

/** Whether the scheduler holds the pod back, or it names its own Node and no kubelet has taken it up. */
export function isWaiting(pod: RawPod, { held, deletion, phase }: PodState): boolean {
  if (deletion || phase !== "Pending") return false;
  if (!pod.spec?.nodeName) return held !== undefined;
  // The scheduler's binding adds a condition, and so does a kubelet.
  return !pod.status?.conditions?.length && controllerOf(pod)?.kind !== "Node";
}

export function podShapeOf(pod: RawPod, held?: PodState["held"]): PodShape {
  const { metadata, spec = {} } = pod;
  const { nodeSelector = {}, nodeName, affinity, volumes = [] } = spec;
  const byLabel = Object.entries({ ...nodeSelector, ...(nodeName && { [NAME_FIELD]: nodeName }) });
  const required = termsOf(affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution);
  const claims = volumes.flatMap(
    ({ name, persistentVolumeClaim, ephemeral }) =>
      persistentVolumeClaim?.claimName ?? (ephemeral ? `${metadata.name}-${name}` : []),
  );
  return {
    requests: podRequests(pod),
    selectors: [
      ...byLabel.map(([key, value]) => [[{ key, operator: "In", values: [value] }]]),
      ...(required ? [required] : []),
    ],
    tolerations: (spec.tolerations ?? []).map(({ key, operator, value, effect }) => ({ key, operator, value, effect })),
    claims: claims.map((claim) => `${metadata.namespace ?? "default"}/${claim}`),
    notJudged: notJudgedOf(spec),
    ignored: whyIgnored(pod),
    holdMessage: held?.message ?? "",
  };
}

function notJudgedOf(spec: NonNullable<RawPod["spec"]>): string[] {
  const { affinity, topologySpreadConstraints = [], resourceClaims = [], containers = [], initContainers = [] } = spec;
  const uses = {
    "pod affinity": affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.length,
    "pod anti-affinity": affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.length,
    "topology spread": topologySpreadConstraints.some(({ whenUnsatisfiable }) => whenUnsatisfiable === "DoNotSchedule"),
    "device claims": resourceClaims.length,
    "host ports": [...containers, ...initContainers].some(({ ports }) => ports?.some(({ hostPort }) => hostPort)),
  };
  return Object.entries(uses).flatMap(([what, isUsed]) => (isUsed ? what : []));
}

function whyIgnored(pod: RawPod): PodShape["ignored"] {
  const { schedulingGates = [], priority = 0, nodeName } = pod.spec ?? {};
  if (controllerOf(pod)?.kind === "DaemonSet") return "DaemonSet";
  if (schedulingGates.length > 0) return "Gated";
  if (priority < EXPENDABLE_BELOW_PRIORITY) return "Expendable";
  return nodeName ? "NamesNode" : undefined;
}

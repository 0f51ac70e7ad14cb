import { TO_BE_DELETED_TAINT } from "./node-marks.js";

/** The taints that tell of a Node's state. The autoscaler expects none of them on a new one. */
const PASSING_TAINT = new RegExp(
  [
    `^(${TO_BE_DELETED_TAINT}|DeletionCandidateOfClusterAutoscaler)$`,
    String.raw`^node\.kubernetes\.io/(not-ready|unreachable|unschedulable|network-unavailable|(memory|disk|pid)-pressure)$`,
    String.raw`^node\.cloudprovider\.kubernetes\.io/(uninitialized|shutdown)$`,
    String.raw`^(ignore|startup|status)-taint\.cluster-autoscaler\.kubernetes\.io/`,
  ].join("|"),
);

export interface Taint {
  readonly key: string;
  readonly value?: string;
  readonly effect: "NoSchedule" | "PreferNoSchedule" | "NoExecute";
}

/** `key=value:Effect` or `key:Effect`, as a kubelet takes it. */
export function formatTaint({ key, value, effect }: Taint): string {
  return `${key}${value ? `=${value}` : ""}:${effect}`;
}

/** Those that the autoscaler expects to keep pods off a new Node. */
export function lastingTaints(taints: readonly Taint[], startupTaints: readonly Taint[]): Taint[] {
  const atStart = new Set(startupTaints.map(({ key }) => key));
  return taints.filter(
    ({ key, effect }) => effect !== "PreferNoSchedule" && !PASSING_TAINT.test(key) && !atStart.has(key),
  );
}

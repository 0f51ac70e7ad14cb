import type { Labels, Requirement } from "./raw-pod.js";

export interface RawBudget {
  readonly metadata: { readonly name: string; readonly namespace?: string; readonly generation?: number };
  readonly spec?: {
    readonly selector?: { readonly matchLabels?: Labels; readonly matchExpressions?: readonly Requirement[] } | null;
    readonly unhealthyPodEvictionPolicy?: string;
  };
  readonly status?: {
    readonly disruptionsAllowed?: number;
    readonly currentHealthy?: number;
    readonly desiredHealthy?: number;
    readonly observedGeneration?: number;
  };
}

/** A PodDisruptionBudget. It leaves out the counts, so that most of a budget's updates change nothing. */
export interface Budget {
  readonly namespace: string;
  readonly name: string;
  /** An empty selector selects every pod of the namespace, and a missing one selects none. */
  readonly selector: readonly Requirement[] | undefined;
  readonly exhausted: boolean;
}

export function slimBudget({ metadata, spec, status }: RawBudget): Budget {
  const selector = spec?.selector;
  const byLabel = Object.entries(selector?.matchLabels ?? {}).map(([key, value]) => ({
    key,
    operator: "In",
    values: [value],
  }));
  return {
    namespace: metadata.namespace ?? "default",
    name: metadata.name,
    selector: selector ? [...byLabel, ...(selector.matchExpressions ?? [])] : undefined,
    exhausted: (status?.disruptionsAllowed ?? 0) < 1,
  };
}

export function satisfies(labels: Labels, { key, operator, values = [] }: Requirement): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  const listed = value !== undefined && values.includes(value);
  switch (operator) {
    case "In":
      return listed;
    case "NotIn":
      return !listed;
    case "Exists":
      return value !== undefined;
    case "DoesNotExist":
      return value === undefined;
    default:
      return false;
  }
}

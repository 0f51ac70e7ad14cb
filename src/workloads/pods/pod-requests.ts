import { parseResources, type Resources } from "../../support/quantity.js";
import { conditionOf, type RawContainer, type RawContainerStatus, type RawPod } from "./raw-pod.js";

/**
 * What the scheduler reserves for a pod: the larger of its steady state (containers and sidecars) and its most demanding
 * init step, unless the pod states requests of its own, plus the runtime's overhead.
 */
export function podRequests(pod: Pick<RawPod, "spec" | "status">): Resources {
  const { spec = {}, status = {} } = pod;
  const resizeRefused = conditionOf(pod, "PodResizePending")?.reason === "Infeasible";

  // During a resize in place, a container holds the larger of what it has and what it asks for.
  const held = (container: RawContainer, statuses: readonly RawContainerStatus[] | undefined): Resources => {
    const asked = parseResources(container.resources?.requests);
    const actual = statuses?.find(({ name }) => name === container.name)?.resources?.requests;
    if (!actual) return asked;
    return resizeRefused ? parseResources(actual) : merge(asked, parseResources(actual), Math.max);
  };

  let steady: Resources = {};
  let initPeak: Resources = {};
  for (const container of spec.initContainers ?? []) {
    // An init step runs beside the sidecars that were started before it.
    const running = merge(steady, held(container, status.initContainerStatuses), sum);
    if (container.restartPolicy === "Always") steady = running;
    else initPeak = merge(initPeak, running, Math.max);
  }
  for (const container of spec.containers ?? []) steady = merge(steady, held(container, status.containerStatuses), sum);

  const requests = { ...merge(steady, initPeak, Math.max), ...parseResources(spec.resources?.requests) };
  return merge(requests, parseResources(spec.overhead), sum);
}

function merge(a: Resources, b: Resources, combine: (a: number, b: number) => number): Resources {
  const merged = { ...a };
  for (const name in b) merged[name] = combine(a[name] ?? 0, b[name] ?? 0);
  return merged;
}

// Quantities have at most three decimals, so this keeps 100m + 200m at exactly 0.3.
function sum(a: number, b: number): number {
  const total = a + b;
  return Number.isInteger(total) ? total : Math.round(total * 1000) / 1000;
}

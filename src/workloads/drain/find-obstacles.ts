import type { KubeClient } from "../../cluster/api/client.js";
import { ignoreNotFound } from "../../cluster/api/kube-error.js";
import type { DrainObstacle } from "../../cluster/types.js";
import { satisfies, slimBudget, type RawBudget } from "../pods/budget.js";
import { HOSTNAME_LABEL, hostsIn, NAME_FIELD, termsOf } from "../pods/node-selector.js";
import { conditionOf, controllerOf, type RawPod } from "../pods/raw-pod.js";
import { livesOnNode, type RawPersistentVolume } from "./lives-on-node.js";

const SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";

/** What stands in the way of evicting these pods: one request for each namespace, and two for each claim. */
export async function findObstacles(
  client: KubeClient,
  nodeName: string,
  pods: readonly RawPod[],
): Promise<DrainObstacle[]> {
  const get = <T>(path: string): Promise<T> => client.request<T>({ method: "GET", path });
  const budgets = new Map<string, readonly RawBudget[]>();
  const obstacles: DrainObstacle[] = [];
  for (const pod of pods) {
    const { name, namespace = "default", uid = "" } = pod.metadata;
    const add = (reason: DrainObstacle["reason"], text: string | undefined): void => {
      if (text) obstacles.push({ reason, pod: { namespace, name, uid }, message: `pod ${namespace}/${name} ${text}` });
    };

    for (const { persistentVolumeClaim } of pod.spec?.volumes ?? []) {
      if (!persistentVolumeClaim) continue;
      const claimName = encodeURIComponent(persistentVolumeClaim.claimName);
      const claim = await get<{ spec?: { volumeName?: string } }>(
        `/api/v1/namespaces/${namespace}/persistentvolumeclaims/${claimName}`,
      ).catch(ignoreNotFound);
      const volumeName = claim?.spec?.volumeName;
      if (!volumeName) continue;
      const path = `/api/v1/persistentvolumes/${encodeURIComponent(volumeName)}`;
      const volume = await get<RawPersistentVolume>(path).catch(ignoreNotFound);
      if (volume && livesOnNode(volume, nodeName)) add("LocalVolume", `has the volume ${volumeName} on this Node`);
    }

    if (selectsOneNode(pod)) add("SelectsNode", "selects this Node by name, so it can run nowhere else");

    const safeToEvict = pod.metadata.annotations?.[SAFE_TO_EVICT];
    if (safeToEvict === "false" || safeToEvict === "on-completion") {
      add("NotSafeToEvict", `has safe-to-evict: "${safeToEvict}"`);
    } else if (safeToEvict !== "true" && !controllerOf(pod)) {
      add("NoController", "has no controller to make it again");
    }

    if (!budgets.has(namespace)) {
      const listed = await get<{ items: RawBudget[] }>(`/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets`);
      budgets.set(namespace, listed.items);
    }
    add("Budget", objectionOf(budgets.get(namespace) ?? [], pod));
  }
  return obstacles;
}

function selectsOneNode({ spec }: RawPod): boolean {
  const terms = termsOf(spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution) ?? [];
  // A pod's other keys that end in "node" are often roles, which a new machine has too.
  const hosts = hostsIn(terms.map((term) => term.filter(({ key }) => key === HOSTNAME_LABEL || key === NAME_FIELD)));
  return spec?.nodeSelector?.[HOSTNAME_LABEL] !== undefined || new Set(hosts).size === 1;
}

/** Why the Eviction API would refuse the pod now, by the API server's own rules. */
function objectionOf(budgets: readonly RawBudget[], pod: RawPod): string | undefined {
  if ((pod.status?.phase ?? "Pending") === "Pending") return undefined;
  const selecting = budgets.filter((budget) =>
    slimBudget(budget).selector?.every((term) => satisfies(pod.metadata.labels ?? {}, term)),
  );
  const [budget, second] = selecting;
  if (!budget) return undefined;
  if (second) {
    const names = selecting.map(({ metadata }) => metadata.name).join(", ");
    return `has more than one PodDisruptionBudget (${names}), so Kubernetes refuses to evict it`;
  }
  const {
    currentHealthy = 0,
    desiredHealthy = 0,
    disruptionsAllowed = 0,
    observedGeneration = 0,
  } = budget.status ?? {};
  if (conditionOf(pod, "Ready")?.status !== "True") {
    const isMet = desiredHealthy > 0 && currentHealthy >= desiredHealthy;
    if (isMet || budget.spec?.unhealthyPodEvictionPolicy === "AlwaysAllow") return undefined;
  }
  const isCounted = observedGeneration >= (budget.metadata.generation ?? 0);
  if (isCounted && disruptionsAllowed > 0) return undefined;
  return `is held by the PodDisruptionBudget ${budget.metadata.name}, which allows no disruption`;
}

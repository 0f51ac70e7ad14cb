import type { Config, KubernetesConfig } from "../config/types.js";
import { clusterNeedsOf } from "../drivers/kit/cluster-needs.js";
import { historyConfigMapNameOf } from "../state/history/config-map-history-store.js";
import { documentNamesOf } from "../state/history/history-store.js";
import { configMapNameOf } from "../state/state-config-map.js";

/** One verb on one resource, and what needs it. */
export interface Right {
  readonly feature: string;
  readonly group: string;
  /** As a role names it, such as `nodes/status`. */
  readonly resource: string;
  readonly verb: string;
  /** Absent for the whole cluster. */
  readonly namespace?: string;
  readonly name?: string;
  /** Without it, only a record for people to read is lost. */
  readonly isOptional?: boolean;
}

type Scope = Pick<Right, "namespace" | "name" | "isOptional">;

/** What `serve` needs for the features that are on, and nothing else. */
export function neededRights(
  { clusterName, state, groups, drivers }: Pick<Config, "clusterName" | "state" | "groups" | "drivers">,
  { namespace, watchPods, leaderElection, statusResources }: KubernetesConfig,
): Right[] {
  const rights: Right[] = [];
  const needsOf =
    (feature: string) =>
    (group: string, resource: string, verbs: readonly string[], scope: Scope = {}): void =>
      void rights.push(...verbs.map((verb) => ({ feature, group, resource, verb, ...scope })));
  // Kubernetes cannot limit create to certain names.
  const needsObjects = (feature: string, group: string, resource: string, names: readonly string[]): void => {
    needsOf(feature)(group, resource, ["create"], { namespace });
    for (const name of names) needsOf(feature)(group, resource, ["get", "update"], { namespace, name });
  };

  needsOf("matching and cleaning up Nodes")("", "nodes", ["get", "list", "watch", "patch", "delete"]);
  if (watchPods) {
    const needs = needsOf("kubernetes.watchPods");
    needs("", "pods", ["list", "watch"]);
    needs("policy", "poddisruptionbudgets", ["list", "watch"]);
    needsOf("saying why a pod waits")("apps", "daemonsets", ["list"]);
    const drainNeeds = needsOf("replacing or removing a Node");
    drainNeeds("", "pods/eviction", ["create"]);
    drainNeeds("", "pods", ["delete"]);
    drainNeeds("", "persistentvolumeclaims", ["get"]);
    drainNeeds("", "persistentvolumes", ["get"]);
    drainNeeds("", "events", ["create"], { namespace: "default" });
  }
  if (leaderElection) {
    needsObjects("kubernetes.leaderElection", "coordination.k8s.io", "leases", [`kubellows-${clusterName}`]);
  }
  if (state.kind === "configMaps") {
    const names = groups.map(({ id }) => configMapNameOf({ owner: clusterName, group: id }));
    needsObjects("state.configMaps", "", "configmaps", names);
    needsOf("the report of removed groups")("", "configmaps", ["list"], { namespace });
    for (const document of documentNamesOf(groups.map(({ id }) => id))) {
      const scope = { namespace, name: historyConfigMapNameOf(clusterName, document), isOptional: true };
      needsOf("keeping the history and the daily totals")("", "configmaps", ["get", "update"], scope);
    }
  }
  if (groups.some(({ userData }) => userData?.usesJoinToken)) {
    needsOf("kubellows.joinToken")("", "secrets", ["get", "create", "update", "delete"], { namespace: "kube-system" });
  }
  if (statusResources) {
    const needs = needsOf("kubernetes.statusResources");
    needs("kubellows.dev", "nodegroups", ["list", "watch", "create", "delete"], { namespace });
    needs("kubellows.dev", "groupmembers", ["list", "watch", "create", "patch", "delete"], { namespace });
    needs("kubellows.dev", "nodegroups/status", ["update"], { namespace });
    needs("kubellows.dev", "groupmembers/status", ["update"], { namespace });
    needs("", "events", ["create"], { namespace });
  } else {
    needsOf("raising Events for scaling")("", "events", ["create"], { namespace, isOptional: true });
  }
  for (const { name, definition } of drivers) {
    const needs = groups.some(({ driver }) => driver === name) ? clusterNeedsOf(definition) : undefined;
    if (!needs) continue;
    for (const { group, resource, verbs, namespace: within } of needs.rights) {
      const isNew = (verb: string): boolean =>
        !rights.some((right) => right.resource === resource && right.verb === verb && right.namespace === within);
      needsOf(needs.feature)(group, resource, verbs.filter(isNew), { namespace: within });
    }
  }
  return rights;
}

// What a verdict needs from the API server besides pods and Nodes. It is read only while pods wait.
import type { KubeClient } from "../../cluster/api/client.js";
import { hasStatus, ignoreNotFound } from "../../cluster/api/kube-error.js";
import type { Resources } from "../../support/quantity.js";
import { messageOf, plainText } from "../../support/text.js";
import type { RawPersistentVolume } from "../../workloads/drain/lives-on-node.js";
import { termsOf, type Terms } from "../../workloads/pods/node-selector.js";
import { podRequests } from "../../workloads/pods/pod-requests.js";
import { podShapeOf, type PodShape } from "../../workloads/pods/pod-shape.js";
import type { RawContainer, RawPod } from "../../workloads/pods/raw-pod.js";

const ZONE_LABELS = ["topology.kubernetes.io/zone", "topology.kubernetes.io/region"];

export interface DaemonSet {
  readonly shape: PodShape;
  /** The API server gives a pod its limits as requests, where it has none. It does not do so in a template. */
  readonly requestsOfPod: Resources;
}

export type DaemonSets = { readonly all: readonly DaemonSet[] } | { readonly unread: string };

export type Claim = { readonly name: string } & (
  | { readonly is: "missing" | "unbound" }
  | { readonly is: "unread"; readonly why: string }
  | {
      readonly is: "bound";
      readonly volume: string;
      readonly terms?: Terms;
      /** The older way to place a volume, which binds only Nodes that have a zone or a region. */
      readonly zones: readonly (readonly [key: string, values: readonly string[]])[];
    }
);

export async function readDaemonSets(client: KubeClient | undefined, signal: AbortSignal): Promise<DaemonSets> {
  if (!client) return { all: [] };
  try {
    const { items } = await client.request<{ items: { spec: { template: RawPod } }[] }>({
      method: "GET",
      path: "/apis/apps/v1/daemonsets",
      // From the API server's cache.
      query: { resourceVersion: "0" },
      signal,
    });
    return { all: items.map(({ spec }) => daemonSetOf(spec.template)) };
  } catch (error) {
    return { unread: causeOf(error, "list daemonsets") };
  }
}

function daemonSetOf({ spec = {} }: RawPod): DaemonSet {
  const defaulted = (containers: readonly RawContainer[] = []): RawContainer[] =>
    containers.map((each) => ({
      ...each,
      resources: { requests: { ...each.resources?.limits, ...each.resources?.requests } },
    }));
  const containers = { containers: defaulted(spec.containers), initContainers: defaulted(spec.initContainers) };
  return {
    shape: podShapeOf({ metadata: { name: "" }, spec }),
    requestsOfPod: podRequests({ spec: { ...spec, ...containers } }),
  };
}

/** `key` is `namespace/name`. */
export async function readClaim(client: KubeClient | undefined, key: string, signal: AbortSignal): Promise<Claim> {
  const [namespace = "", name = ""] = key.split(/\/(.*)/s);
  if (!client) return { name, is: "unread", why: "no cluster is configured" };
  const get = <T>(path: string, object: string): Promise<T | undefined> =>
    client.request<T>({ method: "GET", path: `${path}/${encodeURIComponent(object)}`, signal }).catch(ignoreNotFound);
  try {
    const claims = `/api/v1/namespaces/${encodeURIComponent(namespace)}/persistentvolumeclaims`;
    const claim = await get<{ spec?: { volumeName?: string } }>(claims, name);
    const volume = claim?.spec?.volumeName;
    if (!volume) return { name, is: claim ? "unbound" : "missing" };
    const found = await get<RawPersistentVolume>("/api/v1/persistentvolumes", volume);
    if (!found) return { name, is: "missing" };
    const zones = ZONE_LABELS.flatMap((label) => {
      const values = found.metadata?.labels?.[label]?.split("__");
      return values ? [[label, values] as const] : [];
    });
    return { name, is: "bound", volume, terms: termsOf(found.spec?.nodeAffinity?.required), zones };
  } catch (error) {
    return { name, is: "unread", why: causeOf(error, "get persistentvolumeclaims and persistentvolumes") };
  }
}

function causeOf(error: unknown, right: string): string {
  return hasStatus(error, 403) ? `kubellows may not ${right}` : plainText(messageOf(error), 100);
}

export function hasZone(labels: Readonly<Record<string, string>>): boolean {
  return ZONE_LABELS.some((label) => Object.hasOwn(labels, label));
}

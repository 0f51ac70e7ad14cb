import type { V1Deployment, V1Node, V1Pod } from "@kubernetes/client-node";
import type { KubeClient } from "../cluster/api/client.js";
import { someOf } from "../support/text.js";
import { autoscalersIn, sourcesOf, type Autoscaler } from "./autoscaler.js";
import type { ReviewedRight } from "./check-rights.js";
import { attempt, type Read } from "./facts.js";
import type { Right } from "./needed-rights.js";
import { groupBy } from "./result.js";

const PAGE_SIZE = 500;
// A kubelet makes its CSINode just after its Node.
const CSI_NODE_GRACE_MS = 60_000;

/** Every call ends when the signal is aborted. */
export interface Reader {
  readonly client: KubeClient;
  readonly signal: AbortSignal;
}

/** Keeps only what `pick` makes of each object, since a cluster's pods may not fit in memory. */
export async function listAll<Raw, Picked>(
  { client, signal }: Reader,
  path: string,
  pick: (raw: Raw) => readonly Picked[],
): Promise<Picked[]> {
  const picked: Picked[] = [];
  let next: string | undefined;
  do {
    const query = { limit: PAGE_SIZE, continue: next };
    const page = await client.request<{ items?: Raw[] | null; metadata?: { continue?: string } }>({
      method: "GET",
      path,
      query,
      signal,
    });
    picked.push(...(page.items ?? []).flatMap(pick));
    next = page.metadata?.continue;
  } while (next);
  return picked;
}

export async function nodesWithoutCsiNode(reader: Reader, now: number): Promise<string[]> {
  const settled = await listAll(reader, "/api/v1/nodes", ({ metadata }: V1Node) =>
    now - Date.parse(String(metadata?.creationTimestamp)) < CSI_NODE_GRACE_MS ? [] : [metadata?.name ?? ""],
  );
  const nameOf = ({ metadata }: V1Node): string[] => [metadata?.name ?? ""];
  const covered = new Set(await listAll(reader, "/apis/storage.k8s.io/v1/csinodes", nameOf));
  return settled.filter((name) => !covered.has(name));
}

/** A review is a POST, but the API server stores nothing. */
export async function reviewRights({ client, signal }: Reader, rights: readonly Right[]): Promise<ReviewedRight[]> {
  const reviewed: ReviewedRight[] = [];
  for (const right of rights) {
    const { group, verb, namespace, name } = right;
    const [resource, subresource] = right.resource.split("/");
    const { status } = await client.request<{ status: { allowed: boolean } }>({
      method: "POST",
      path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
      body: { spec: { resourceAttributes: { group, resource, subresource, verb, namespace, name } } },
      signal,
    });
    reviewed.push({ ...right, allowed: status.allowed });
  }
  return reviewed;
}

/** Looks in the likely namespaces first, which takes fewer rights and less time than the whole cluster. */
export async function findAutoscaler(reader: Reader, ownNamespace: string): Promise<Read<Autoscaler>> {
  const inSpec = (kind: string, { metadata }: V1Pod | V1Deployment, spec: V1Pod["spec"]): Autoscaler[] =>
    autoscalersIn(`${kind} ${metadata?.namespace}/${metadata?.name}`, metadata?.namespace ?? "", spec);
  const inDeployment = (deployment: V1Deployment): Autoscaler[] =>
    deployment.spec?.replicas === 0 ? [] : inSpec("Deployment", deployment, deployment.spec?.template.spec);
  const inPod = (pod: V1Pod): Autoscaler[] =>
    ["Succeeded", "Failed"].includes(pod.status?.phase ?? "") ? [] : inSpec("Pod", pod, pod.spec);

  let error = "";
  for (const scope of new Set([`/namespaces/${ownNamespace}`, "/namespaces/kube-system", ""])) {
    const deployments = await attempt(listAll(reader, `/apis/apps/v1${scope}/deployments`, inDeployment));
    const isFound = "value" in deployments && deployments.value.length > 0;
    const found = isFound ? deployments : await attempt(listAll(reader, `/api/v1${scope}/pods`, inPod));
    if ("error" in found) {
      error = `cannot look for it: ${found.error}`;
      continue;
    }
    // Replicas differ only in their names and in that of their token's volume.
    const alike = groupBy(found.value, (each) =>
      isFound ? each.label : JSON.stringify([each.namespace, each.minor, each.provisionTimeMs, each.cloudConfigPath]),
    );
    const [first, ...others] = [...alike.values()].map(([each]) => each);
    if (first && others.length === 0) return { value: first };
    if (first) return { error: `there are several: ${someOf([first, ...others].map(({ label }) => label))}` };
    error = "no pod or Deployment has --cloud-provider=externalgrpc";
  }
  return { error };
}

/** A file that the autoscaler mounts from a ConfigMap or a Secret. */
export async function readMounted({ client, signal }: Reader, autoscaler: Autoscaler, file: string): Promise<string> {
  let failure = `${autoscaler.label} does not get ${file} from a ConfigMap or a Secret`;
  for (const { resource, name, key } of sourcesOf(file, autoscaler)) {
    const path = `/api/v1/namespaces/${autoscaler.namespace}/${resource}/${encodeURIComponent(name)}`;
    const read = await attempt(client.request<{ data?: Record<string, string> }>({ method: "GET", path, signal }));
    if ("error" in read) failure = `cannot read the autoscaler's ${file}: ${read.error}`;
    const text = "value" in read ? read.value.data?.[key] : undefined;
    if (typeof text === "string") return resource === "secrets" ? Buffer.from(text, "base64").toString() : text;
  }
  throw new Error(failure);
}

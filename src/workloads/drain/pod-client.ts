import type { KubeClient } from "../../cluster/api/client.js";
import { hasStatus } from "../../cluster/api/kube-error.js";
import type { BoundPod, PodClient, PodRef } from "../../cluster/types.js";
import type { Clock } from "../../support/clock.js";
import { staysOnNode } from "../pods/drain-rule.js";
import { isFinished } from "../pods/pod-state.js";
import { conditionOf, timeOf, type RawPod } from "../pods/raw-pod.js";
import { topOwnerOf } from "../pods/top-owner.js";
import { workloadName } from "../pods/workload-name.js";
import { findObstacles } from "./find-obstacles.js";

// Kubernetes cuts its times down to this.
const TIME_RESOLUTION_MS = 1000;

interface ListedPod {
  readonly raw: RawPod;
  readonly pod: BoundPod;
}

/**
 * Needs list and delete on pods, create on pods/eviction, list on poddisruptionbudgets, and get on persistent volumes
 * and their claims.
 */
export function podClient(client: KubeClient, clock: Clock): PodClient {
  async function listOn(nodeName: string): Promise<ListedPod[]> {
    // With no word of the server's time, every pod may be new.
    let latestAt: (time: number) => number = () => clock.now();
    const { items } = await client.request<{ items: RawPod[] }>({
      method: "GET",
      path: "/api/v1/pods",
      query: { fieldSelector: `spec.nodeName=${nodeName}` },
      onServerTime(serverTime) {
        const arrivedAt = clock.now();
        latestAt = (time) => arrivedAt - (Math.max(serverTime - time - TIME_RESOLUTION_MS, 0) || 0);
      },
    });
    return items
      .filter((raw) => raw.spec?.nodeName === nodeName && needsKubelet(raw))
      .map((raw) => ({ raw, pod: boundPodOf(raw, latestAt) }));
  }

  return {
    async onNode(nodeName) {
      try {
        return (await listOn(nodeName)).map(({ pod }) => pod);
      } catch (error) {
        if (hasStatus(error, 403)) return undefined;
        throw error;
      }
    },

    async examine(nodeName) {
      const listed = await listOn(nodeName);
      const toEvict = listed.filter(({ pod }) => !pod.staysOnNode && !pod.terminating).map(({ raw }) => raw);
      return { pods: listed.map(({ pod }) => pod), obstacles: await findObstacles(client, nodeName, toEvict) };
    },

    async evict(pod) {
      const { namespace, name, uid } = pod;
      const path = `${pathOf(pod)}/eviction`;
      const deleteOptions = { preconditions: { uid } };
      const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { namespace, name }, deleteOptions };
      try {
        await client.request({ method: "POST", path, body, expectsRefusal: true });
        return undefined;
      } catch (error) {
        if (isGone(error)) return undefined;
        if (!hasStatus(error, 403, 409, 429, 500) || !isRefusal(error.status, error.message)) throw error;
        return { refused: error.message.replace(`POST ${path}: ${error.status} `, "") };
      }
    },

    async delete(pod) {
      try {
        await client.request({ method: "DELETE", path: pathOf(pod), body: { preconditions: { uid: pod.uid } } });
      } catch (error) {
        if (!isGone(error)) throw error;
      }
    },
  };
}

/**
 * An evicted pod ends a moment before its kubelet unmounts its volumes and removes it. If the machine went in between, the
 * pod would stay behind, and a StatefulSet would not make it again. The kubelet's last act sets the grace period to 0.
 */
function needsKubelet({ metadata, status }: RawPod): boolean {
  return !isFinished({ phase: status?.phase }) || (metadata.deletionGracePeriodSeconds ?? 0) > 0;
}

function boundPodOf(raw: RawPod, latestAt: (time: number) => number): BoundPod {
  const { name, namespace = "default", uid = "", creationTimestamp } = raw.metadata;
  // A pod that was created with its Node's name gets this condition from the kubelet, whose clock may be behind.
  const bound = Math.max(timeOf(conditionOf(raw, "PodScheduled")?.lastTransitionTime), timeOf(creationTimestamp));
  return {
    namespace,
    name,
    uid,
    workload: workloadName(topOwnerOf(raw), namespace, name),
    boundAt: latestAt(bound),
    staysOnNode: staysOnNode(raw),
    terminating: Boolean(raw.metadata.deletionTimestamp),
    ready: conditionOf(raw, "Ready")?.status === "True",
  };
}

function pathOf({ namespace, name }: PodRef): string {
  return `/api/v1/namespaces/${encodeURIComponent(namespace)}/pods/${encodeURIComponent(name)}`;
}

/** A conflict over the UID means that the name now belongs to another pod. */
function isGone(error: unknown): boolean {
  return hasStatus(error, 404) || (hasStatus(error, 409) && error.message.includes("UID in"));
}

/** Besides a budget's 429: a race for the budget, two budgets on one pod, and a namespace that is being deleted. */
function isRefusal(status: number, message: string): boolean {
  return status === 429 || status === 409 || /more than one PodDisruptionBudget|is being terminated/.test(message);
}

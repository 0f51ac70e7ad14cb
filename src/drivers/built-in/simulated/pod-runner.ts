import type { V1Pod } from "@kubernetes/client-node";
import type { KubeRequest } from "../../../cluster/api/client.js";
import { hasStatus } from "../../../cluster/api/kube-error.js";
import { watchResource, type ResourceWatch } from "../../../cluster/watch/watch.js";
import { STRATEGIC_MERGE, type KubeletContext } from "./kubelet-context.js";
import { brokenStatus, endedStatus, readyAgainStatus, runningStatus, seenPodOf, type SeenPod } from "./pod-objects.js";
import type { MachineSpec } from "./schemas.js";
import { WorkQueue } from "./work-queue.js";

const EXIT_CODE_OF_SIGTERM = 143;

/** Starts, completes and removes the pods on this driver's running Nodes. */
export class PodRunner {
  readonly #context: KubeletContext;
  readonly #isUp: (nodeName: string) => boolean;
  readonly #queue: WorkQueue;
  readonly #pods: ResourceWatch<SeenPod | null>;
  /** The keys of the pods that need something. */
  readonly #byNode = new Map<string, Set<string>>();
  /** Pods that lost their readiness while their Node was away. Any other pod that is not Ready stays so. */
  readonly #recovering = new Set<string>();
  /** Nodes that came back before the pods were first listed. Undefined from then on. */
  #backEarly: Set<string> | undefined = new Set();

  constructor(context: KubeletContext, isUp: (nodeName: string) => boolean) {
    const { client, clock, log, onError } = context;
    this.#context = context;
    this.#isUp = isUp;
    this.#queue = new WorkQueue(clock, (key, signal) => this.#reconcile(key, signal), onError);
    this.#pods = watchResource<V1Pod, SeenPod | null>({
      client,
      clock,
      log,
      path: "/api/v1/pods",
      query: { fieldSelector: "spec.nodeName!=" },
      slim: seenPodOf,
      onChange: (key, before, after) => this.#changed(key, before, after),
      onHealth: () => {
        if (this.#pods.health.state !== "fresh") return;
        const nodeNames = this.#backEarly ?? [];
        this.#backEarly = undefined;
        for (const nodeName of nodeNames) this.nodeCameUp(nodeName, true);
      },
    });
  }

  nodeCameUp(nodeName: string, afterSilence: boolean): void {
    if (afterSilence) this.#backEarly?.add(nodeName);
    for (const key of this.#byNode.get(nodeName) ?? []) {
      if (afterSilence && this.#pods.records.get(key)?.duty === "mark-ready") this.#recovering.add(key);
      this.#queue.add(key);
    }
  }

  async stop(): Promise<void> {
    this.#pods.stop();
    await this.#queue.stop();
  }

  #changed(key: string, before: SeenPod | null | undefined, after: SeenPod | null | undefined): void {
    if (before) {
      const keys = this.#byNode.get(before.nodeName);
      if (keys?.delete(key) && keys.size === 0) this.#byNode.delete(before.nodeName);
    }
    if (after?.duty !== "mark-ready") this.#recovering.delete(key);
    if (!after) return;
    this.#byNode.set(after.nodeName, (this.#byNode.get(after.nodeName) ?? new Set<string>()).add(key));
    if (this.#isUp(after.nodeName)) this.#queue.add(key);
  }

  async #reconcile(key: string, signal: AbortSignal): Promise<number | undefined> {
    const { cloud, client, clock, options } = this.#context;
    const pod = this.#pods.records.get(key);
    if (!pod || !this.#isUp(pod.nodeName)) return undefined;
    if (pod.duty === "mark-ready" && !this.#recovering.has(key)) return undefined;
    const now = clock.now();
    const completesAt = (pod.startedAt ?? 0) + options.jobDuration;
    if (pod.duty === "complete" && now < completesAt) return completesAt;
    try {
      await client.request({ ...requestFor(pod, now, cloud.machine(pod.nodeName)?.pods), signal });
    } catch (error) {
      // The pod has changed or gone, and the watch is about to say so.
      if (!hasStatus(error, 404, 409)) throw error;
    }
    return undefined;
  }
}

function requestFor(pod: SeenPod, now: number, fate: MachineSpec["pods"] = "run"): KubeRequest {
  const { path, uid, resourceVersion } = pod;
  const patch = (status: object): KubeRequest => ({
    method: "PATCH",
    path: `${path}/status`,
    contentType: STRATEGIC_MERGE,
    body: { metadata: { resourceVersion }, status },
  });
  switch (pod.duty) {
    case "start":
      return patch(fate === "run" ? runningStatus(pod, now) : brokenStatus(pod, fate, now));
    case "mark-ready":
      return patch(readyAgainStatus(now));
    case "complete":
      return patch(endedStatus(pod, 0, now));
    case "terminate":
      return patch(endedStatus(pod, EXIT_CODE_OF_SIGTERM, now));
    case "remove":
      return { method: "DELETE", path, body: { gracePeriodSeconds: 0, preconditions: { uid } } };
  }
}

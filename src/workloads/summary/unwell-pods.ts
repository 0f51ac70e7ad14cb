import type { UnwellPod } from "../../cluster/types.js";
import type { Clock } from "../../support/clock.js";
import { classifyPod } from "../pods/classify-pod.js";
import { Moment } from "../pods/moment.js";
import type { PodRecord } from "../pods/slim-pod.js";
import { workloadName } from "../pods/workload-name.js";

/** Keeps the few pods that may be unwell by workload, so that a question costs no look at all the others. */
export class UnwellPods {
  readonly #byWorkload = new Map<string, Map<string, PodRecord>>();
  readonly #workloadOf = new Map<string, string>();

  constructor(
    private readonly clock: Clock,
    private readonly isNodeLost: (nodeName: string) => boolean,
  ) {}

  /** `key` is `namespace/name`. */
  podChanged(key: string, pod: PodRecord | undefined): void {
    this.#forget(key);
    if (pod?.uid === undefined || pod.state.deletion) return;
    const workload = workloadName(pod.profile.owner, pod.profile.namespace, nameIn(key));
    this.#workloadOf.set(key, workload);
    this.#byWorkload.set(workload, (this.#byWorkload.get(workload) ?? new Map<string, PodRecord>()).set(key, pod));
  }

  of(workloads: readonly string[]): UnwellPod[] {
    const moment = new Moment(this.clock.wallTime());
    return [...new Set(workloads)].flatMap((workload) =>
      [...(this.#byWorkload.get(workload) ?? [])].flatMap(([key, { uid = "", nodeName, profile, state }]) => {
        const fault = classifyPod(state, this.isNodeLost(nodeName), moment).find(
          ({ severity }) => severity === "error",
        );
        if (!fault && state.ready) return [];
        return {
          namespace: profile.namespace,
          name: nameIn(key),
          uid,
          workload,
          ...(nodeName && { nodeName }),
          ready: state.ready,
          ...(fault && { error: fault.message ? `${fault.class}: ${fault.message}` : fault.class }),
        };
      }),
    );
  }

  #forget(key: string): void {
    const workload = this.#workloadOf.get(key);
    if (workload === undefined) return;
    this.#workloadOf.delete(key);
    const pods = this.#byWorkload.get(workload);
    if (pods?.delete(key) && pods.size === 0) this.#byWorkload.delete(workload);
  }
}

function nameIn(key: string): string {
  return key.slice(key.indexOf("/") + 1);
}

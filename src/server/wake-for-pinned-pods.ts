import type { Groups } from "../groups/types.js";
import type { StatusModel } from "../status/model.js";
import { backoffMs, type Clock } from "../support/clock.js";
import type { Logger } from "../support/log.js";
import { messageOf } from "../support/text.js";
import type { Workloads } from "../workloads/types.js";

// A pod that still waits after its host came up is kept off by something that was not judged. The autoscaler switches
// that host off again, and without a growing pause the two would take turns for ever.
const FIRST_PAUSE_MS = 30 * 60_000;
const LONGEST_PAUSE_MS = 24 * 60 * 60_000;
const REFUSED_PAUSE_MS = 30_000;

export interface WakeOptions {
  readonly groups: Pick<Groups, "wakeHost">;
  readonly model: StatusModel;
  readonly workloads: Workloads;
  readonly clock: Clock;
  readonly log: Logger;
}

/** Switches on the hosts that waiting pods are pinned to, in the pools that ask for it. Returns a function that ends it. */
export function wakeForPinnedPods({ groups, model, workloads, clock, log }: WakeOptions): () => void {
  const stop = new AbortController();
  /** By pod, for as long as it waits. */
  const tries = new Map<string, { readonly wakes: number; readonly nextAt: number }>();

  async function wake(groupId: string, host: string, pods: readonly string[]): Promise<void> {
    const pause = (wakesAdded: number, pauseMs: (wakes: number) => number): void => {
      for (const pod of pods) {
        const wakes = (tries.get(pod)?.wakes ?? 0) + wakesAdded;
        tries.set(pod, { wakes, nextAt: clock.now() + pauseMs(wakes) });
      }
    };
    const about = { group: groupId, host, pod: pods[0], pods: pods.length };
    pause(1, (wakes) => backoffMs(wakes, FIRST_PAUSE_MS, LONGEST_PAUSE_MS));
    try {
      await groups.wakeHost(groupId, host, { signal: stop.signal });
      log.info({ audit: true, ...about }, "switching a host on for a pinned pod");
    } catch (error) {
      pause(-1, () => REFUSED_PAUSE_MS);
      if (!stop.signal.aborted)
        log.warn({ ...about, error: messageOf(error) }, "cannot switch a host on for a pinned pod");
    }
  }

  const unsubscribe = model.onFindings(({ wakes }) => {
    if (workloads.health.state !== "fresh") return;
    const waiting = workloads.waitingPods();
    for (const pod of tries.keys()) if (!waiting.has(pod)) tries.delete(pod);
    const due = new Map<string, { groupId: string; host: string; pods: string[] }>();
    for (const [pod, { view, host }] of wakes) {
      if (!waiting.has(pod) || (tries.get(pod)?.nextAt ?? 0) > clock.now()) continue;
      const key = `${view.config.id}/${host.name}`;
      const entry = due.get(key) ?? { groupId: view.config.id, host: host.name, pods: [] };
      entry.pods.push(pod);
      due.set(key, entry);
    }
    for (const { groupId, host, pods } of due.values()) void wake(groupId, host, pods);
  });
  return () => {
    unsubscribe();
    stop.abort();
  };
}

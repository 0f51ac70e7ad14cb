import { statusKindsInstalled } from "../../cluster/status-collection.js";
import { sleep } from "../../support/clock.js";
import { ResourceSync, type ResourceSyncOptions } from "./resource-sync.js";

const RECHECK_MS = 5000;

/** Mirrors the model as NodeGroup and GroupMember resources, and raises Events for members that fail. */
export function syncStatusResources(options: ResourceSyncOptions): { stop(): void } {
  const stopped = new AbortController();
  void waitForDefinitions(options, stopped.signal).then(() => {
    if (!stopped.signal.aborted) new ResourceSync(options, stopped.signal);
  });
  return { stop: () => stopped.abort() };
}

async function waitForDefinitions({ client, clock, log }: ResourceSyncOptions, signal: AbortSignal): Promise<void> {
  let told = false;
  while (!signal.aborted) {
    // If the question itself fails, the watches will say why, and they outlast any outage.
    if (await statusKindsInstalled(client, signal).catch(() => true)) return;
    if (!told) {
      log.error(
        "kubernetes.statusResources is on, but the NodeGroup and GroupMember definitions are not installed: " +
          "run kubectl apply -f charts/kubellows/crds. Scaling is not affected.",
      );
    }
    told = true;
    await sleep(clock, RECHECK_MS, signal).catch(() => undefined);
  }
}

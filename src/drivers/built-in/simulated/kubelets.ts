import { messageOf } from "../../../support/text.js";
import type { KubeletContext } from "./kubelet-context.js";
import { NodeKeeper } from "./node-keeper.js";
import { PodRunner } from "./pod-runner.js";

const WARNING_INTERVAL_MS = 30_000;

/** Plays the kubelet of every running machine, until the returned function is called. */
export function startKubelets(given: Omit<KubeletContext, "onError">): () => Promise<void> {
  const { clock, log } = given;
  let warnedAt = -Infinity;
  // While the API server is away, every Node fails alike.
  const onError = (error: unknown): void => {
    if (clock.now() - warnedAt < WARNING_INTERVAL_MS) return;
    warnedAt = clock.now();
    log.warn({ error: messageOf(error) }, "a simulated kubelet's call failed, and will be retried");
  };
  const context = { ...given, onError };
  const pods = new PodRunner(context, (name) => nodes.isUp(name));
  const nodes: NodeKeeper = new NodeKeeper(context, (name, afterSilence) => pods.nodeCameUp(name, afterSilence));
  return async () => {
    await Promise.all([nodes.stop(), pods.stop()]);
  };
}

import type { Clock } from "../../support/clock.js";
import type { Logger } from "../../support/log.js";
import type { Redactor } from "../../support/redactor.js";
import type { KubeClient } from "../api/client.js";
import { BootstrapTokens } from "./join-tokens.js";
import { nodeWriter } from "./node-writer.js";
import type { ClusterLink } from "../types.js";
import { watchNodes } from "./watch-nodes.js";

interface LinkOptions {
  readonly client: KubeClient;
  readonly clusterName: string;
  readonly clock: Clock;
  readonly log: Logger;
  readonly redactor: Redactor;
}

/** Starts watching Nodes and returns at once. Stopping it leaves the client open. */
export function openClusterLink(options: LinkOptions): ClusterLink & { stop(): void } {
  const { client, clock, log } = options;
  const nodes = watchNodes({ client, clock, log });
  return { nodes, nodeWriter: nodeWriter(client), joinTokens: new BootstrapTokens(options), stop: () => nodes.stop() };
}

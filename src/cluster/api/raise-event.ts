import { createHash } from "node:crypto";
import type { KubeClient } from "./client.js";
import { hasStatus } from "./kube-error.js";

// A name has at most 253 characters, and the suffix takes 17.
const LONGEST_PREFIX = 236;

export interface ClusterEvent {
  readonly about: {
    readonly apiVersion: string;
    readonly kind: string;
    readonly namespace?: string;
    readonly name: string;
    /** Without it, `kubectl describe` does not show the Event. */
    readonly uid?: string;
  };
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly message: string;
  /** Tells it from other Events with the same subject and reason. */
  readonly key?: string;
  readonly labels: Readonly<Record<string, string>>;
  /** RFC 3339. */
  readonly time: string;
}

/** Creates an Event. Its name follows from its subject, reason and key, so neither a retry nor a restart doubles it. */
export async function raiseEvent(
  client: Pick<KubeClient, "request">,
  event: ClusterEvent,
  signal: AbortSignal,
): Promise<void> {
  const { about, type, reason, message, key = "", labels, time } = event;
  const suffix = createHash("sha256").update(`${about.kind} ${reason}${key}`).digest("hex").slice(0, 16);
  const body = {
    metadata: { name: `${about.name.slice(0, LONGEST_PREFIX).replace(/[.-]+$/, "")}.${suffix}`, labels },
    involvedObject: about,
    type,
    reason,
    message,
    source: { component: "kubellows" },
    firstTimestamp: time,
    lastTimestamp: time,
    count: 1,
  };
  // The API server takes Events about a Node only there.
  const namespace = about.namespace ?? "default";
  try {
    await client.request({ method: "POST", path: `/api/v1/namespaces/${namespace}/events`, body, signal });
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
  }
}

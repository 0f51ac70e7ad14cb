import { createHash } from "node:crypto";
import type { KubeClient } from "./client.js";
import { hasStatus } from "./kube-error.js";

export interface Warning {
  readonly about: {
    readonly apiVersion: string;
    readonly kind: string;
    readonly namespace: string;
    readonly name: string;
    /** Without it, `kubectl describe` does not show the Event. */
    readonly uid?: string;
  };
  readonly reason: string;
  readonly message: string;
  readonly labels: Readonly<Record<string, string>>;
  /** RFC 3339. */
  readonly time: string;
}

/** Creates an Event. Its name follows from its subject and reason, so neither a retry nor a restart doubles it. */
export async function raiseWarning(client: KubeClient, warning: Warning, signal: AbortSignal): Promise<void> {
  const { about, reason, message, labels, time } = warning;
  const suffix = createHash("sha256").update(`${about.kind} ${reason}`).digest("hex").slice(0, 16);
  const body = {
    metadata: { name: `${about.name}.${suffix}`, labels },
    involvedObject: about,
    type: "Warning",
    reason,
    message,
    source: { component: "kubellows" },
    firstTimestamp: time,
    lastTimestamp: time,
    count: 1,
  };
  try {
    await client.request({ method: "POST", path: `/api/v1/namespaces/${about.namespace}/events`, body, signal });
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
  }
}

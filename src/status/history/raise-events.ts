import type { KubeClient } from "../../cluster/api/client.js";
import { ownerLabels } from "../../cluster/api/ownership.js";
import { raiseEvent, type ClusterEvent } from "../../cluster/api/raise-event.js";
import type { GroupEvent, GroupReader } from "../../groups/types.js";
import { sleep, type Clock } from "../../support/clock.js";
import type { Logger } from "../../support/log.js";
import type { Redactor } from "../../support/redactor.js";
import { messageOf, plainText } from "../../support/text.js";
import { timestamp } from "../conditions.js";
import { STATUS_API_VERSION } from "../../cluster/status-collection.js";
import { reasonFrom } from "../wording.js";
import { severityOf } from "./describe-entry.js";

const PAUSE_MS = 200;
const MOST_WAITING = 300;
const ON_THE_NODE = new Set(["MemberRetiring", "RetirementCancelled"]);
const ON_THE_GROUP = new Set(["Scaled", "RolloutHalted", "RolloutResumed", "RemovalCancelled"]);

interface RaiseEventsOptions {
  readonly groups: Pick<GroupReader, "onEvent">;
  readonly client: Pick<KubeClient, "request">;
  readonly clusterName: string;
  readonly namespace: string;
  /** Whether there are NodeGroup resources, whose uid an Event needs to show in `kubectl describe`. */
  readonly statusResources: boolean;
  readonly clock: Clock;
  readonly log: Logger;
  readonly redactor: Redactor;
}

/**
 * Raises Kubernetes Events for scaling and for each step of a retirement, five a second at most. Events are a
 * courtesy: one that fails is not sent again, and in a flood the oldest are dropped. Returns a function that stops it.
 */
export function raiseEvents(options: RaiseEventsOptions): () => void {
  const { groups, client, clusterName, namespace, clock, log, redactor } = options;
  const stopped = new AbortController();
  const { signal } = stopped;
  const waiting: GroupEvent[] = [];
  const failingKinds = new Set<string>();
  let isSending = false;
  let dropped = 0;

  async function subjectOf({ type, groupId, node }: GroupEvent): Promise<ClusterEvent["about"]> {
    if (node && ON_THE_NODE.has(type)) return { apiVersion: "v1", kind: "Node", name: node.name, uid: node.uid };
    const about = { apiVersion: STATUS_API_VERSION, kind: "NodeGroup", namespace, name: groupId };
    if (!options.statusResources) return about;
    const path = `/apis/${STATUS_API_VERSION}/namespaces/${namespace}/nodegroups`;
    const query = { fieldSelector: `metadata.name=${groupId}` };
    const found = await client
      .request<{ items: { metadata: { uid: string } }[] }>({ method: "GET", path, query, signal })
      .catch(() => undefined);
    return { ...about, uid: found?.items[0]?.metadata.uid };
  }

  async function send(event: GroupEvent): Promise<void> {
    const about = await subjectOf(event);
    const message = plainText(redactor.redact(event.message));
    try {
      await raiseEvent(
        client,
        {
          about,
          type: severityOf(event) === "info" ? "Normal" : "Warning",
          reason: reasonOf(event),
          message: `${event.reason}: ${message}`,
          key: JSON.stringify(event),
          labels: ownerLabels(clusterName, event.groupId),
          time: timestamp(event.at),
        },
        signal,
      );
      failingKinds.delete(about.kind);
    } catch (error) {
      if (signal.aborted || failingKinds.has(about.kind)) return;
      failingKinds.add(about.kind);
      log.warn({ error: messageOf(error) }, `cannot raise Events about a ${about.kind}`);
    }
  }

  async function sendAll(): Promise<void> {
    isSending = true;
    for (let event = waiting.shift(); event; event = waiting.shift()) {
      await send(event);
      await sleep(clock, PAUSE_MS, signal);
    }
    if (dropped > 0) log.warn({ dropped }, "some Events were dropped, since too many came at once");
    dropped = 0;
    isSending = false;
  }

  const unsubscribe = groups.onEvent((event) => {
    if (!ON_THE_GROUP.has(event.type) && !ON_THE_NODE.has(event.type)) return;
    if (waiting.push(event) > MOST_WAITING) dropped += waiting.splice(0, 1).length;
    // Only the pause rejects, on a stop.
    if (!isSending) sendAll().catch(() => undefined);
  });
  return () => {
    unsubscribe();
    stopped.abort();
  };
}

function reasonOf({ type, size, step }: GroupEvent): string {
  if (size) return size.to > size.from ? "ScaledUp" : "ScaledDown";
  return type === "MemberRetiring" ? `Retirement${reasonFrom(step ?? "")}` : type;
}

import type { KubeClient } from "../../cluster/api/client.js";
import { ownerLabels } from "../../cluster/api/ownership.js";
import { raiseEvent } from "../../cluster/api/raise-event.js";
import { STATUS_API_VERSION } from "../../cluster/status-collection.js";
import type { MemberView } from "../../groups/types.js";
import type { Clock } from "../../support/clock.js";
import { timestamp } from "../conditions.js";
import type { StatusModel } from "../model.js";
import { reasonFrom } from "../wording.js";
import { resourceNameOf } from "./resource-status.js";
import type { WriteQueue } from "./write-queue.js";

// Bounds what is held while the API server is away.
const MOST_UNSENT = 1000;

interface FailureEventsOptions {
  readonly client: KubeClient;
  readonly namespace: string;
  readonly clusterName: string;
  readonly model: Pick<StatusModel, "failedMembers">;
  readonly queue: WriteQueue;
  readonly clock: Clock;
  readonly signal: AbortSignal;
}

/** A member's resource. While it is `coming`, its Event waits so that it can carry the uid. */
export type EventSubject = "coming" | { readonly uid: string | undefined };

interface Failure {
  readonly groupId: string;
  /** Of the member's resource. */
  readonly name: string;
  readonly reason: string;
  readonly message: string;
  readonly time: string;
}

/** Raises one Warning Event on a GroupMember for each way in which its member fails. */
export class FailureEvents {
  readonly #seen = new Map<string, readonly MemberView[]>();
  /** Those that are not in the queue yet, by key. */
  readonly #waiting = new Map<string, Failure>();
  /** The keys of those that are waiting or in the queue. */
  readonly #unsent = new Set<string>();

  constructor(private readonly options: FailureEventsOptions) {}

  /** Call it at once on a change, because the autoscaler may delete a failed member before the next round of writes. */
  note(groupId: string): void {
    const { model, clock } = this.options;
    const failed = model.failedMembers(groupId);
    const before = this.#seen.get(groupId);
    if (failed === before) return;
    if (failed.length > 0) this.#seen.set(groupId, failed);
    else this.#seen.delete(groupId);
    const known = new Map(before?.map(({ name, failure }) => [name, failure?.code]));
    for (const { name: member, failure } of failed) {
      if (!failure || known.get(member) === failure.code || this.#unsent.size >= MOST_UNSENT) continue;
      const [name, reason] = [resourceNameOf(member), reasonFrom(failure.code)];
      const key = `${groupId}/${name}/${reason}`;
      if (this.#unsent.has(key)) continue;
      const message = `Member ${member} of group ${groupId} failed: ${failure.message}`;
      this.#unsent.add(key);
      this.#waiting.set(key, { groupId, name, reason, message, time: timestamp(clock.wallTime()) });
    }
  }

  queueWaiting(subjectOf: (groupId: string, name: string) => EventSubject): void {
    const { client, namespace, clusterName, queue, signal } = this.options;
    for (const [key, { groupId, name, ...event }] of this.#waiting) {
      const subject = subjectOf(groupId, name);
      if (subject === "coming") continue;
      this.#waiting.delete(key);
      const about = { apiVersion: STATUS_API_VERSION, kind: "GroupMember", namespace, name, uid: subject.uid };
      const labels = ownerLabels(clusterName, groupId);
      queue.add(key, async () => {
        await raiseEvent(client, { ...event, type: "Warning", about, labels }, signal);
        this.#unsent.delete(key);
      });
    }
  }
}

import type { Writable } from "node:stream";
import type { StatusModel } from "./model.js";
import type { Abandoned, GroupStatus, ProblemStatus, StatusUpdate } from "./types.js";

const BURST_MS = 250;
// Encoding holds up RPCs, so a large update earns a longer pause before the next.
const PAUSE_PER_MEMBER_MS = 0.5;

export interface Follower {
  /** Default: every group. */
  readonly groupId?: string;
  readonly stream: Writable;
  /** Turns an update into what the stream takes. */
  encode(update: StatusUpdate): unknown;
  /** The model has stopped, and no more updates follow. */
  stopped(): void;
}

/**
 * Writes the whole status to the stream, and then what changes, until the stream closes. An update is made only once
 * the last has been taken, so a slow reader skips to the newest state and nothing piles up.
 */
export function followStatus(model: StatusModel, follower: Follower): void {
  const sent = new Map<string, GroupStatus>();
  let sentUnscheduled: readonly ProblemStatus[] | undefined;
  let sentAbandoned: Abandoned | undefined;
  let state: "idle" | "waiting" | "writing" | "closed" = "idle";
  let changed = false;
  let pauseUntil = 0;
  let cancelWait: (() => void) | undefined;

  function nextUpdate(): StatusUpdate | undefined {
    const status = model.status(follower.groupId === undefined ? undefined : [follower.groupId]);
    const ids = new Set(status.groups.map((group) => group.id));
    const groups = status.groups.filter((group) => sent.get(group.id) !== group);
    const removedGroups = [...sent.keys()].filter((id) => !ids.has(id));
    const unscheduled = status.unscheduled === sentUnscheduled ? undefined : { problems: status.unscheduled };
    for (const group of groups) sent.set(group.id, group);
    for (const id of removedGroups) sent.delete(id);
    sentUnscheduled = status.unscheduled;
    const abandoned = status.abandoned === sentAbandoned ? undefined : (status.abandoned ?? { groups: [] });
    sentAbandoned = status.abandoned;
    const isNews = groups.length + removedGroups.length > 0 || unscheduled || abandoned;
    return isNews ? { groups, removedGroups, unscheduled, abandoned } : undefined;
  }

  function write(): void {
    state = "writing";
    changed = false;
    const update = nextUpdate();
    if (!update) return written();
    const members = update.groups.reduce((count, group) => count + group.members.length, 0);
    pauseUntil = model.clock.now() + members * PAUSE_PER_MEMBER_MS;
    follower.stream.write(follower.encode(update), written);
  }

  function written(): void {
    if (state === "closed") return;
    state = "idle";
    if (changed) schedule();
  }

  function schedule(): void {
    changed = true;
    if (state !== "idle") return;
    state = "waiting";
    cancelWait = model.clock.after(Math.max(BURST_MS, pauseUntil - model.clock.now()), write);
  }

  function close(): void {
    state = "closed";
    cancelWait?.();
    unsubscribe();
  }

  const unsubscribe = model.subscribe({
    changed: schedule,
    stopped() {
      close();
      follower.stopped();
    },
  });
  follower.stream.once("close", close);
  write();
}

import { isDeepStrictEqual } from "node:util";
import type { KubeClient } from "../../cluster/api/client.js";
import { ownerLabels } from "../../cluster/api/ownership.js";
import { STATUS_API_VERSION, StatusCollection, type StoredResource } from "../../cluster/status-collection.js";
import type { Clock } from "../../support/clock.js";
import type { Logger } from "../../support/log.js";
import type { Watches } from "../conditions.js";
import type { StatusModel } from "../model.js";
import type { GroupStatus, MemberStatus } from "../types.js";
import type { ConfigOutcome } from "./config-outcome.js";
import { FailureEvents, type EventSubject } from "./failure-events.js";
import { groupMemberStatus, isStarting, nodeGroupStatus, resourceNameOf } from "./resource-status.js";
import { WriteQueue } from "./write-queue.js";

// A restart would otherwise flip every stored condition to Unknown and back, and so lose its transition time.
const START_GRACE_MS = 30_000;

export interface ResourceSyncOptions {
  readonly client: KubeClient;
  readonly namespace: string;
  readonly clusterName: string;
  readonly model: StatusModel;
  readonly configOutcome: ConfigOutcome;
  readonly clock: Clock;
  readonly log: Logger;
}

/** One group as it should be in the cluster. */
interface Plan {
  readonly group: GroupStatus;
  /** By the name of the resource. */
  readonly members: ReadonlyMap<string, MemberStatus>;
  /** Which of its names is someone else's. */
  readonly conflict?: string;
  /** What every member's resource depends on, besides the member. Nothing is written while `held` is set. */
  readonly shared: { held: boolean; loaded: boolean; groupUid?: string; watches: Watches };
}

/** Decides which resources to look at, and what each should be. It runs until the signal is aborted. */
export class ResourceSync {
  readonly #options: ResourceSyncOptions;
  readonly #groups: StatusCollection;
  readonly #members: StatusCollection;
  readonly #queue: WriteQueue;
  readonly #plans = new Map<string, Plan>();
  readonly #changedGroups = new Set<string>();
  readonly #failureEvents: FailureEvents;
  #starting = true;
  #reviewAll = true;

  constructor(options: ResourceSyncOptions, signal: AbortSignal) {
    const { clock, log, model } = options;
    this.#options = options;
    this.#queue = new WriteQueue({ clock, log, signal, prepare: () => this.#prepare() });
    this.#failureEvents = new FailureEvents({ ...options, signal, queue: this.#queue });
    const reviewAll = (): void => {
      this.#reviewAll = true;
      this.#queue.wake();
    };
    const common = { ...options, signal, onHealth: reviewAll };
    this.#groups = new StatusCollection({ ...common, kind: "NodeGroup", onChange: (id) => this.#groupChanged(id) });
    this.#members = new StatusCollection({
      ...common,
      kind: "GroupMember",
      onChange: (name, _, after) => this.#memberResourceChanged(name, after),
    });
    const cancelGrace = clock.after(START_GRACE_MS, () => {
      this.#starting = false;
      reviewAll();
    });
    const unsubscribe = model.subscribe({
      changed: (groupId) => {
        if (groupId === undefined) return;
        this.#failureEvents.note(groupId);
        this.#groupChanged(groupId);
      },
    });
    for (const groupId of model.groupIds()) this.#failureEvents.note(groupId);
    const unsubscribeConfig = options.configOutcome.subscribe(reviewAll);
    signal.addEventListener("abort", () => {
      unsubscribeConfig();
      cancelGrace();
      unsubscribe();
    });
  }

  #groupChanged(groupId: string): void {
    this.#changedGroups.add(groupId);
    this.#queue.wake();
  }

  #memberResourceChanged(name: string, stored: StoredResource | undefined): void {
    if (stored && this.#isOurs(stored)) this.#queueMember(stored.groupId ?? "", name);
    for (const [groupId, plan] of this.#plans) {
      if (!plan.members.has(name)) continue;
      this.#queueMember(groupId, name);
      this.#groupChanged(groupId);
    }
  }

  #prepare(): boolean {
    if (!this.#groups.fresh || !this.#members.fresh) return false;
    const everything = this.#reviewAll;
    this.#reviewAll = false;
    if (everything) {
      for (const groupId of this.#options.model.groupIds()) this.#changedGroups.add(groupId);
      for (const { name } of this.#groups.all()) this.#changedGroups.add(name);
      for (const { name, groupId = "" } of this.#members.all()) this.#queueMember(groupId, name);
    }
    for (const groupId of this.#changedGroups) this.#replan(groupId, everything);
    this.#changedGroups.clear();
    this.#failureEvents.queueWaiting((groupId, name) => this.#eventSubject(groupId, name));
    return true;
  }

  #replan(groupId: string, everything: boolean): void {
    const before = this.#plans.get(groupId);
    const group = this.#options.model.group(groupId);
    const plan = group && this.#planFor(group);
    if (plan) this.#plans.set(groupId, plan);
    else this.#plans.delete(groupId);
    if (plan?.conflict !== undefined && plan.conflict !== before?.conflict) {
      this.#options.log.error({ group: groupId }, `the group's status resources are not synced: ${plan.conflict}`);
    }

    this.#queue.add(groupId, () => this.#syncGroup(groupId), { urgent: true });
    const all = everything || !isDeepStrictEqual(plan?.shared, before?.shared);
    for (const [name, member] of plan?.members ?? []) {
      if (all || before?.members.get(name) !== member) this.#queueMember(groupId, name);
    }
    for (const name of before?.members.keys() ?? []) if (!plan?.members.has(name)) this.#queueMember(groupId, name);
    if (!all) return;
    for (const stored of this.#members.all()) if (stored.groupId === groupId) this.#queueMember(groupId, stored.name);
  }

  #planFor(group: GroupStatus): Plan {
    const members = new Map(group.members.map((member) => [resourceNameOf(member.name), member]));
    const stored = this.#groups.get(group.id);
    let conflict = stored && !this.#isOurs(stored) ? `NodeGroup ${this.#describeOwner(stored)}` : undefined;
    for (const name of members.keys()) {
      const taken = this.#members.get(name);
      if (taken && !this.#belongsTo(group.id, taken)) conflict ??= `GroupMember ${this.#describeOwner(taken)}`;
    }
    const held = conflict !== undefined || (this.#starting && stored?.status !== undefined && isStarting(group));
    const loaded = group.notLoaded === undefined;
    const shared = { held, loaded, groupUid: stored?.uid, watches: this.#options.model.watches() };
    return { group, members, conflict, shared };
  }

  #syncGroup(groupId: string): Promise<void> | undefined {
    const plan = this.#plans.get(groupId);
    const stored = this.#groups.get(groupId);
    if (plan?.shared.held || (stored && !this.#isOurs(stored))) return undefined;
    const labels = ownerLabels(this.#options.clusterName, groupId);
    const status = plan && nodeGroupStatus(plan.group, this.#options.configOutcome, stored?.status);
    return this.#groups.converge(groupId, status && { labels, status });
  }

  #queueMember(groupId: string, name: string): void {
    this.#queue.add(`${groupId}/${name}`, () => this.#syncMember(groupId, name));
  }

  #syncMember(groupId: string, name: string): Promise<void> | undefined {
    const plan = this.#plans.get(groupId);
    const stored = this.#members.get(name);
    if (stored && !this.#belongsTo(groupId, stored)) return undefined;
    // A group that has not loaded does not know its members yet.
    if (plan && (plan.shared.held || !plan.shared.loaded)) return undefined;
    const member = plan?.members.get(name);
    if (!plan || !member) return this.#members.converge(name, undefined);
    const { groupUid: uid, watches } = plan.shared;
    if (uid === undefined) return undefined;
    return this.#members.converge(name, {
      labels: ownerLabels(this.#options.clusterName, groupId),
      controller: { apiVersion: STATUS_API_VERSION, kind: "NodeGroup", name: groupId, uid, controller: true },
      status: groupMemberStatus(groupId, member, watches, stored?.status, this.#options.clock.wallTime()),
    });
  }

  #eventSubject(groupId: string, name: string): EventSubject {
    const plan = this.#plans.get(groupId);
    const stored = this.#members.get(name);
    if (!stored && plan?.members.has(name) && plan.conflict === undefined) return "coming";
    return { uid: stored && this.#belongsTo(groupId, stored) ? stored.uid : undefined };
  }

  #isOurs(stored: StoredResource): boolean {
    return stored.owner === this.#options.clusterName;
  }

  #belongsTo(groupId: string, stored: StoredResource): boolean {
    return this.#isOurs(stored) && (stored.groupId ?? "") === groupId;
  }

  #describeOwner({ name, owner, groupId, ownerReferences: [reference] }: StoredResource): string {
    const subject = `${this.#options.namespace}/${name}`;
    if (owner === this.#options.clusterName) return `${subject} belongs to the group ${groupId}`;
    if (owner !== undefined) return `${subject} belongs to the kubellows with clusterName ${owner}`;
    return reference ? `${subject} belongs to ${reference.kind} ${reference.name}` : `${subject} has no owner mark`;
  }
}

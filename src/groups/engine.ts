import { isDeepStrictEqual } from "node:util";
import type { NodeRecord } from "../cluster/types.js";
import type { GroupConfig } from "../config/types.js";
import { driverGroupOf } from "../drivers/runtime/driver-group.js";
import type { GuardedDriver } from "../drivers/runtime/guarded-driver.js";
import type { UnusableStateError } from "../state/store.js";
import { Listeners } from "../support/listeners.js";
import { SerialQueue } from "../support/serial-queue.js";
import { plainText } from "../support/text.js";
import { RULES } from "./decide/kinds/index.js";
import { hasJoined, isLeaving } from "./model/member.js";
import { NodeArrivals } from "./runtime/node-arrivals.js";
import { nodeClaim } from "./match/claims.js";
import { GroupLookup } from "./match/group-lookup.js";
import type { EngineOptions, GroupHost } from "./group-host.js";
import { Group } from "./group.js";
import { KeyIndex } from "./match/key-index.js";
import { Refusal } from "./refusal.js";
import { decreaseTargetSize, deleteNodes, increaseSize, wakeHost } from "./decide/requests.js";
import { memberLookupOf } from "./match/member-lookup.js";
import { staggered } from "./runtime/staggered.js";
import type { ChangeContext, GroupEvent, GroupView, Groups, NodeIdentity, NodeToDelete } from "./types.js";

interface Entry {
  readonly group: Group;
  /** It has left the configuration, and answers reads until the next Refresh. */
  removed: boolean;
  /** A Node that no member has may turn out to be one of this group's. */
  seeksNodes: boolean;
  awaitsReport?: boolean;
  announced?: GroupView;
}

/** All groups of one cluster. */
export class Engine implements Groups {
  #entries = new Map<string, Entry>();
  #views?: readonly GroupView[];
  readonly #lookup = new GroupLookup();
  readonly #claims = new KeyIndex();
  /** By group id. They outlast their groups, so that one which comes back waits for its own last save. */
  readonly #queues = new Map<string, SerialQueue>();
  readonly #listeners: Listeners<[groupId: string]>;
  readonly #eventListeners: Listeners<[GroupEvent]>;
  readonly #host: GroupHost;
  readonly #unsubscribe?: () => void;

  constructor(options: EngineOptions) {
    const arrivals = new NodeArrivals(options.cluster?.nodes, options.clock);
    this.#listeners = new Listeners(options.log);
    this.#eventListeners = new Listeners(options.log);
    this.#host = {
      ...options,
      arrivals,
      announce: (event) => this.#eventListeners.notify(event),
      clock: staggered(options.clock),
      claim: (groupId, claims) => this.#claim(groupId, claims),
      otherClaimant: (groupId, claim) => this.#claims.holders(claim).find((holder) => holder !== groupId),
      claimsVersion: () => this.#claims.version,
      publish: (view, source) => this.#publish(view, source),
    };
    this.#unsubscribe = options.cluster?.nodes.subscribe({
      changed: (before, after) => {
        arrivals.changed(before, after);
        this.#nodeChanged(before, after);
      },
      healthChanged: () => {
        arrivals.healthChanged();
        this.#entries.forEach(({ group }) => group.wake());
      },
    });
  }

  /** Starts, changes and retires groups. A group that is no longer named keeps its machines and its state. */
  configure(
    groups: readonly { readonly config: GroupConfig; readonly driver: GuardedDriver }[],
    driverNames: readonly string[] = [],
  ): void {
    const entries = new Map<string, Entry>();
    for (const { config, driver } of groups) {
      const setup = { config, driver, driverNames, driverGroup: driverGroupOf(this.#host.owner, config) };
      const existing = this.#entries.get(config.id)?.group;
      const queue = this.#queues.get(config.id) ?? new SerialQueue();
      this.#queues.set(config.id, queue);
      const group = existing?.view.kind === driver.kind ? existing : new Group(setup, this.#host, queue);
      if (existing && existing !== group) {
        void existing.halt();
        this.#lookup.remove(config.id);
      }
      entries.set(config.id, { seeksNodes: true, ...this.#entries.get(config.id), group, removed: false });
      group.run(setup);
    }
    for (const [id, entry] of this.#entries) {
      if (entries.has(id)) continue;
      entries.set(id, { ...entry, removed: true });
      void entry.group.halt();
    }
    this.#entries = entries;
    this.#views = undefined;
  }

  /** Starts no more calls, and resolves once every record is saved. */
  async stop(): Promise<void> {
    this.#unsubscribe?.();
    for (const { group } of this.#entries.values()) void group.halt();
    await Promise.all([...this.#queues.values()].map((queue) => queue.idle()));
  }

  /** The errors of the groups whose stored state needs a person. */
  unusableStates(): UnusableStateError[] {
    return [...this.#entries.values()].flatMap(({ group }) => group.unusableState ?? []);
  }

  views(): readonly GroupView[] {
    return (this.#views ??= [...this.#entries.values()].map(({ group }) => group.view));
  }

  view(groupId: string): GroupView | undefined {
    return this.#entries.get(groupId)?.group.view;
  }

  groupOfNode(node: NodeIdentity): GroupView | undefined {
    const groupId = this.#lookup.groupOf(node);
    return groupId === undefined ? undefined : this.view(groupId);
  }

  subscribe(listener: (groupId: string) => void): () => void {
    return this.#listeners.add(listener);
  }

  onEvent(listener: (event: GroupEvent) => void): () => void {
    return this.#eventListeners.add(listener);
  }

  refresh(): void {
    for (const [id, { removed }] of this.#entries) {
      if (!removed) continue;
      this.#entries.delete(id);
      this.#lookup.remove(id);
      this.#claim(id, new Set());
      this.#announce(id);
    }
    const views = this.views();
    if (views.some(({ notLoaded }) => notLoaded === undefined)) return;
    const reasons = views.slice(0, 3).map(({ config, notLoaded }) => `${config.id}: ${notLoaded}`);
    throw new Refusal("unavailable", `no group has loaded yet (${reasons.join("; ")})`);
  }

  async increaseSize(groupId: string, delta: number, context: ChangeContext): Promise<void> {
    await this.#changeable(groupId).change("Autoscaler", (group, seen) => increaseSize(delta, group, seen), context);
  }

  async wakeHost(groupId: string, hostName: string, context: ChangeContext): Promise<void> {
    await this.#changeable(groupId).change("PinnedPod", (group, seen) => wakeHost(hostName, group, seen), context);
  }

  async decreaseTargetSize(groupId: string, delta: number, context: ChangeContext): Promise<void> {
    await this.#changeable(groupId).change(
      "Autoscaler",
      (group, seen) => decreaseTargetSize(delta, group, seen),
      context,
    );
  }

  async deleteNodes(groupId: string, nodes: readonly NodeToDelete[], context: ChangeContext): Promise<void> {
    const groupOf = (node: NodeIdentity): string | undefined => this.#lookup.groupOf(node);
    await this.#changeable(groupId).change(
      "Autoscaler",
      (group, seen) => deleteNodes(nodes, groupOf, group, seen),
      context,
    );
  }

  #changeable(groupId: string): Group {
    const entry = this.#entries.get(groupId);
    if (!entry) throw new Refusal("not-found", `there is no group '${plainText(groupId, 100)}'`);
    if (entry.removed) throw new Refusal("precondition", `group ${groupId} has been taken out of the configuration`);
    return entry.group;
  }

  #publish(view: GroupView, source: Parameters<GroupHost["publish"]>[1]): void {
    const { id } = view.config;
    const entry = this.#entries.get(id);
    if (entry?.group.view !== view) return;
    if (source) {
      const { group, seen } = source;
      const { record, members, strays, claims } = group;
      const rules = RULES[record.kind];
      this.#lookup.publish(id, memberLookupOf(group, rules, seen), rules.nodeEndsWithMember);
      entry.awaitsReport = members.some(({ candidate, node }) => candidate !== node);
      this.#claim(id, claims);
      entry.seeksNodes =
        strays.length + record.tombstones.length > 0 ||
        members.some(({ member, node }) => !node || !hasJoined(member) || isLeaving(member));
    }
    if (entry.announced === view) return;
    entry.announced = view;
    this.#announce(id);
  }

  #claim(groupId: string, claims: ReadonlySet<string>): void {
    for (const rival of this.#claims.publish(groupId, claims)) this.#entries.get(rival)?.group.wake();
  }

  #announce(groupId: string): void {
    this.#views = undefined;
    this.#listeners.notify(groupId);
  }

  #nodeChanged(before: NodeRecord | undefined, after: NodeRecord | undefined): void {
    // The first list would wake every group for each of its pages. Its end wakes them all once.
    if (this.#host.cluster?.nodes.health.state === "unsynced") return;
    const node = after ?? before;
    const holders = node ? this.#claims.holders(nodeClaim(node)) : [];
    // Heartbeats are most of the traffic, and only a member whose Node has yet to report from this boot reads anything into one.
    const isHeartbeat = before && after && isDeepStrictEqual({ ...before, reportStamp: after.reportStamp }, after);
    for (const id of holders) {
      const entry = this.#entries.get(id);
      if (!isHeartbeat || entry?.awaitsReport) entry?.group.wake();
    }
    if (isHeartbeat || (holders.length > 0 && before?.providerId === after?.providerId)) return;
    for (const { group, seeksNodes } of this.#entries.values()) if (seeksNodes) group.wake();
  }
}

import { isDeepStrictEqual } from "node:util";
import type { NodeRecord } from "../cluster/types.js";
import type { GroupConfig } from "../config/types.js";
import { driverGroupOf } from "../drivers/runtime/driver-group.js";
import type { GuardedDriver } from "../drivers/runtime/guarded-driver.js";
import type { UnusableStateError } from "../state/store.js";
import { Listeners } from "../support/listeners.js";
import { plainText } from "../support/text.js";
import { nodeClaim } from "./match/claims.js";
import { GroupLookup } from "./match/group-lookup.js";
import type { GroupHost, ViewSource } from "./group-host.js";
import { Group } from "./group.js";
import { KeyIndex } from "./match/key-index.js";
import { Refusal } from "./refusal.js";
import { decreaseTargetSize, deleteNodes, increaseSize } from "./decide/requests.js";
import { memberLookupOf } from "./match/member-lookup.js";
import { staggered } from "./runtime/staggered.js";
import type { ChangeContext, GroupEvent, GroupView, Groups, NodeIdentity, NodeToDelete } from "./types.js";

export type EngineOptions = Omit<GroupHost, "claim" | "otherClaimant" | "publish">;

interface Entry {
  readonly group: Group;
  /** It has left the configuration, and answers reads until the next Refresh. */
  removed: boolean;
  /** A Node that no member has may turn out to be one of this group's. */
  seeksNodes: boolean;
  announced?: GroupView;
}

/** All groups of one cluster. */
export class Engine implements Groups {
  #entries = new Map<string, Entry>();
  #views?: readonly GroupView[];
  readonly #lookup = new GroupLookup();
  readonly #claims = new KeyIndex();
  readonly #listeners = new Set<(groupId: string) => void>();
  readonly #host: GroupHost;
  readonly #unsubscribe?: () => void;

  constructor(options: EngineOptions) {
    this.#host = {
      ...options,
      clock: staggered(options.clock),
      claim: (groupId, claims) => this.#claim(groupId, claims),
      otherClaimant: (groupId, claim) => this.#claims.holders(claim).find((holder) => holder !== groupId),
      publish: (view, source) => this.#publish(view, source),
    };
    this.#unsubscribe = options.cluster?.nodes.subscribe({
      changed: (before, after) => this.#nodeChanged(before, after),
      healthChanged: () => this.#entries.forEach(({ group }) => group.wake()),
    });
  }

  /** Starts, changes and retires groups. A group that is no longer named keeps its machines and its state. */
  configure(groups: readonly { readonly config: GroupConfig; readonly driver: GuardedDriver }[]): void {
    const entries = new Map<string, Entry>();
    for (const { config, driver } of groups) {
      const setup = { config, driver, driverGroup: driverGroupOf(this.#host.owner, config) };
      const existing = this.#entries.get(config.id)?.group;
      const group = existing?.view.kind === driver.kind ? existing : new Group(setup, this.#host);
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

  /** Starts no more calls, and resolves once no save is under way. */
  async stop(): Promise<void> {
    this.#unsubscribe?.();
    await Promise.all([...this.#entries.values()].map(({ group }) => group.halt()));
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
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  onEvent(listener: (event: GroupEvent) => void): () => void {
    return new Listeners<[GroupEvent]>(this.#host.log).add(listener);
  }

  wakeHost(): Promise<void> {
    return Promise.reject(new Refusal("precondition", "no host can be woken by name"));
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
    await this.#changeable(groupId).change((survey, world) => increaseSize(delta, survey, world), context);
  }

  async decreaseTargetSize(groupId: string, delta: number, context: ChangeContext): Promise<void> {
    await this.#changeable(groupId).change((survey, world) => decreaseTargetSize(delta, survey, world), context);
  }

  async deleteNodes(groupId: string, nodes: readonly NodeToDelete[], context: ChangeContext): Promise<void> {
    const groupOf = (node: NodeIdentity): string | undefined => this.#lookup.groupOf(node);
    await this.#changeable(groupId).change((survey, world) => deleteNodes(nodes, groupOf, survey, world), context);
  }

  #changeable(groupId: string): Group {
    const entry = this.#entries.get(groupId);
    if (!entry) throw new Refusal("not-found", `there is no group '${plainText(groupId, 100)}'`);
    if (entry.removed) throw new Refusal("precondition", `group ${groupId} has been taken out of the configuration`);
    return entry.group;
  }

  #publish(view: GroupView, source?: ViewSource): void {
    const { id } = view.config;
    const entry = this.#entries.get(id);
    if (entry?.group.view !== view) return;
    if (source) {
      const { survey, world } = source;
      const { record, rules, members, strays, claims } = survey;
      this.#lookup.publish(id, memberLookupOf(survey, world), !rules.reusesMachines);
      this.#claim(id, claims);
      entry.seeksNodes =
        strays.length + record.tombstones.length > 0 || members.some(({ member, node }) => !node || member.deleting);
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
    for (const listener of this.#listeners) listener(groupId);
  }

  #nodeChanged(before: NodeRecord | undefined, after: NodeRecord | undefined): void {
    // The first list would wake every group for each of its pages. Its end wakes them all once.
    if (this.#host.cluster?.nodes.health.state === "unsynced") return;
    const node = after ?? before;
    const holders = node ? this.#claims.holders(nodeClaim(node)) : [];
    // Heartbeats are most of the traffic, and only a pool that waits for a host reads anything into one.
    const isHeartbeat = before && after && isDeepStrictEqual({ ...before, reportStamp: after.reportStamp }, after);
    for (const id of holders) {
      const entry = this.#entries.get(id);
      if (!isHeartbeat || (entry?.seeksNodes && entry.group.view.kind === "pool")) entry?.group.wake();
    }
    if (isHeartbeat || (holders.length > 0 && before?.providerId === after?.providerId)) return;
    for (const { group, seeksNodes } of this.#entries.values()) if (seeksNodes) group.wake();
  }
}

import { isDeepStrictEqual } from "node:util";
import type { WatchHealth } from "../../cluster/types.js";
import type { Clock } from "../../support/clock.js";
import { BudgetIndex } from "./budget-index.js";
import type { Budget } from "../pods/budget.js";
import { Deadlines } from "./deadlines.js";
import { EMPTY_SUMMARY } from "./empty-summary.js";
import { Moment } from "../pods/moment.js";
import { isFinished } from "../pods/pod-state.js";
import type { PodRecord } from "../pods/slim-pod.js";
import { PodList } from "./pod-list.js";
import { requestsByNamespace, reuseSummary, summariseNode, summariseUnscheduled } from "./summarise-pods.js";
import { Tally } from "./tally.js";
import type { Problem, Usage, WorkloadChange, Workloads, WorkloadSummary } from "../types.js";

const BURST_MS = 50;
const UNSCHEDULED_SHARDS = 1024;

/** A Node's name, or the number of a shard of the pods that have no node. */
type PlaceId = string | number;

/** A few pods that are summarised together, from scratch, whenever one of them changes. */
interface Place {
  readonly id: PlaceId;
  readonly pods: PodList;
  /** More than one only while a Node moves between groups. */
  groups: readonly Group[];
  /** What the tallies hold of it now. */
  summary: WorkloadSummary;
}

interface Group {
  readonly id: string;
  readonly tally: Tally;
  nodeNames: ReadonlySet<string>;
}

export interface AggregatedChange extends WorkloadChange {
  readonly nodeNames: ReadonlySet<string>;
  /** The pods that began or ceased to wait, or whose shape changed. */
  readonly waitingKeys: ReadonlySet<string>;
}

export interface AggregatorOptions {
  readonly clock: Clock;
  /** Whether a Node is unreachable or gone. Call `nodeChanged` when the answer changes. By default none is. */
  readonly isNodeLost?: (nodeName: string) => boolean;
  /** Of pods and budgets, until `setHealth` is called. By default fresh. */
  readonly health?: WatchHealth;
}

/**
 * Turns slim pods and budgets into summaries. An event only marks its node; that node's pods are then summarised afresh,
 * and its group is adjusted by the difference. So the cost follows the size of a node, and no verdict is stored per pod.
 */
export class WorkloadAggregator implements Workloads {
  readonly #clock: Clock;
  readonly #isNodeLost: (nodeName: string) => boolean;
  readonly #places = new Map<PlaceId, Place>();
  readonly #groups = new Map<string, Group>();
  readonly #unscheduled = new Tally();
  readonly #waiting = new Map<string, string>();
  readonly #budgets = new BudgetIndex<Place>();
  readonly #deadlines: Deadlines<Place>;
  readonly #outdated = new Set<Place>();
  readonly #listeners = new Set<(change: AggregatedChange) => void>();
  #health: WatchHealth;
  #budgetsHealth: WatchHealth;
  #changedGroupIds = new Set<string>();
  #changedNodeNames = new Set<string>();
  #changedWaitingKeys = new Set<string>();
  #told: { readonly unscheduled: readonly Problem[]; readonly health: readonly WatchHealth[] };
  #cancelBurst: (() => void) | undefined;
  #stopped = false;

  constructor({ clock, isNodeLost = () => false, health = { state: "fresh" } }: AggregatorOptions) {
    this.#health = this.#budgetsHealth = health;
    this.#told = { unscheduled: EMPTY_SUMMARY.problems, health: [health, health] };
    this.#clock = clock;
    this.#isNodeLost = isNodeLost;
    this.#deadlines = new Deadlines(clock, (place) => this.#outdate(place));
  }

  get health(): WatchHealth {
    return this.#health;
  }

  get budgetsHealth(): WatchHealth {
    return this.#budgetsHealth;
  }

  setHealth(health: WatchHealth, budgetsHealth: WatchHealth): void {
    this.#health = health;
    this.#budgetsHealth = budgetsHealth;
    this.#startBurst();
  }

  /** `key` is `namespace/name`, and `before` is the last `after` that was given for it. */
  podChanged(key: string, before: PodRecord | undefined, after: PodRecord | undefined): void {
    const from = before && this.#place(before.nodeName || shardOf(key));
    const to = after && this.#place(after.nodeName || shardOf(key));
    if (before?.shape !== after?.shape) {
      if (after?.shape) this.#waiting.set(key, after.shape.json);
      else this.#waiting.delete(key);
      this.#changedWaitingKeys.add(key);
    }
    if (to) {
      if (to === from) to.pods.replace(key, after);
      else to.pods.add(from?.pods.delete(key) ?? key, after);
      this.#budgets.add(after, to);
      this.#outdate(to);
    }
    if (from) {
      if (!to) from.pods.delete(key);
      this.#budgets.remove(before, from);
      this.#outdate(from);
    }
  }

  budgetChanged(before: Budget | undefined, after: Budget | undefined): void {
    this.#budgets.change(before, after, (place) => this.#outdate(place));
  }

  nodeChanged(nodeName: string): void {
    const place = this.#places.get(nodeName);
    if (place) this.#outdate(place);
  }

  assignNodes(groupId: string, nodeNames: readonly string[]): void {
    const group = this.#groups.get(groupId) ?? { id: groupId, tally: new Tally(), nodeNames: new Set<string>() };
    const wanted = new Set(nodeNames);
    for (const name of group.nodeNames) if (!wanted.has(name)) this.#setMembership(group, this.#place(name), false);
    for (const name of wanted) if (!group.nodeNames.has(name)) this.#setMembership(group, this.#place(name), true);
    group.nodeNames = wanted;
    if (wanted.size > 0) this.#groups.set(groupId, group);
    else this.#groups.delete(groupId);
  }

  ofGroup(groupId: string): WorkloadSummary {
    const group = this.#groups.get(groupId);
    if (!group) return EMPTY_SUMMARY;
    for (const place of this.#outdated) if (place.groups.includes(group)) this.#update(place);
    return group.tally.summary();
  }

  ofNode(nodeName: string): WorkloadSummary {
    const place = this.#places.get(nodeName);
    if (place && this.#outdated.has(place)) this.#update(place);
    return place?.summary ?? EMPTY_SUMMARY;
  }

  /** How many pods a drain of the Node would move. None for a Node of no group, since its changes are not told. */
  movableOn(nodeName: string): number {
    const place = this.#places.get(nodeName);
    const pods = place?.groups.length ? place.pods.records : [];
    return pods.filter(({ profile, state }) => !profile.staysOnNode && !state.deletion && !isFinished(state)).length;
  }

  requestsByNamespace(groupId: string): ReadonlyMap<string, Usage> {
    const nodeNames = [...(this.#groups.get(groupId)?.nodeNames ?? [])];
    return requestsByNamespace(nodeNames.flatMap((name) => this.#places.get(name)?.pods ?? []));
  }

  unscheduled(): readonly Problem[] {
    for (const place of this.#outdated) if (typeof place.id === "number") this.#update(place);
    return this.#unscheduled.summary().problems;
  }

  waitingPods(): ReadonlyMap<string, string> {
    return this.#waiting;
  }

  subscribe(listener: (change: AggregatedChange) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Tells the listeners what has changed, without waiting for the burst to end. */
  tell(): void {
    this.#cancelBurst?.();
    this.#cancelBurst = undefined;
    for (const place of this.#outdated) this.#update(place);
    const current = { unscheduled: this.unscheduled(), health: [this.#health, this.#budgetsHealth] };
    const change: AggregatedChange = {
      nodeNames: this.#changedNodeNames,
      groupIds: this.#changedGroupIds,
      waitingKeys: this.#changedWaitingKeys,
      waiting: this.#changedWaitingKeys.size > 0,
      unscheduled: current.unscheduled !== this.#told.unscheduled,
      health: !isDeepStrictEqual(current.health, this.#told.health),
    };
    this.#told = current;
    this.#changedGroupIds = new Set();
    this.#changedNodeNames = new Set();
    this.#changedWaitingKeys = new Set();
    if (
      change.groupIds.size + change.nodeNames.size + change.waitingKeys.size === 0 &&
      !change.unscheduled &&
      !change.health
    )
      return;
    for (const listener of this.#listeners) listener(change);
  }

  stop(): void {
    this.#stopped = true;
    this.#cancelBurst?.();
    this.#deadlines.clear();
  }

  #place(id: PlaceId): Place {
    let place = this.#places.get(id);
    if (!place) this.#places.set(id, (place = { id, pods: new PodList(), groups: [], summary: EMPTY_SUMMARY }));
    return place;
  }

  #setMembership(group: Group, place: Place, member: boolean): void {
    place.groups = member ? place.groups.concat(group) : place.groups.filter((other) => other !== group);
    if (member) this.#contribute(group, place, EMPTY_SUMMARY, place.summary);
    else this.#contribute(group, place, place.summary, EMPTY_SUMMARY);
    this.#outdate(place);
  }

  #contribute(group: Group, place: Place, before: WorkloadSummary, after: WorkloadSummary): void {
    if (before === after) return;
    group.tally.replace(place, before, after);
    this.#changedGroupIds.add(group.id);
  }

  #outdate(place: Place): void {
    this.#outdated.add(place);
    // The first list touches every node again and again. The change of health at its end starts the burst.
    if (this.#health.state !== "unsynced") this.#startBurst();
  }

  #update(place: Place): void {
    this.#outdated.delete(place);
    const moment = new Moment(this.#clock.wallTime());
    const before = place.summary;
    place.summary = reuseSummary(before, this.#summarise(place, moment));
    for (const group of place.groups) this.#contribute(group, place, before, place.summary);
    if (typeof place.id === "number") this.#unscheduled.replace(place, before, place.summary);
    else if (before !== place.summary) this.#changedNodeNames.add(place.id);
    if (!this.#stopped) this.#deadlines.set(place, moment.changesAt);
    if (place.pods.records.length === 0 && place.groups.length === 0) this.#places.delete(place.id);
  }

  #summarise({ id, pods, groups }: Place, moment: Moment): WorkloadSummary {
    if (typeof id === "number") return { ...EMPTY_SUMMARY, problems: summariseUnscheduled(pods, moment) };
    if (groups.length === 0) return EMPTY_SUMMARY;
    return summariseNode(
      pods,
      { name: id, lost: this.#isNodeLost(id), budgetsOf: (pod) => this.#budgets.selecting(pod) },
      moment,
    );
  }

  #startBurst(): void {
    if (!this.#stopped) this.#cancelBurst ??= this.#clock.after(BURST_MS, () => this.tell());
  }
}

/** Any number of pods can be pending, so they are spread out to keep each place as small as a node. */
function shardOf(key: string): number {
  let hash = 0;
  for (let i = 0; i < key.length; i++) hash = (Math.imul(hash, 31) + key.charCodeAt(i)) >>> 0;
  return hash % UNSCHEDULED_SHARDS;
}

import { isDeepStrictEqual } from "node:util";
import type { KubeClient } from "../cluster/api/client.js";
import type { NodeRecord } from "../cluster/types.js";
import type { GroupEvent, GroupReader, MemberView } from "../groups/types.js";
import type { Clock } from "../support/clock.js";
import { Listeners } from "../support/listeners.js";
import { PROBLEMS, sameEntry } from "../workloads/summary/roll-up.js";
import type { WorkloadChange } from "../workloads/types.js";
import type { Watches } from "./conditions.js";
import type { DebugLines } from "./debug-lines.js";
import { explainNode } from "./explain/explain-node.js";
import { explainPod } from "./explain/explain-pod.js";
import type { NodeExplanation, PodExplanation } from "./explain/types.js";
import { WaitingPods, type Findings, type WaitingSources } from "./explain/waiting-pods.js";
import { GroupTracker, watchesOf, type Sources } from "./group-tracker.js";
import { logProblemChanges } from "./log-changes.js";
import type { Abandoned, GroupStatus, GroupVerdict, ProblemStatus, Status, UnscheduledStatus } from "./types.js";

const NO_LINES: DebugLines = { full: "", brief: "" };
const NOT_JUDGED: readonly GroupVerdict[] = [];
const NODE_BURST_MS = 100;
const COUNTED: Partial<Record<GroupEvent["type"], keyof GroupTracker["totals"]>> = {
  MemberAdded: "created",
  MemberFailed: "failed",
  MemberRemoved: "removed",
};

export type GroupFigures = Readonly<Pick<GroupTracker, "view" | "summary" | "census" | "totals">>;

export interface StatusListener {
  /** Something may have changed: in that group (which may be gone), or outside of all groups if there is none. */
  changed(groupId?: string): void;
  stopped?(): void;
}

/** Joins the engine's groups with their Nodes and pods. Every view of status reads from here. */
export class StatusModel {
  readonly clock: Clock;
  readonly #groups: GroupReader;
  readonly #sources: Sources & WaitingSources;
  readonly #waiting: WaitingPods;
  readonly #findingListeners: Listeners<[Findings]>;
  readonly #trackers = new Map<string, GroupTracker>();
  readonly #listeners: Listeners<[tell: (listener: StatusListener) => void]>;
  readonly #subscriptions: (() => void)[];
  readonly #changedNodes = new Set<string>();
  #cancelNodeBurst: (() => void) | undefined;
  #abandoned: Abandoned | undefined;
  #problems: readonly ProblemStatus[] = [];
  #verdicts: Findings["verdicts"];
  /** The two above, joined when someone asks. */
  #unscheduled: readonly UnscheduledStatus[] | undefined;

  constructor({ groups, ...sources }: Sources & { readonly groups: GroupReader; readonly client?: KubeClient }) {
    this.clock = sources.clock;
    this.#listeners = new Listeners(sources.log);
    this.#groups = groups;
    this.#sources = { ...sources, groups };
    this.#findingListeners = new Listeners(sources.log);
    this.#waiting = new WaitingPods(this.#sources, () => this.#takeFindings());
    this.#verdicts = this.#waiting.findings.verdicts;
    for (const view of groups.views()) this.#track(view.config.id);
    this.#readUnscheduled();
    this.#subscriptions = [
      groups.subscribe((groupId) => this.#track(groupId)),
      groups.onEvent((event) => this.#count(event)),
      sources.workloads.subscribe((change) => this.#workloadsChanged(change)),
    ];
    const unsubscribe = sources.nodes?.subscribe({
      changed: (before, after) => this.#nodeChanged(before, after),
      healthChanged: () => this.#resummarise(this.#trackers.keys()),
    });
    if (unsubscribe) this.#subscriptions.push(unsubscribe);
  }

  /** The same object until the text changes. */
  debugLines(groupId: string): DebugLines {
    return this.#track(groupId)?.debug ?? NO_LINES;
  }

  /** In the order of the configuration. */
  groupIds(): string[] {
    return this.#groups.views().map((view) => view.config.id);
  }

  /** The same object until something in it changes. */
  group(groupId: string): GroupStatus | undefined {
    return this.#track(groupId)?.status();
  }

  /** Every group without its members, at no cost for each of them. */
  summaries(): GroupFigures[] {
    return [...this.#trackers.values()];
  }

  failedMembers(groupId: string): readonly MemberView[] {
    return this.#trackers.get(groupId)?.census.failed ?? [];
  }

  /** The same object until something in it changes. */
  unscheduled(): readonly UnscheduledStatus[] {
    return (this.#unscheduled ??= this.#problems.map((problem) => ({
      ...problem,
      groups: this.#verdicts.get(PROBLEMS.keyOf(problem)) ?? NOT_JUDGED,
    })));
  }

  /** Undefined when there is nothing to report, and otherwise the same object until something in it changes. */
  abandoned(): Abandoned | undefined {
    return this.#abandoned;
  }

  setAbandoned(found: Abandoned): void {
    const abandoned = found.groups.length > 0 || found.error !== undefined ? found : undefined;
    if (abandoned === this.#abandoned) return;
    this.#abandoned = abandoned;
    this.#notify();
  }

  /** With no ids, the status of everything. */
  status(groupIds?: readonly string[]): Status {
    const groups = (groupIds ?? this.groupIds()).flatMap((id) => this.group(id) ?? []);
    return { groups, unscheduled: this.unscheduled(), abandoned: groupIds ? undefined : this.#abandoned };
  }

  explainPod(namespace: string, name: string): Promise<PodExplanation> {
    return explainPod(this.#sources, this.#waiting, namespace, name);
  }

  explainNode(name: string): NodeExplanation {
    return explainNode(
      { views: this.#groups.views(), nodes: this.#sources.nodes, group: (id) => this.group(id) },
      name,
    );
  }

  /** Calls back each time that the waiting pods have been judged. Returns a function that unsubscribes. */
  onFindings(listener: (findings: Findings) => void): () => void {
    return this.#findingListeners.add(listener);
  }

  watches(): Watches {
    return watchesOf(this.#sources);
  }

  /** Listeners are called in the middle of a change, and should only note it. Returns a function that unsubscribes. */
  subscribe(listener: StatusListener): () => void {
    return this.#listeners.add((tell) => tell(listener));
  }

  stop(): void {
    for (const unsubscribe of this.#subscriptions) unsubscribe();
    this.#cancelNodeBurst?.();
    this.#waiting.stop();
    this.#listeners.notify((listener) => listener.stopped?.());
    this.#listeners.clear();
  }

  /** Reads call this too, so that they are current whichever of the engine's listeners is told first. */
  #track(groupId: string): GroupTracker | undefined {
    const view = this.#groups.view(groupId);
    let tracker = this.#trackers.get(groupId);
    if (tracker?.view === view) return tracker;
    if (!view) {
      tracker = undefined;
      this.#trackers.delete(groupId);
      this.#sources.workloads.assignNodes(groupId, []);
    } else if (tracker) {
      tracker.recount(view);
    } else {
      tracker = new GroupTracker(view, this.#sources);
      this.#trackers.set(groupId, tracker);
    }
    this.#waiting.outdate();
    this.#notify(groupId);
    return tracker;
  }

  #count({ groupId, type }: GroupEvent): void {
    const total = COUNTED[type];
    const tracker = total && this.#track(groupId);
    if (tracker) tracker.totals[total]++;
  }

  #workloadsChanged({ groupIds, unscheduled, waiting, health }: WorkloadChange): void {
    this.#resummarise(health ? this.#trackers.keys() : groupIds);
    if (unscheduled) this.#readUnscheduled();
    if (unscheduled || waiting || health) this.#waiting.outdate();
  }

  #resummarise(groupIds: Iterable<string>): void {
    for (const groupId of groupIds) {
      this.#trackers.get(groupId)?.resummarise();
      this.#notify(groupId);
    }
  }

  #readUnscheduled(): void {
    const problems = this.#sources.workloads.unscheduled();
    const known = this.#problems;
    if (problems.length === known.length && problems.every((problem, at) => sameEntry(PROBLEMS, problem, known[at])))
      return;
    logProblemChanges(this.#sources.log, this.#problems, problems);
    this.#problems = problems;
    this.#unscheduled = undefined;
    this.#notify();
  }

  #takeFindings(): void {
    const { findings } = this.#waiting;
    for (const [groupId, tracker] of this.#trackers) {
      const count = findings.counts.get(groupId) ?? 0;
      if (count === tracker.waitingPods) continue;
      tracker.waitingPods = count;
      this.#resummarise([groupId]);
    }
    if (findings.verdicts !== this.#verdicts) {
      this.#verdicts = findings.verdicts;
      this.#unscheduled = undefined;
      this.#notify();
    }
    this.#findingListeners.notify(findings);
  }

  /** Readiness reaches us through the engine's view. Heartbeats, which are most of the traffic, stop here. */
  #nodeChanged(before: NodeRecord | undefined, after: NodeRecord | undefined): void {
    const node = after ?? before;
    const same =
      before?.scaleDownDisabled === after?.scaleDownDisabled &&
      isDeepStrictEqual(before?.allocatable, after?.allocatable);
    if (same || !node) return;
    this.#changedNodes.add(node.name);
    this.#cancelNodeBurst ??= this.clock.after(NODE_BURST_MS, () => {
      this.#cancelNodeBurst = undefined;
      for (const [groupId, tracker] of this.#trackers) {
        if (!tracker.census.podNodes.some((name) => this.#changedNodes.has(name))) continue;
        tracker.nodesChanged();
        this.#notify(groupId);
      }
      this.#changedNodes.clear();
    });
  }

  #notify(groupId?: string): void {
    this.#listeners.notify((listener) => listener.changed(groupId));
  }
}

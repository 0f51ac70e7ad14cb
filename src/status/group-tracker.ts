import { isDeepStrictEqual } from "node:util";
import type { NodeIndex, WatchHealth } from "../cluster/types.js";
import type { GroupView, MemberView } from "../groups/types.js";
import type { Clock } from "../support/clock.js";
import type { Logger } from "../support/log.js";
import { EMPTY_SUMMARY } from "../workloads/summary/empty-summary.js";
import type { Workloads, WorkloadSummary } from "../workloads/types.js";
import { standingOf, takeCensus, type Census, type Standing } from "./census.js";
import { groupVerdicts, stampConditions, timestamp, type Watches } from "./conditions.js";
import type { DebugLines } from "./debug-lines.js";
import { boundsOf } from "./growth.js";
import { logConditionChanges, logProblemChanges } from "./log-changes.js";
import { renderDebugLines } from "./render-debug-lines.js";
import type { Amounts, BlockerStatus, GroupStatus, GroupSummary, Load, MemberStatus } from "./types.js";

const AWAITED: WatchHealth = { state: "unsynced", message: "the pods of its Nodes are being counted" };

export interface Sources {
  readonly workloads: Workloads;
  readonly nodes?: NodeIndex;
  readonly clock: Clock;
  readonly log: Logger;
}

export function watchesOf({ workloads, nodes }: Sources): Watches {
  return { nodes: nodes?.health, pods: workloads.health, budgets: workloads.budgetsHealth };
}

/**
 * One group's status, in three layers that change at different rates: the census when members do, the summary and the
 * debug line when pods do, and each member's status only when someone asks for it.
 */
export class GroupTracker {
  view: GroupView;
  census: Census;
  summary: GroupSummary;
  debug: DebugLines;
  waitingPods = 0;
  /** Members since this replica took charge. */
  readonly totals = { created: 0, failed: 0, removed: 0 };
  readonly #sources: Sources;
  #status: GroupStatus | undefined;
  #statusIsCurrent = false;
  #members = new WeakMap<MemberView, { pods: WorkloadSummary; standing: Standing; status: MemberStatus }>();

  constructor(view: GroupView, sources: Sources) {
    this.#sources = { ...sources, log: sources.log.child({ group: view.config.id }) };
    this.view = view;
    this.census = this.#count([]);
    this.summary = this.#summarise(undefined);
    this.debug = this.#renderDebug();
  }

  nodesChanged(): void {
    this.#members = new WeakMap();
    this.recount(this.view);
  }

  recount(view: GroupView): void {
    if (view.config !== this.view.config) this.#members = new WeakMap();
    this.view = view;
    this.census = this.#count(this.census.podNodes);
    this.resummarise();
  }

  /** After a change to its pods, or to the health of a watch. */
  resummarise(): void {
    this.summary = this.#summarise(this.summary);
    const debug = this.#renderDebug();
    if (debug.full !== this.debug.full || debug.brief !== this.debug.brief) this.debug = debug;
    this.#statusIsCurrent = false;
  }

  status(): GroupStatus {
    if (this.#status && this.#statusIsCurrent) return this.#status;
    const status = { ...this.summary, members: this.view.members.map((member) => this.#memberStatus(member)) };
    this.#statusIsCurrent = true;
    if (!this.#status || !isDeepStrictEqual(status, this.#status)) this.#status = status;
    return this.#status;
  }

  #count(assigned: readonly string[]): Census {
    const { nodes, workloads } = this.#sources;
    const census = takeCensus(this.view, nodes);
    if (!isDeepStrictEqual(census.podNodes, assigned)) workloads.assignNodes(this.view.config.id, census.podNodes);
    return census;
  }

  #summarise(previous: GroupSummary | undefined): GroupSummary {
    const { view, census } = this;
    const { workloads, clock, log } = this.#sources;
    const load = loadOf(workloads.ofGroup(view.config.id), census.allocatable, census.blockers);
    const verdicts = groupVerdicts(view, census, load, { ...watchesOf(this.#sources), pods: this.#podsHealth() });
    const conditions = stampConditions(verdicts, previous?.conditions ?? [], clock.wallTime());
    logConditionChanges(log, previous?.conditions ?? [], conditions);
    logProblemChanges(log, previous?.problems ?? [], load.problems);
    return {
      id: view.config.id,
      driver: view.config.driver,
      kind: view.kind,
      ...boundsOf(view),
      targetSize: view.targetSize,
      paused: view.config.paused,
      notLoaded: view.notLoaded,
      conditions,
      nodes: census.nodes,
      outdated: census.outdated,
      unmatched: view.unmatched,
      idleHosts: view.idleHosts,
      waitingPods: this.waitingPods,
      ...load,
    };
  }

  #renderDebug(): DebugLines {
    return renderDebugLines(this.view, this.census, this.summary, this.#podsHealth());
  }

  #podsHealth(): WatchHealth {
    const { workloads } = this.#sources;
    const { health } = workloads;
    return health.state === "fresh" && workloads.isAwaited?.(this.view.config.id) ? AWAITED : health;
  }

  #memberStatus(member: MemberView): MemberStatus {
    const known = this.#members.get(member);
    const standing = known?.standing ?? standingOf(member, this.view, this.#sources.nodes);
    const pods = standing.podNode === undefined ? EMPTY_SUMMARY : this.#sources.workloads.ofNode(standing.podNode);
    if (known?.pods === pods) return known.status;
    const status: MemberStatus = {
      name: member.name,
      phase: member.phase,
      ready: standing.ready,
      instanceId: member.instanceId,
      machineName: member.machineName,
      machineState: member.machineState,
      nodeName: member.nodeName,
      requestedAt: timestamp(member.requestedAt),
      joinedAt: member.joinedAt === undefined ? undefined : timestamp(member.joinedAt),
      outdated: member.outdated,
      held: member.held,
      cordoned: member.cordoned,
      retiring: member.retiring,
      address: member.address,
      failure: member.failure,
      trouble: member.trouble,
      ...loadOf(pods, standing.allocatable, standing.blocker ? [standing.blocker] : []),
    };
    this.#members.set(member, { pods, standing, status });
    return status;
  }
}

function loadOf(summary: WorkloadSummary, allocatable: Amounts, nodeBlockers: readonly BlockerStatus[]): Load {
  const { pods, requested, problems, blockers } = summary;
  return { pods, requested, allocatable, problems, blockers: [...blockers, ...nodeBlockers] };
}

import type { NodeIndex, NodeListener, NodeRecord, WatchHealth } from "../../src/cluster/types.js";
import type { GroupEvent, GroupReader, GroupView, MemberView } from "../../src/groups/types.js";
import { StatusModel } from "../../src/status/model.js";
import type { Clock } from "../../src/support/clock.js";
import { EMPTY_SUMMARY } from "../../src/workloads/summary/empty-summary.js";
import type { Blocker, Problem, WorkloadChange, Workloads, WorkloadSummary } from "../../src/workloads/types.js";
import { groupConfig } from "./group-config.js";
import { recordingLog } from "./log.js";

export const FRESH: WatchHealth = { state: "fresh" };

/** A member that has joined, with a Node of the same name. */
export function member(name: string, overrides: Partial<MemberView> = {}): MemberView {
  const requestedAt = Date.UTC(2029, 11, 31);
  const ids = { name, machineName: name, nodeName: name, instanceId: `lab://${name}` };
  const states = { phase: "joined", instanceState: "running", machineState: "running", nodeReady: true } as const;
  return {
    ...ids,
    ...states,
    requestedAt,
    joinedAt: requestedAt + 60_000,
    outdated: false,
    held: false,
    cordoned: false,
    ...overrides,
  };
}

/** A member that has no Node yet. */
export function comingMember(name: string, overrides: Partial<MemberView> = {}): MemberView {
  const states = { phase: "starting", instanceState: "creating", machineState: "starting", nodeReady: false } as const;
  return member(name, { ...states, nodeName: undefined, joinedAt: undefined, ...overrides });
}

export function failedMember(name: string, code = "out-of-capacity", message = "no room") {
  return comingMember(name, { phase: "failed", failure: { code, message } });
}

export function problem(overrides: Partial<Problem> = {}): Problem {
  const workload = { kind: "Deployment", namespace: "shop", name: "api" };
  const pods = { count: 3, examplePods: ["api-1"] };
  return {
    class: "OOMKilled",
    severity: "error",
    workload,
    container: "app",
    message: "limit 256Mi",
    ...pods,
    ...overrides,
  };
}

export function blocker(overrides: Partial<Blocker> = {}): Blocker {
  const workload = { kind: "StatefulSet", namespace: "shop", name: "db" };
  return { reason: "NotEnoughPdb", workload, count: 1, message: "budget db", examplePods: ["db-0"], ...overrides };
}

class ScriptedGroups implements GroupReader {
  readonly #views = new Map<string, GroupView>();
  readonly #listeners = new Set<(groupId: string) => void>();

  readonly #eventListeners = new Set<(event: GroupEvent) => void>();

  views = () => [...this.#views.values()];
  view = (groupId: string) => this.#views.get(groupId);
  groupOfNode = () => undefined;

  subscribe(listener: (groupId: string) => void) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  onEvent(listener: (event: GroupEvent) => void) {
    this.#eventListeners.add(listener);
    return () => void this.#eventListeners.delete(listener);
  }

  announce(groupId: string, type: GroupEvent["type"], overrides: Partial<GroupEvent> = {}) {
    for (const listener of this.#eventListeners)
      listener({ groupId, type, at: 0, reason: "", message: "", ...overrides });
  }

  /** Replaces the group's view with a healthy one of these members. */
  set(id: string, members: readonly MemberView[], overrides: Partial<GroupView> = {}) {
    const config = overrides.config ?? this.view(id)?.config ?? groupConfig({ id });
    const targetSize = members.filter(({ phase }) => phase !== "deleting").length;
    const rest = { kind: "machines", unmatched: [], driver: { state: "reachable" } } as const;
    const bounds = { minSize: config.minSize, heldMinimum: config.minSize, maxSize: config.maxSize };
    this.#views.set(id, { config, targetSize, members, idleHosts: [], ...bounds, ...rest, ...overrides });
    for (const listener of this.#listeners) listener(id);
  }

  remove(id: string) {
    this.#views.delete(id);
    for (const listener of this.#listeners) listener(id);
  }
}

class ScriptedWorkloads implements Workloads {
  health = FRESH;
  budgetsHealth = FRESH;
  readonly assigned: [groupId: string, nodeNames: readonly string[]][] = [];
  nodesAskedFor = 0;
  readonly #summaries = new Map<string, WorkloadSummary>();
  readonly #listeners = new Set<(change: WorkloadChange) => void>();
  #unscheduled: readonly Problem[] = [];

  assignNodes = (groupId: string, nodeNames: readonly string[]) => void this.assigned.push([groupId, nodeNames]);
  ofGroup = (groupId: string) => this.#summaries.get(`group/${groupId}`) ?? EMPTY_SUMMARY;
  unscheduled = () => this.#unscheduled;
  waitingPods = () => new Map<string, string>();

  ofNode(nodeName: string) {
    this.nodesAskedFor++;
    return this.#summaries.get(`node/${nodeName}`) ?? EMPTY_SUMMARY;
  }

  subscribe(listener: (change: WorkloadChange) => void) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Sets what runs in a group and, if a Node is named, says that it all runs there. */
  set(groupId: string, summary: Partial<WorkloadSummary>, nodeName?: string) {
    this.#summaries.set(`group/${groupId}`, { ...EMPTY_SUMMARY, ...summary });
    if (nodeName) this.#summaries.set(`node/${nodeName}`, { ...EMPTY_SUMMARY, ...summary });
    this.#tell({ groupIds: new Set([groupId]) });
  }

  setUnscheduled(problems: readonly Problem[]) {
    this.#unscheduled = problems;
    this.#tell({ unscheduled: true });
  }

  setHealth(health: WatchHealth, budgetsHealth = health) {
    Object.assign(this, { health, budgetsHealth });
    this.#tell({ health: true });
  }

  #tell(change: Partial<WorkloadChange>) {
    for (const listener of this.#listeners)
      listener({ groupIds: new Set(), unscheduled: false, health: false, ...change });
  }
}

class ScriptedNodes implements NodeIndex {
  health = FRESH;
  readonly #nodes = new Map<string, NodeRecord>();
  readonly #listeners = new Set<NodeListener>();

  all = () => this.#nodes.values();
  byName = (name: string) => this.#nodes.get(name);
  byProviderId = () => [];
  bySystemUuid = () => [];

  subscribe(listener: NodeListener) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  set(name: string, overrides: Partial<NodeRecord>) {
    const before = this.#nodes.get(name);
    const ids = { name, uid: name, providerId: "", systemUuid: "", reportStamp: "", ready: "True" } as const;
    const rest = {
      unschedulable: false,
      scaleDownDisabled: false,
      labels: {},
      taints: [],
      capacity: {},
      allocatable: {},
    };
    const after = { ...ids, ...rest, ...before, ...overrides };
    this.#nodes.set(name, after);
    for (const listener of this.#listeners) listener.changed(before, after);
  }

  setHealth(health: WatchHealth) {
    this.health = health;
    for (const listener of this.#listeners) listener.healthChanged();
  }
}

/** The real status model over groups, workloads and Nodes that the test sets by hand. */
export function statusWorld<C extends Clock>(clock: C, { linked = true } = {}) {
  const [groups, workloads, nodes] = [new ScriptedGroups(), new ScriptedWorkloads(), new ScriptedNodes()];
  const { log, lines } = recordingLog();
  const model = new StatusModel({ groups, workloads, nodes: linked ? nodes : undefined, clock, log });
  const condition = (type: string, id = "workers") => model.group(id)?.conditions.find((found) => found.type === type);
  return { groups, workloads, nodes, clock, log, lines, model, condition };
}

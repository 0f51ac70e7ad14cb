import { isDeepStrictEqual } from "node:util";
import type { NodeIndex, NodeRecord } from "../../cluster/types.js";
import type { GroupView } from "../../groups/types.js";
import { plainText, plural } from "../../support/text.js";
import { HOST_KEY } from "../../workloads/pods/node-selector.js";
import { growthObstacleOf, type GrowthObstacle } from "../growth.js";
import type { GroupVerdict } from "../types.js";
import type { DaemonSet, DaemonSets } from "./cluster-facts.js";
import { misfitsOf, notJudgedOf, pinnedHostsOf, type Demand, type Misfit, type NewNode } from "./misfits.js";
import { hostNodeOf, isExample, newNodeOf } from "./new-node.js";

const LONGEST_MESSAGE = 400;
const OBSTACLE_RANKS = { AtMaxSize: 1, Paused: 2, Failing: 3 };
const PINNED_RANK = 4;
// The easier a misfit is to mend, the less it weighs. Any two weigh more than one.
const WEIGHTS = { TooLarge: 10, Volume: 11, Taint: 12, NodeSelector: 13 };
// These only break ties: between groups that are too small, and then for one that can grow.
const SHORTFALL_WEIGHT = 0.5;
const OBSTACLE_WEIGHT = 0.001;

interface Candidate {
  readonly view: GroupView;
  readonly obstacle: Pick<GrowthObstacle, "verdict" | "message"> | undefined;
  readonly coming: number;
  /** The real Node that new ones are expected to be like. */
  readonly example: NodeRecord | undefined;
}

/** A pool's host that is off, or on its way up. */
interface Host {
  readonly group: number;
  readonly name: string;
  readonly nodeName: string;
  readonly isComing: boolean;
  readonly obstacle?: string;
}

/** The host that a pinned pod needs, and how the two suit each other. */
export interface Pin {
  readonly host: Host;
  readonly view: GroupView;
  readonly misfits: readonly Misfit[];
  /** Whether kubellows itself should switch it on now. */
  readonly wakes: boolean;
}

/** For each group, the weight of all that keeps a pod off a new Node: 0 if nothing does. */
export type Weights = Float32Array;

/** All that stands between a pod and a Node of one group. */
export interface Hurdles {
  readonly id: string;
  readonly misfits: readonly Misfit[];
  readonly obstacle?: GrowthObstacle["verdict"];
}

/** Judges pods against the groups as they were at one moment. */
export class Judge {
  /** For each group. It is the previous judge's very array if no Node differs, and so earlier weights still hold. */
  readonly newNodes: readonly NewNode[];
  readonly #groups: readonly Candidate[];
  readonly #daemonSets: readonly DaemonSet[];
  readonly #unread: readonly string[];
  #hosts: Map<string, Host> | undefined;

  constructor(
    views: readonly GroupView[],
    private readonly nodes: NodeIndex | undefined,
    daemonSets: DaemonSets,
    previous?: Judge,
  ) {
    const earlier = new Map(previous ? previous.#groups.map((group) => [group.view.config.id, group]) : []);
    this.#daemonSets = "all" in daemonSets ? daemonSets.all : [];
    this.#unread = "unread" in daemonSets ? [`the DaemonSets' share (${daemonSets.unread})`] : [];
    this.#groups = views.map((view) => candidateOf(view, nodes, earlier.get(view.config.id)));
    const newNodes = this.#groups.map(({ view, example }) => newNodeOf(view.config, example, this.#daemonSets));
    this.newNodes = previous && isDeepStrictEqual(previous.newNodes, newNodes) ? previous.newNodes : newNodes;
  }

  get groupIds(): string[] {
    return this.#groups.map(({ view }) => view.config.id);
  }

  weigh(demand: Demand): Weights {
    return Float32Array.from(this.newNodes, (node) => weightOf(misfitsOf(demand, node)));
  }

  /** Of the hosts that the pod is pinned to and that are not up, the most promising. */
  pinOf(demand: Demand): Pin | undefined {
    const pins = pinnedHostsOf(demand).flatMap((name): Pin | [] => {
      const host = (this.#hosts ??= this.#indexHosts()).get(name);
      const view = host && this.#groups[host.group]?.view;
      if (!view) return [];
      const node = hostNodeOf(view.config, host.nodeName, this.nodes?.byName(host.nodeName), this.#daemonSets);
      const misfits = misfitsOf(demand, node);
      const { ignored } = demand.shape;
      const isWorthIt = misfits.length === 0 && (ignored === undefined || ignored === "NamesNode");
      const isAllowed = view.config.wakeForPinnedPods && !host.isComing && !host.obstacle && !view.growthObstacle;
      return { host, view, misfits, wakes: isWorthIt && isAllowed };
    });
    const rankOf = ({ host, misfits, wakes }: Pin): number => weightOf(misfits) || (host.isComing ? 0 : wakes ? 1 : 2);
    return pins.sort((a, b) => rankOf(a) - rankOf(b))[0];
  }

  /** The most promising group first, and no more than `most`. */
  verdicts(demand: Demand, weights: Weights, pin: Pin | undefined, most = Infinity): GroupVerdict[] {
    const ranks = this.#groups.map(({ obstacle }, group) => {
      const weight = weights[group] ?? 0;
      if (weight === 0) return obstacle ? OBSTACLE_RANKS[obstacle.verdict] : 0;
      return pin?.host.group === group ? PINNED_RANK : weight + (obstacle ? OBSTACLE_WEIGHT : 0);
    });
    const order =
      most === 1
        ? [ranks.indexOf(Math.min(...ranks))]
        : [...ranks.keys()].sort((a, b) => (ranks[a] ?? 0) - (ranks[b] ?? 0));
    return order.slice(0, most).flatMap((group) => {
      const [candidate, node] = [this.#groups[group], this.newNodes[group]];
      if (!candidate || !node) return [];
      const [reason, message] = this.#verdict(
        demand,
        candidate,
        misfitsOf(demand, node),
        pin?.host.group === group ? pin : undefined,
      );
      return { id: candidate.view.config.id, reason, message: plainText(message, LONGEST_MESSAGE) };
    });
  }

  /** In the order of the verdicts. In a pinned pod's pool, it is the host that counts. */
  hurdles(demand: Demand, verdicts: readonly GroupVerdict[], pin: Pin | undefined): Hurdles[] {
    const { groupIds } = this;
    return verdicts.flatMap(({ id }) => {
      const group = groupIds.indexOf(id);
      const node = this.newNodes[group];
      if (!node) return [];
      const misfits = misfitsOf(demand, node);
      const isForHost = pin?.host.group === group && misfits.length > 0;
      return { id, misfits: isForHost ? pin.misfits : misfits, obstacle: this.#groups[group]?.obstacle?.verdict };
    });
  }

  notJudged(demand: Demand): string[] {
    return [...notJudgedOf(demand), ...this.#unread];
  }

  #verdict(
    demand: Demand,
    { obstacle, coming }: Candidate,
    misfits: readonly Misfit[],
    pin?: Pin,
  ): [reason: string, message: string] {
    const fits = (text: string, more = ""): [string, string] => {
      const notJudged = this.notJudged(demand);
      return ["Fits", (notJudged.length > 0 ? `not judged: ${notJudged.join(", ")}; otherwise ${text}` : text) + more];
    };
    const [first] = misfits;
    const onTheirWay = coming > 0 ? `; ${plural(coming, "member")} on the way` : "";
    if (!first)
      return obstacle
        ? [obstacle.verdict, obstacle.message + onTheirWay]
        : fits("a new node would take it", onTheirWay);
    if (!pin) return [first.reason, describe(misfits)];

    const { host, view } = pin;
    const needs = `needs the host ${host.name}`;
    if (pin.misfits[0]) return [pin.misfits[0].reason, `${needs}, but ${describe(pin.misfits)}`];
    if (host.isComing) return fits(`the host ${host.name} would take it`, ", and is starting");
    if (pin.wakes) return fits(`the host ${host.name} would take it`, ", and kubellows switches it on");
    const reason =
      misfits.find((misfit) => misfit.reason === "NodeSelector" || misfit.reason === "Volume")?.reason ?? first.reason;
    if (host.obstacle) return [reason, `${needs}, which stays off: ${host.obstacle}`];
    if (view.config.wakeForPinnedPods && view.growthObstacle && obstacle)
      return [obstacle.verdict, `${needs}, but ${obstacle.message}`];
    return [reason, `${needs}, which is off; the autoscaler cannot ask for a certain host`];
  }

  /** By every name that a pod or a volume may know a host by. */
  #indexHosts(): Map<string, Host> {
    const hosts = this.#groups.flatMap(({ view }, group): Host[] => [
      ...view.idleHosts.map(({ name, nodeName = name, obstacle }) => ({
        group,
        name,
        nodeName,
        obstacle,
        isComing: false,
      })),
      ...view.members.filter(isComing).map(({ name: member, machineName: name = member, nodeName = name }) => ({
        group,
        name,
        nodeName,
        isComing: true,
      })),
    ]);
    const namesOf = ({ nodeName }: Host): string[] => {
      const labels = Object.entries(this.nodes?.byName(nodeName)?.labels ?? {});
      return [nodeName, ...labels.flatMap(([key, value]) => (HOST_KEY.test(key) ? value : []))];
    };
    return new Map(hosts.flatMap((host) => namesOf(host).map((name) => [name, host])));
  }
}

function candidateOf(view: GroupView, nodes: NodeIndex | undefined, earlier: Candidate | undefined): Candidate {
  const { config, notLoaded, members } = view;
  const nodeOf = (name: string | undefined): NodeRecord | undefined =>
    name === undefined ? undefined : nodes?.byName(name);
  const member = members.find(({ phase, nodeName }) => phase === "joined" && isExample(nodeOf(nodeName)));
  // The autoscaler remembers the last real Node of a group that has shrunk to nothing.
  const remembered = earlier?.view.config.revision === config.revision ? earlier.example : undefined;
  return {
    view,
    obstacle:
      notLoaded === undefined
        ? growthObstacleOf(view)
        : { verdict: "Failing", message: `it has not loaded: ${notLoaded}` },
    coming: members.filter(isComing).length,
    example: nodeOf(member?.nodeName) ?? remembered,
  };
}

function isComing({ phase }: GroupView["members"][number]): boolean {
  return phase === "requested" || phase === "starting" || phase === "running";
}

function weightOf(misfits: readonly Misfit[]): number {
  return misfits.reduce((sum, { reason, shortfall = 0 }) => sum + WEIGHTS[reason] + shortfall * SHORTFALL_WEIGHT, 0);
}

function describe(misfits: readonly Misfit[]): string {
  return misfits.map((misfit) => misfit.message()).join("; ");
}

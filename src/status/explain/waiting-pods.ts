import { isDeepStrictEqual } from "node:util";
import type { KubeClient } from "../../cluster/api/client.js";
import type { NodeIndex } from "../../cluster/types.js";
import type { GroupReader } from "../../groups/types.js";
import type { Clock } from "../../support/clock.js";
import type { Logger } from "../../support/log.js";
import { messageOf } from "../../support/text.js";
import type { PodShape } from "../../workloads/pods/pod-shape.js";
import { PROBLEMS } from "../../workloads/summary/roll-up.js";
import type { Workloads } from "../../workloads/types.js";
import type { GroupVerdict } from "../types.js";
import { readClaim, readDaemonSets, type Claim, type DaemonSets } from "./cluster-facts.js";
import { Judge, type Pin, type Weights } from "./judge.js";
import { Lookups } from "./lookups.js";
import type { Demand, NewNode } from "./misfits.js";

const BURST_MS = 100;
/** An RPC that arrives during a round waits no longer than this. */
const SLICE_MS = 2;
/** The rest after a round, as a multiple of the work that it took. */
const REST_FACTOR = 9;
/** Nothing announces a change to a DaemonSet, a claim or a Node's labels. */
const REVIEW_MS = 30_000;
const BOUND_CLAIM_MS = 5 * 60_000;
/** Status has to be encoded whole, so past this many verdicts an entry gets only its most promising group. */
export const MOST_VERDICTS = 5000;

export interface WaitingSources {
  readonly groups: GroupReader;
  readonly workloads: Workloads;
  readonly nodes?: NodeIndex;
  readonly client?: KubeClient;
  readonly clock: Clock;
  readonly log: Logger;
}

/** What one round found. */
export interface Findings {
  /** By the key of the entry of `unscheduled`. It is the same object until something in it changes. */
  readonly verdicts: ReadonlyMap<string, readonly GroupVerdict[]>;
  /** By group: how many of the pods would fit. */
  readonly counts: ReadonlyMap<string, number>;
  /** By `namespace/name`: the pods for which a host should be switched on. */
  readonly wakes: ReadonlyMap<string, Pin>;
}

interface Judged {
  readonly demand: Demand;
  readonly newNodes: readonly NewNode[];
  readonly weights: Weights;
  pin?: Pin;
  pods: number;
}

const NOTHING: Findings = { verdicts: new Map(), counts: new Map(), wakes: new Map() };

/**
 * Keeps a verdict for each waiting pod and each group. A shape is weighed once, and again only when a group's new Node
 * or its own claims change. The work is done in rounds, a slice at a time, between RPCs. While no pod waits, there is none.
 */
export class WaitingPods {
  findings = NOTHING;
  readonly #stop = new AbortController();
  readonly #daemonSets: Lookups<DaemonSets>;
  readonly #claims: Lookups<Claim>;
  #judge: Judge | undefined;
  #judged = new Map<string, Judged>();
  #state: "idle" | "due" | "working" | "outdated" = "idle";
  #restUntil = 0;
  #cancelTimer: (() => void) | undefined;

  constructor(
    private readonly sources: WaitingSources,
    private readonly found: () => void,
  ) {
    const { clock, client } = sources;
    const { signal } = this.#stop;
    const common = { clock, signal, changed: () => this.outdate() };
    this.#daemonSets = new Lookups({
      ...common,
      read: () => readDaemonSets(client, signal),
      lifetimeMs: () => REVIEW_MS,
    });
    this.#claims = new Lookups<Claim>({
      ...common,
      read: (key) => readClaim(client, key, signal),
      lifetimeMs: (claim) => (claim.is === "bound" ? BOUND_CLAIM_MS : REVIEW_MS),
    });
  }

  /** A group or a waiting pod has changed. */
  outdate(): void {
    const { clock, workloads } = this.sources;
    if (this.#state === "working") this.#state = "outdated";
    if (this.#state !== "idle" || this.#stop.signal.aborted) return;
    if (workloads.waitingPods().size === 0 && this.findings === NOTHING) return;
    this.#state = "due";
    this.#after(Math.max(BURST_MS, this.#restUntil - clock.now()), () => {
      this.#state = "working";
      this.#work(this.#round(), 0);
    });
  }

  /** Judges one pod on facts that are read now. */
  async examine(shape: PodShape): Promise<{ judge: Judge; demand: Demand }> {
    const daemonSets = await this.#daemonSets.fetch("");
    const claims: Claim[] = [];
    for (const key of shape.claims) claims.push(await this.#claims.fetch(key));
    return { judge: this.#newJudge(daemonSets), demand: { shape, claims } };
  }

  stop(): void {
    this.#stop.abort();
    this.#cancelTimer?.();
  }

  #after(delayMs: number, callback: () => void): void {
    this.#cancelTimer?.();
    this.#cancelTimer = this.sources.clock.after(delayMs, callback);
  }

  #work(round: Generator<void>, workedMs: number): void {
    const { clock, log } = this.sources;
    const startedAt = performance.now();
    const worked = (): number => workedMs + performance.now() - startedAt;
    try {
      while (!round.next().done) {
        if (performance.now() - startedAt < SLICE_MS) continue;
        const soFar = worked();
        return this.#after(0, () => this.#work(round, soFar));
      }
    } catch (error) {
      log.error({ error: messageOf(error) }, "cannot judge the waiting pods");
    }
    const isOutdated = this.#state === "outdated";
    this.#state = "idle";
    this.#restUntil = clock.now() + Math.min(worked() * REST_FACTOR, REVIEW_MS);
    if (this.sources.workloads.waitingPods().size > 0) this.#after(REVIEW_MS, () => this.outdate());
    if (isOutdated) this.outdate();
  }

  #newJudge(daemonSets: DaemonSets): Judge {
    return (this.#judge = new Judge(this.sources.groups.views(), this.sources.nodes, daemonSets, this.#judge));
  }

  *#round(): Generator<void> {
    const pods = new Map(this.sources.workloads.waitingPods());
    const judged = new Map<string, Judged>();
    let findings = NOTHING;
    if (pods.size > 0) {
      const daemonSets = this.#daemonSets.get("");
      // Their arrival starts another round.
      if (!daemonSets) return;
      const judge = this.#newJudge(daemonSets);
      const wakes = new Map<string, Pin>();
      for (const [podKey, json] of pods) {
        yield;
        const entry = judged.get(json) ?? this.#judgeShape(json, judge);
        judged.set(json, entry);
        entry.pods++;
        // Until its claims are read, it is not known where else the pod is tied.
        if (entry.pin?.wakes && entry.demand.claims.every(({ is }) => is !== "unread")) wakes.set(podKey, entry.pin);
      }
      const verdicts = yield* this.#verdicts(judge, (podKey) => judged.get(pods.get(podKey) ?? ""));
      findings = { verdicts, counts: yield* countsOf(judge, judged.values()), wakes };
    }
    this.#judged = judged;
    this.#claims.sweep();
    this.#daemonSets.sweep();
    this.findings = findings;
    this.found();
  }

  #judgeShape(json: string, judge: Judge): Judged {
    const known = this.#judged.get(json);
    const shape = known?.demand.shape ?? (JSON.parse(json) as PodShape);
    const claims = shape.claims.map(
      (key): Claim =>
        this.#claims.get(key) ?? { name: key.slice(key.indexOf("/") + 1), is: "unread", why: "not read yet" },
    );
    const demand = { shape, claims };
    const holds = known?.newNodes === judge.newNodes && isDeepStrictEqual(known.demand.claims, claims);
    const weights = holds ? known.weights : judge.weigh(demand);
    return { demand, newNodes: judge.newNodes, weights, pin: judge.pinOf(demand), pods: 0 };
  }

  *#verdicts(judge: Judge, judgedOf: (podKey: string) => Judged | undefined): Generator<void, Findings["verdicts"]> {
    const verdicts = new Map<string, readonly GroupVerdict[]>();
    const alike = new Map<Judged, readonly GroupVerdict[]>();
    const before = this.findings.verdicts;
    let isSame = true;
    let room = MOST_VERDICTS;
    for (const problem of this.sources.workloads.unscheduled()) {
      yield;
      const judged = judgedOf(`${problem.workload.namespace}/${problem.examplePods[0]}`);
      if (!judged) continue;
      const most = room > 0 ? Infinity : 1;
      const list = alike.get(judged)?.slice(0, most) ?? judge.verdicts(judged.demand, judged.weights, judged.pin, most);
      alike.set(judged, list);
      room -= list.length;
      const key = PROBLEMS.keyOf(problem);
      verdicts.set(key, list);
      isSame &&= isDeepStrictEqual(before.get(key), list);
    }
    return isSame && before.size === verdicts.size ? before : verdicts;
  }
}

function* countsOf(judge: Judge, shapes: Iterable<Judged>): Generator<void, Findings["counts"]> {
  const counts = new Uint32Array(judge.newNodes.length);
  for (const { demand, weights, pin, pods } of shapes) {
    yield;
    if (demand.shape.ignored) continue;
    // A host that has to stay off would not come however far its pool grew.
    const wouldWake = pin?.misfits.length === 0 && pin.view.config.wakeForPinnedPods && !pin.host.obstacle;
    const pinnedTo = wouldWake ? pin.host.group : undefined;
    weights.forEach((weight, group) => {
      if (weight === 0 || group === pinnedTo) counts[group] = (counts[group] ?? 0) + pods;
    });
  }
  return new Map(judge.groupIds.map((id, group) => [id, counts[group] ?? 0]));
}

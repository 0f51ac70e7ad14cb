import type { NodeChange, NodeRecord } from "../../../../src/cluster/types.js";
import {
  DRAINING_TAINT,
  GROUP_LABEL,
  HOLD_ANNOTATION,
  REMOVE_ANNOTATION,
  REPLACE_ANNOTATION,
} from "../../../../src/support/node-marks.js";
import { SECOND, type Lab } from "../lab/lab.js";
import type { TrueMachine } from "../lab/test-cloud.js";
import type { Setup } from "./script.js";
import { FOREIGN_NODE, type Site } from "./site.js";

// The stated time for which the autoscaler's word is enough while the cluster cannot be seen.
const BLIND_MS = 10 * SECOND;

/** Judges each harmful call by the truth and by what was asked for. It reads nothing of the engine's. */
export class Auditor {
  readonly findings: string[] = [];
  /** By machine id: when the autoscaler last named its Node, and in which boot. */
  readonly drained = new Map<string, { at: number; boot: string }>();
  /** The groups in which a machine with no Node may have been asked for. */
  readonly cancelled = new Set<string>();
  /** The Nodes that an operator has cordoned. */
  readonly cordoned = new Set<string>();
  /** The Nodes that were at work in a group that went dark whole. */
  readonly inOutage = new Set<string>();
  hadRequest = false;
  wasRestored = false;
  #mayBeMisled = false;

  constructor(
    private readonly lab: Lab,
    private readonly site: Site,
    private readonly setup: Setup,
  ) {
    lab.cloud.onDestroy = (machine) => this.#judgeDestroy(machine);
    lab.cluster.onWrite = (node, change) => this.#judgeWrite(node, change);
  }

  check(holds: unknown, finding: string) {
    if (!holds) this.findings.push(`${finding} (at ${this.lab.clock.now()})`);
  }

  #judgeDestroy(machine: TrueMachine) {
    const { cluster, clock, options } = this.lab;
    const { name, id, group } = machine;
    const node = this.site.nodeOf(machine);
    const ask = this.drained.get(id);
    const byPolicy = this.setup.hasPolicies || this.hadRequest;
    this.check(ask || this.cancelled.has(group) || byPolicy, `${name} was destroyed, and nobody asked`);
    if (!node || (cluster.isStale && ask && clock.now() <= ask.at + BLIND_MS)) return;

    const isReady = node.ready === "True" && node.bootId === this.site.bootOf(machine);
    const isRequested = [REPLACE_ANNOTATION, REMOVE_ANNOTATION].some((key) => key in node.annotations);
    // A dead Node can finish no drain, and a repair may switch it off.
    const mayKeepPods = !isReady && (this.setup.hasPolicies || isRequested);
    const pods = cluster.pods
      .on(node.name)
      .filter(({ endsAt, boundAt }) => endsAt === undefined && boundAt > (ask?.at ?? -Infinity));
    this.check(
      pods.length === 0 || mayKeepPods,
      `${name} was destroyed under a pod that came after its removal was asked for`,
    );
    if (cluster.isStale || !isReady) return;
    this.check(!(HOLD_ANNOTATION in node.annotations), `${name} was destroyed while it was held`);
    const isDrained = ask?.boot === node.bootId || node.taints.some(({ key }) => key === DRAINING_TAINT);
    this.check(options.kind !== "pool" || isDrained, `${name} was switched off in a boot that nobody asked about`);
  }

  #judgeWrite(node: NodeRecord, change: NodeChange | "delete") {
    const machine = this.site.machineOf(node);
    // The stated limit: with no record, a machine that we did not name and that has no Node looks like one to adopt.
    const isNodeless = (each: TrueMachine) => each.startedAt !== undefined && !this.site.nodeOf(each);
    this.#mayBeMisled ||=
      this.wasRestored && this.lab.options.kind !== "machines" && this.lab.cloud.machines.some(isNodeless);
    this.check(node.name !== FOREIGN_NODE || this.#mayBeMisled, "the foreign Node was written");
    if (change === "delete") {
      this.check(
        !machine || (node.ready !== "True" && !this.inOutage.has(node.name)),
        `${node.name} was deleted while its machine runs`,
      );
      return;
    }
    const group = change.labels?.[GROUP_LABEL];
    this.check(!group || !machine || group === machine.group, `${node.name} was given to another group`);
    this.check(
      change.unschedulable !== false || !this.cordoned.has(node.name),
      `an operator's cordon on ${node.name} was lifted`,
    );
  }
}

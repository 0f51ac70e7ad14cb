import type { ClusterLink } from "../../cluster/types.js";
import type { Clock } from "../../support/clock.js";
import { formatDuration } from "../../support/duration.js";
import type { Logger } from "../../support/log.js";
import type { Redactor } from "../../support/redactor.js";
import { messageOf, plainText } from "../../support/text.js";
import { nodeToLookAt, type PodLook } from "../decide/gate/evidence.js";
import { mayDestroy } from "../decide/may-destroy.js";
import { memberNamed, type MatchedGroup } from "../match/match-group.js";
import { OPERATIONS, type Action, type Lane } from "../model/actions.js";
import type { Attempt, Withheld } from "../model/attempts.js";
import { countsTowardsTarget } from "../model/member.js";
import type { Observations } from "../model/observations.js";
import { Attempts } from "./attempts.js";
import { logAttempt } from "./log-events.js";
import { perform } from "./perform.js";
import { type Setup } from "./setup.js";

const CLUSTER_CALLS_AT_ONCE = 10;
const FAILURES_TO_BE_STUCK = 3;
const WITHHELD_TO_BE_STUCK = 6;
// Half of its timeout, at which a call is no longer just slow.
const HANGS_AT = 0.5;

export interface ExecutorOptions {
  readonly clock: Clock;
  readonly log: Logger;
  readonly redactor: Redactor;
  readonly cluster?: ClusterLink;
  /** The group as it is now, for an action that was planned under that setup. Undefined if no call may go out. */
  readonly current: (planned: Setup) => MatchedGroup | undefined;
  readonly observe: () => Observations;
  readonly ended: (action: Action) => void;
}

/** The actions of one plan that are due, each with the attempt that it was planned after. */
export interface Batch {
  readonly setup: Setup;
  readonly due: readonly { readonly action: Action; readonly after: Attempt | undefined }[];
  /** When the first of the others falls due. */
  readonly nextAt?: number;
  readonly stuckCall?: string;
}

/** Runs one group's planned actions in the background. Each passes the gate when its turn comes. */
export class Executor {
  readonly attempts = new Attempts();
  readonly #running: Record<Lane, number> = { create: 0, driver: 0, write: 0, read: 0 };
  #queues = new Map<Lane, Batch["due"][number][]>();
  #setup?: Setup;
  #willFill = false;

  constructor(private readonly options: ExecutorOptions) {}

  /** Must be called in the same turn as the plan was made: an action for a subject that is busy rests on old news. */
  batchOf(actions: readonly Action[], setup: Setup): Batch {
    const { attempts } = this;
    const now = this.options.clock.now();
    const due: Batch["due"][number][] = [];
    let nextAt = Infinity;
    let stuckCall: string | undefined;
    for (const action of actions) {
      const after = attempts.last(action.operation, action.subject);
      stuckCall ??= after && describeStuck(after);
      if (attempts.isBusy(action.subject)) continue;
      const dueAt = attempts.dueAt(action);
      if (dueAt <= now) due.push({ action, after });
      else nextAt = Math.min(nextAt, dueAt);
    }
    const limitMs = setup.driver.config.timeoutMs * HANGS_AT;
    for (const { action, startedAt } of attempts.running.values()) {
      if (now < startedAt + limitMs) nextAt = Math.min(nextAt, startedAt + limitMs);
      else stuckCall ??= `${describe(action)} has had no answer for over ${formatDuration(limitMs)}`;
    }
    return { setup, due, nextAt: nextAt === Infinity ? undefined : nextAt, stuckCall };
  }

  /** Replaces what is queued. The queue then feeds the lanes by itself, so that a thousand calls need no thousand passes. */
  run({ setup, due }: Batch): void {
    this.#setup = setup;
    this.#queues = new Map();
    for (const entry of due.toReversed()) {
      const { lane } = OPERATIONS[entry.action.operation];
      const queue = this.#queues.get(lane);
      if (queue) queue.push(entry);
      else this.#queues.set(lane, [entry]);
    }
    if (due.length > 0) this.#fillSoon();
  }

  // In a turn of its own, so that a reply goes out first, and a driver that answers at once cannot keep RPCs waiting.
  #fillSoon(): void {
    if (this.#willFill) return;
    this.#willFill = true;
    this.options.clock.after(0, () => {
      this.#willFill = false;
      for (const lane of ["driver", "create", "write", "read"] as const) this.#fill(lane);
    });
  }

  /** A group queues no more than its driver runs at once, so that others get their turn. */
  #fill(lane: Lane): void {
    const setup = this.#setup;
    const queue = this.#queues.get(lane);
    if (!setup || !queue) return;
    const limit = lane === "create" || lane === "driver" ? setup.driver.config.concurrency : CLUSTER_CALLS_AT_ONCE;
    while (this.#running[lane] < limit) {
      const { action, after } = queue.pop() ?? {};
      if (!action) return;
      const isOvertaken =
        this.attempts.isBusy(action.subject) || this.attempts.last(action.operation, action.subject) !== after;
      if (!isOvertaken && this.#groupFor(action, setup)) void this.#carryOut(action, lane, setup);
    }
  }

  #groupFor({ operation, subject }: Action, setup: Setup): MatchedGroup | undefined {
    const group = this.options.current(setup);
    if (!group || operation !== "start") return group;
    const member = memberNamed(group, subject)?.member;
    return member && countsTowardsTarget(member) ? group : undefined;
  }

  async #carryOut(action: Action, lane: Lane, setup: Setup): Promise<void> {
    const { attempts } = this;
    const { clock, log, redactor, cluster, observe, ended } = this.options;
    this.#running[lane] += 1;
    attempts.begin(action, clock.now());
    let withheld: Withheld | undefined;
    const proceed = async (): Promise<boolean> => {
      const look = await this.#lookAtPods(action, setup);
      const group = this.#groupFor(action, setup);
      withheld = group && mayDestroy(action, group, observe(), look);
      if (group && !withheld) attempts.markTried(action);
      return group !== undefined && !withheld;
    };
    const result = await perform(action, { ...setup, cluster, redactor, call: { group: setup.driverGroup, proceed } });
    const previous = attempts.last(action.operation, action.subject);
    attempts.end(action, result.status === "skipped" ? withheld : result, clock.now());
    this.#running[lane] -= 1;
    const attempt = attempts.last(action.operation, action.subject);
    if (attempt && attempt !== previous) logAttempt(attempt, previous, log);
    if (this.#queues.get(lane)?.length) this.#fillSoon();
    ended(action);
  }

  async #lookAtPods(action: Action, setup: Setup): Promise<PodLook | undefined> {
    const { cluster, redactor, observe } = this.options;
    const group = cluster?.pods && this.#groupFor(action, setup);
    const nodeName = group && nodeToLookAt(action, group, observe());
    if (nodeName === undefined) return undefined;
    try {
      return { nodeName, pods: await cluster?.pods?.onNode(nodeName) };
    } catch (error) {
      return { nodeName, error: plainText(redactor.redact(messageOf(error))) };
    }
  }
}

function describe({ operation, subject }: Action): string {
  return subject === "" ? operation : `${operation} for ${subject}`;
}

function describeStuck({ action, result, failures, repeats }: Attempt): string | undefined {
  if (result.status === "failed")
    return failures >= FAILURES_TO_BE_STUCK ? `${describe(action)} keeps failing: ${result.message}` : undefined;
  if (result.status === "withheld")
    return repeats >= WITHHELD_TO_BE_STUCK ? `${describe(action)} waits: ${result.message}` : undefined;
  return repeats >= FAILURES_TO_BE_STUCK ? `${describe(action)} keeps succeeding, with no effect` : undefined;
}

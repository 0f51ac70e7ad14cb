import type { ClusterLink } from "../../cluster/types.js";
import type { GroupConfig } from "../../config/types.js";
import type { DriverGroup } from "../../drivers/contract.js";
import type { GuardedDriver } from "../../drivers/runtime/guarded-driver.js";
import type { Clock } from "../../support/clock.js";
import type { Logger } from "../../support/log.js";
import type { Redactor } from "../../support/redactor.js";
import { callsDriver, type Action } from "../model/actions.js";
import { Attempts } from "../model/attempts.js";
import { logAttempt } from "./log-events.js";
import { perform } from "./perform.js";

const CLUSTER_CALLS_AT_ONCE = 10;

/** A group's configuration with the driver that goes with it. A reload replaces it whole. */
export interface Setup {
  readonly config: GroupConfig;
  readonly driver: GuardedDriver;
  readonly driverGroup: DriverGroup;
}

export interface ExecutorOptions {
  readonly clock: Clock;
  readonly log: Logger;
  readonly redactor: Redactor;
  readonly cluster?: ClusterLink;
  /** Asked again when a call's turn comes, which can be long after it was planned. */
  readonly isStillWanted: (action: Action, setup: Setup) => boolean;
  readonly ended: (action: Action) => void;
}

/** Runs one group's planned actions in the background, and keeps the log of how they went. */
export class Executor {
  readonly attempts = new Attempts();

  constructor(private readonly options: ExecutorOptions) {}

  /** Starts those that are due. A group queues no more than its driver runs at once, so that others get their turn. */
  run(actions: readonly Action[], setup: Setup): void {
    const { attempts } = this;
    const now = this.options.clock.now();
    const runningOnDriver = attempts.runningDriverCalls();
    const free = {
      driver: setup.driver.config.concurrency - runningOnDriver,
      cluster: CLUSTER_CALLS_AT_ONCE - (attempts.runningCalls - runningOnDriver),
    };
    for (const action of actions) {
      const lane = callsDriver(action.operation) ? "driver" : "cluster";
      if (free[lane] <= 0 || !attempts.isDue(action, now) || !this.options.isStillWanted(action, setup)) continue;
      free[lane] -= 1;
      attempts.begin(action, now);
      void this.#carryOut(action, setup);
    }
  }

  async #carryOut(action: Action, setup: Setup): Promise<void> {
    const { attempts } = this;
    const { clock, log, redactor, cluster, isStillWanted, ended } = this.options;
    const proceed = (): boolean => {
      const isWanted = isStillWanted(action, setup);
      if (isWanted) attempts.markTried(action);
      return isWanted;
    };
    const result = await perform(action, { ...setup, cluster, redactor, call: { group: setup.driverGroup, proceed } });
    const previous = attempts.last(action.operation, action.subject);
    attempts.end(action, result, clock.now());
    const attempt = attempts.last(action.operation, action.subject);
    if (attempt && attempt !== previous) logAttempt(attempt, previous, log);
    ended(action);
  }
}

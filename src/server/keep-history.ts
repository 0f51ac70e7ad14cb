import { hostname } from "node:os";
import type { KubeClient } from "../cluster/api/client.js";
import type { Config } from "../config/types.js";
import type { GroupReader } from "../groups/types.js";
import { Archive, type ArchiveOptions } from "../state/history/archive.js";
import { CostMeter } from "../status/cost/cost-meter.js";
import { History } from "../status/history/history.js";
import { raiseEvents } from "../status/history/raise-events.js";
import type { StatusModel } from "../status/model.js";
import type { Redactor } from "../support/redactor.js";
import type { Workloads } from "../workloads/types.js";

export interface KeepHistoryOptions extends Omit<ArchiveOptions, "clusterName"> {
  readonly config: () => Config;
  readonly groups: GroupReader;
  readonly model: StatusModel;
  readonly workloads: Workloads;
  readonly client?: KubeClient;
  readonly redactor: Redactor;
}

export interface Past {
  readonly history: History;
  readonly costs: CostMeter;
  readonly archive: Archive;
  /** Resolves once the last changes are saved, or that has taken too long. */
  stop(): Promise<void>;
}

/** Starts all that records what happens to the groups: their history, their cost and Kubernetes Events. */
export function keepHistory(options: KeepHistoryOptions): Past {
  const { config, client } = options;
  const { clusterName, kubernetes } = config();
  const archive = new Archive({ ...options, clusterName });
  const costs = new CostMeter({ ...options, archive, pricing: () => config().pricing });
  const history = new History({ ...options, archive });
  const stopEvents = client && kubernetes && raiseEvents({ ...options, ...kubernetes, client, clusterName });
  history.noteStart(`kubellows ${kubernetes?.leaderElection ? "took the lead" : "started"} on ${hostname()}`);
  return {
    history,
    costs,
    archive,
    stop() {
      stopEvents?.();
      history.stop();
      costs.stop();
      return archive.stop();
    },
  };
}

import type { WorkloadReport } from "./report.js";
import type { ClusterAccess, Credentials } from "../../cluster/api/credentials.js";
import type { Identity } from "../../cluster/api/login.js";
import type { UnwellPod, WatchHealth } from "../../cluster/types.js";
import type { WatchLog } from "../../cluster/watch/watch.js";
import type { Usage } from "../types.js";

/** What both threads assume until the first report. */
export const NOT_LISTED: WatchHealth = { state: "unsynced", message: "/api/v1/pods has not been listed yet" };

export type ThreadData = Omit<ClusterAccess, "credentials">;

/** What the main thread may ask. Arguments and answers are copied, so both should be small. */
export interface Questions {
  requestsByNamespace(groupId: string): ReadonlyMap<string, Usage>;
  unwellPodsOf(workloads: readonly string[]): readonly UnwellPod[];
}

export type ToThread =
  | { readonly type: "question"; readonly id: number; readonly name: keyof Questions; readonly args: unknown[] }
  | {
      readonly type: "nodes";
      /** The Nodes of each group whose Nodes have changed. */
      readonly assigned: ReadonlyMap<string, readonly string[]>;
      /** Of all groups. */
      readonly lost: ReadonlySet<string>;
    }
  | { readonly type: "credentials"; readonly id: number; readonly credentials: Credentials }
  | { readonly type: "no-credentials"; readonly id: number; readonly cause: string };

export type FromThread =
  | { readonly type: "answer"; readonly id: number; readonly answer: unknown }
  | { readonly type: "report"; readonly report: WorkloadReport }
  // A thread that is stuck cannot say that its watches have gone stale.
  | { readonly type: "alive" }
  // The main thread has the redactor, and the log level.
  | { readonly type: "log"; readonly level: keyof WatchLog; readonly fields: object; readonly message: string }
  // Two holders of one refresh token would each invalidate the other's.
  | { readonly type: "need-credentials"; readonly id: number; readonly refused: Identity | undefined };

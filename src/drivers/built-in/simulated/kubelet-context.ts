import type { KubeClient } from "../../../cluster/api/client.js";
import type { Clock } from "../../../support/clock.js";
import type { Logger } from "../../../support/log.js";
import type { Cloud } from "./cloud.js";
import type { Options } from "./schemas.js";

/** Merges conditions by their type, so those of other writers stay. */
export const STRATEGIC_MERGE = "application/strategic-merge-patch+json";

export interface KubeletContext {
  readonly cloud: Cloud;
  readonly client: KubeClient;
  readonly options: Options;
  readonly clock: Clock;
  readonly log: Logger;
  readonly onError: (error: unknown) => void;
}

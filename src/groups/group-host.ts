import type { ClusterLink } from "../cluster/types.js";
import type { StateStore } from "../state/store.js";
import type { Clock } from "../support/clock.js";
import type { Logger } from "../support/log.js";
import type { Redactor } from "../support/redactor.js";
import type { MatchedGroup } from "./match/match-group.js";
import type { Observations } from "./model/observations.js";
import type { NodeArrivals } from "./runtime/node-arrivals.js";
import type { GroupEvent, GroupView } from "./types.js";

/** What the engine is given. */
export interface EngineOptions {
  readonly owner: string;
  readonly store: StateStore;
  readonly cluster?: ClusterLink;
  readonly clock: Clock;
  readonly log: Logger;
  readonly redactor: Redactor;
  /** False once this process may no longer be the only one in charge. */
  mayAct(): boolean;
  joined?(groupId: string, seconds: number): void;
}

/** What a group needs from the engine around it. */
export interface GroupHost extends EngineOptions {
  readonly arrivals: NodeArrivals;
  claim(groupId: string, claims: ReadonlySet<string>): void;
  otherClaimant(groupId: string, claim: string): string | undefined;
  /** Rises whenever any group takes up or gives up a claim. */
  claimsVersion(): number;
  /** Called with every view, changed or not, and with what it was made from unless the group has not loaded. */
  publish(view: GroupView, source?: { readonly group: MatchedGroup; readonly seen: Observations }): void;
  announce(event: GroupEvent): void;
}

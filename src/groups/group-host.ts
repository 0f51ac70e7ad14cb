import type { ClusterLink } from "../cluster/types.js";
import type { StateStore } from "../state/store.js";
import type { Clock } from "../support/clock.js";
import type { Logger } from "../support/log.js";
import type { Redactor } from "../support/redactor.js";
import type { MatchedGroup } from "./match/match-group.js";
import type { GroupView } from "./types.js";
import type { Observations } from "./model/observations.js";

/** What a view was made from. */
export interface ViewSource {
  readonly survey: MatchedGroup;
  readonly world: Observations;
}

/** What a group needs from the engine around it. */
export interface GroupHost {
  readonly owner: string;
  readonly store: StateStore;
  readonly cluster?: ClusterLink;
  readonly clock: Clock;
  readonly log: Logger;
  readonly redactor: Redactor;
  /** False once this process may no longer be the only one in charge. */
  mayAct(): boolean;
  joined?(groupId: string, seconds: number): void;
  claim(groupId: string, claims: ReadonlySet<string>): void;
  otherClaimant(groupId: string, claim: string): string | undefined;
  /** Called with every view, changed or not, and with what it was made from unless the group has not loaded. */
  publish(view: GroupView, source?: ViewSource): void;
}

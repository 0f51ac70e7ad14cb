import type { NodeIndex } from "../cluster/types.js";
import type { GroupConfig } from "../config/types.js";
import type { DriverKind } from "../drivers/contract.js";
import type { Listing } from "../drivers/listing.js";
import type { GroupRecord } from "../state/group-record.js";
import type { Action } from "./model/actions.js";
import { Attempts } from "./model/attempts.js";
import { RULES } from "./decide/kinds/index.js";
import { observe } from "./decide/observe.js";
import { plan } from "./decide/plan.js";
import { matchGroup, type MatchedGroup } from "./match/match-group.js";
import type { GroupView } from "./types.js";
import { notLoadedView, viewOf } from "./decide/view.js";
import { timedListing, type Observations } from "./model/observations.js";

export interface PreviewInput {
  readonly owner: string;
  readonly config: GroupConfig;
  readonly kind: DriverKind;
  readonly stored: GroupRecord | undefined;
  readonly listing: Listing;
  readonly nodes?: NodeIndex;
  readonly now: number;
}

/** What a server's first pass over a group would do. */
export interface Preview {
  readonly survey: MatchedGroup;
  readonly view: GroupView;
  /** The machines that would become members. */
  readonly adopted: readonly string[];
  readonly actions: readonly Action[];
}

/** Runs the engine's own decisions on one listing, as if every earlier call had long since ended. */
export function previewOf({ owner, config, kind, stored, listing, nodes, now }: PreviewInput): Preview {
  const world: Observations = {
    now,
    owner,
    config,
    nodes,
    listing: timedListing(listing, now),
    listingFailures: 0,
    listLagMs: 0,
    loadedAt: 0,
    holdNotBefore: 0,
    resizeAskedAt: 0,
    absences: new Map(),
    attempts: new Attempts(),
    otherClaimant: () => undefined,
  };
  const record = stored ?? { kind, members: [], tombstones: [] };
  const survey = observe(matchGroup(record, RULES[kind], world), world);
  const known = new Set(record.members.map(({ name }) => name));
  return {
    survey,
    view: viewOf(survey, world, notLoadedView("", kind, world)),
    adopted: survey.record.members.flatMap(({ name, machineName, adopted }) =>
      adopted && !known.has(name) ? [machineName ?? name] : [],
    ),
    actions: plan(survey, world),
  };
}

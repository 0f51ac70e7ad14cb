import type { NodeIndex } from "../cluster/types.js";
import type { GroupConfig } from "../config/types.js";
import type { DriverKind } from "../drivers/contract.js";
import type { Listing } from "../drivers/listing.js";
import type { DriverIdentity } from "../drivers/runtime/driver-config.js";
import type { GroupRecord } from "../state/group-record.js";
import { RULES } from "./decide/kinds/index.js";
import { nextRecord, plan } from "./decide/pass.js";
import { wrongDriverFor } from "./decide/steps/backend.js";
import { openRequestOf, reasonToRetire } from "./decide/steps/retire/due.js";
import { notLoadedView, viewOf } from "./decide/view.js";
import { matchGroup, type MatchedGroup } from "./match/match-group.js";
import type { Action } from "./model/actions.js";
import { isHeld } from "./model/node.js";
import type { Observations } from "./model/observations.js";
import { timedListing } from "./model/timed-listing.js";
import { Attempts } from "./runtime/attempts.js";
import type { GroupView, RetireReason } from "./types.js";

export interface PreviewInput {
  readonly owner: string;
  readonly config: GroupConfig;
  readonly kind: DriverKind;
  readonly identity: DriverIdentity;
  readonly driverNames?: readonly string[];
  readonly stored: GroupRecord | undefined;
  readonly listing: Listing;
  readonly nodes?: NodeIndex;
  readonly watchesPods?: boolean;
  readonly now: number;
}

/** What a server's first pass over a group would do. */
export interface Preview {
  readonly group: MatchedGroup;
  readonly view: GroupView;
  /** The machines that would become members. */
  readonly adopted: readonly string[];
  /** The members that would be replaced, repaired or removed in their turn. */
  readonly replaced: readonly {
    readonly member: string;
    readonly node?: string;
    readonly reason: RetireReason;
    readonly verb: "replace" | "repair" | "remove";
  }[];
  readonly actions: readonly Action[];
}

/** Runs the engine's own decisions on one listing, as if every earlier call had long since ended. Text says why it cannot. */
export function previewOf({
  owner,
  config,
  kind,
  identity,
  driverNames = [],
  stored,
  listing,
  nodes,
  watchesPods,
  now,
}: PreviewInput): Preview | string {
  const seen: Observations = {
    now,
    wallTime: now,
    wallOffset: 0,
    owner,
    config,
    driver: { identity, listLagMs: 0, timeoutMs: 0, canRestart: false },
    driverNames,
    nodes,
    nodesWereListed: nodes?.health.state === "fresh",
    // Only so that retirements under way are taken to go on. No pod is looked at.
    pods: watchesPods
      ? { health: { state: "fresh" }, countOn: () => 0, unwellPodsOf: () => Promise.resolve([]) }
      : undefined,
    listing: timedListing(listing, now),
    loadedAt: now - 1,
    nodesBackAt: -Infinity,
    podsBackAt: -Infinity,
    refillNotBefore: 0,
    resizeAskedAt: 0,
    fullness: 0,
    absences: new Map(),
    attempts: new Attempts(),
    otherClaimant: () => undefined,
    firstSeenAt: () => now,
    registeredAt: ({ createdAt }) => createdAt + 1000,
  };
  const record = stored ?? { kind, members: [], tombstones: [] };
  const wrongDriver = wrongDriverFor(record, seen);
  if (wrongDriver !== undefined) return wrongDriver;
  const { group } = nextRecord(matchGroup(record, RULES[kind], seen), seen).intended;
  const known = new Set(record.members.map(({ name }) => name));
  return {
    group,
    view: viewOf(group, seen, notLoadedView("", kind, seen)),
    adopted: group.record.members.flatMap(({ name, machineName, adopted }) =>
      adopted && !known.has(name) ? [machineName ?? name] : [],
    ),
    replaced: group.members.flatMap((matched) => {
      const reason = isHeld(matched.node) ? undefined : reasonToRetire(matched, group, seen);
      const verb = reason === "Unhealthy" ? "repair" : (openRequestOf(matched) ?? "replace");
      return reason ? [{ member: matched.member.name, node: matched.node?.name, reason, verb }] : [];
    }),
    actions: plan(group, seen).filter(({ operation }) => operation !== "examine"),
  };
}

import type { Retirement } from "../../../../state/group-record.js";
import { memberNamed, type MatchedGroup, type MatchedMember } from "../../../match/match-group.js";
import { isOngoing } from "../../../model/episode.js";
import { isLeaving } from "../../../model/member.js";
import { requestOn } from "../../../model/node.js";
import { retirementOf } from "../../../model/retirement.js";
import { withChanges } from "../../../model/with-changes.js";
import { canTakePods, mayStandIn, unreadinessOf } from "./fitness.js";
import { deadlineOf, toStep, type Case, type Turn } from "./turn.js";

// How long a successor whose drain was undone waits for another member to take it over.
const SPARE_MS = 30_000;

/** A successor whose replacement was undone stays in service for now. Another replacement may take it over. */
export function spareTurn(current: Case, { member: { postponed } }: MatchedMember): Turn {
  const { retirement, seen } = current;
  const wakeAt = Math.max(retirement.since + SPARE_MS, postponed?.until ?? 0);
  return seen.now >= wakeAt
    ? toStep(current, "draining")
    : { message: postponed?.message ?? "it is spare", isBlocked: postponed !== undefined, wakeAt };
}

/** Whether that is a roll-back whose pods have no member to return to. */
export function lacksWayBack({ returnsTo }: Retirement, group: MatchedGroup): boolean {
  const old = memberNamed(group, returnsTo);
  return returnsTo !== undefined && !(old && canTakePods(old));
}

/**
 * Keeps the member of a roll-back in service while the old member cannot take its pods, and for good once that is gone.
 * Undefined if the roll-back may go on.
 */
export function standInTurn(current: Case, matched: MatchedMember): Turn | undefined {
  const { retirement, group, seen } = current;
  const { returnsTo, step, unfitSince } = retirement;
  if (returnsTo === undefined) return undefined;
  const old = memberNamed(group, returnsTo);
  const replacement = retirementOf(group.record, returnsTo);
  const unlinked: Turn = { next: [{ ...retirement, returnsTo: undefined }] };
  const isReplaced =
    replacement?.successor !== undefined && (replacement.step === "soaking" || replacement.step === "deleting");
  if (isReplaced || requestOn(matched.node)) return unlinked;
  if (old && canTakePods(old)) return replacement || isLeaving(old.member) ? unlinked : undefined;
  if (step !== "spare") return mayStandIn(matched, group, seen) ? toStep(current, "spare") : unlinked;
  if (!old && !replacement) return { next: [] };

  const isUnfit = unreadinessOf(matched, seen) !== undefined && !isOngoing(group.record.outage);
  const noted = withChanges(retirement, { unfitSince: isUnfit ? (unfitSince ?? seen.now) : undefined });
  const wakeAt = noted.unfitSince && deadlineOf(noted.unfitSince, seen.config.provisionTimeoutMs, seen);
  if (wakeAt && seen.now >= wakeAt) return unlinked;
  return {
    next: noted === retirement ? undefined : [noted],
    message: `it stands in for ${old?.node?.name ?? returnsTo}, which cannot take its pods; mend, replace or remove that`,
    isBlocked: true,
    wakeAt,
  };
}

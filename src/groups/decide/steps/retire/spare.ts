import { memberNamed, type MatchedMember } from "../../../match/match-group.js";
import { requestOn } from "../../../model/node.js";
import { retirementOf } from "../../../model/retirement.js";
import { canTakePods, toStep, type Case, type Turn } from "./turn.js";

// How long a successor whose drain was undone waits for another member to take it over.
const SPARE_MS = 30_000;

/** A successor whose replacement was undone stays in service for now. Another replacement may take it over. */
export function spareTurn(current: Case, spare: MatchedMember): Turn {
  const { retirement, seen } = current;
  const { postponed } = spare.member;
  if (retirement.standsInFor !== undefined) return standInTurn(current, spare, retirement.standsInFor);
  const wakeAt = Math.max(retirement.since + SPARE_MS, postponed?.until ?? 0);
  return seen.now >= wakeAt
    ? toStep(current, "draining")
    : { message: postponed?.message ?? "it is spare", isBlocked: postponed !== undefined, wakeAt };
}

/** It goes once that member, or the one that replaces it, can take its pods. If there is to be neither, it stays for good. */
function standInTurn({ retirement, group }: Case, spare: MatchedMember, name: string): Turn {
  const other = memberNamed(group, name);
  const replacement = retirementOf(group.record, name);
  const standingInFor = (standsInFor: string | undefined): Turn => ({ next: [{ ...retirement, standsInFor }] });
  if (requestOn(spare.node) || (other && canTakePods(other))) return standingInFor(undefined);
  if (replacement?.successor !== undefined) return standingInFor(replacement.successor);
  if (!other && !replacement) return { next: [] };
  return { message: `it stands in for ${other?.node?.name ?? name}, which cannot take its pods`, isBlocked: true };
}

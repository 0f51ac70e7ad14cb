import type { Member } from "../../../state/group-record.js";
import { formatDuration } from "../../../support/duration.js";
import { mayHaveBeenOn, mayBeAtWork, type MatchedMember } from "../../match/match-group.js";
import { failureOf, hasComeUp, isComing } from "../../model/member.js";
import { nodesAreStale, timeIsUpAt, type Observations } from "../../model/observations.js";
import { withChanges } from "../../model/with-changes.js";
import { mapMembers, soonest, type Step } from "../step.js";

/** Gives up on members that do not come up. The autoscaler deletes those without a drain, so it needs proof. */
export const markFailed: Step = {
  learn: (group, seen) => mapMembers(group, (matched) => withFailure(matched, seen)),
  wakeAt: ({ record }, seen) =>
    soonest(
      seen,
      record.members.filter((member) => isComing(member, seen)).map((member) => deadlineOf(member, seen)),
    ),
};

function deadlineOf({ requestedAt }: Member, { config, nodesBackAt }: Observations): number {
  return timeIsUpAt(requestedAt, config.provisionTimeoutMs, nodesBackAt);
}

function withFailure(matched: MatchedMember, seen: Observations): Member {
  const { member, machine, node, contested } = matched;
  if (hasComeUp(member, seen)) return member.failure ? withChanges(member, { failure: undefined }) : member;
  if (contested !== undefined && member.failure?.code === "provision-timeout")
    return withChanges(member, { failure: undefined });
  if (!isComing(member, seen) || contested !== undefined) return member;
  if (machine?.state === "failed" && !(member.ran && nodesAreStale(seen))) {
    return withChanges(member, { failure: failureOf(machine.error ?? { code: "failed", message: "no reason given" }) });
  }
  if (seen.config.paused || seen.now < deadlineOf(member, seen)) return member;
  if (nodesAreStale(seen) || mayHaveBeenOn(matched) || (!node && mayBeAtWork(matched, seen))) return member;
  const start = seen.attempts.last("start", member.name)?.result;
  const what = member.ran ? "its Node did not become Ready" : "its machine did not come up";
  const why = start?.status === "failed" ? `: ${start.message}` : "";
  const message = `${what} within ${formatDuration(seen.config.provisionTimeoutMs)}${why}`;
  return withChanges(member, { failure: { code: "provision-timeout", message } });
}

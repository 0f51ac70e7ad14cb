import type { Member, Retirement } from "../../state/group-record.js";
import { memberNamed, type MatchedGroup } from "../match/match-group.js";
import type { MemberChange } from "../model/member-changes.js";
import { hasComeUp, isLeaving } from "../model/member.js";
import type { Observations } from "../model/observations.js";
import { retirementOf, STEP_NAMES } from "../model/retirement.js";
import type { GroupEvent } from "../types.js";
import { limitsOf } from "./limits.js";
import type { Stepped } from "./pass.js";
import { lapseOfRemoval } from "./steps/remove.js";
import { reasonToCallOff } from "./steps/retire/due.js";

type News = Omit<GroupEvent, "groupId" | "at">;

/** The turning points between two states of a group. */
export function eventsOf(
  before: MatchedGroup,
  { group, resized }: Stepped,
  changes: readonly MemberChange[],
  seen: Observations,
): GroupEvent[] {
  const sizes = resized.map(({ cause, from, to }): News => {
    const reason = cause === "Minimum" && limitsOf(group, seen).minimum > seen.config.minSize ? "Schedule" : cause;
    return { type: "Scaled", reason, message: `the target size went from ${from} to ${to}`, size: { from, to } };
  });
  const news = [
    ...haltNews(before, group),
    ...retirementNews(before, group, seen),
    ...sizes,
    ...changes.flatMap((change) => memberNews(change, before, sizes.at(-1)?.reason ?? "Backend", seen)),
  ];
  return news.map((each) => ({ groupId: seen.config.id, at: seen.wallTime, ...each }));
}

function about({ name, node }: Member): Pick<News, "member" | "node"> {
  return { member: name, node };
}

function memberNews({ before, after }: MemberChange, earlier: MatchedGroup, cause: string, seen: Observations): News[] {
  if (!after) return [{ type: "MemberRemoved", ...about(before), ...departureOf(before, earlier) }];
  if (!before) {
    const machine = `the machine ${after.machineName}`;
    if (after.adopted)
      return [{ type: "MemberAdopted", ...about(after), reason: "Adoption", message: `adopted ${machine}` }];
    return [
      {
        type: "MemberAdded",
        ...about(after),
        reason: cause,
        message: `asked for ${after.machineName ? machine : "a machine"}`,
      },
    ];
  }
  const news: News[] = [];
  if (hasComeUp(after, seen) && !hasComeUp(before, seen)) {
    const message = after.node ? `its Node ${after.node.name} is Ready` : "its machine is running";
    news.push({ type: "MemberJoined", ...about(after), reason: "Joined", message });
  }
  if (after.failure && !before.failure)
    news.push({ type: "MemberFailed", ...about(after), reason: after.failure.code, message: after.failure.message });
  if (isLeaving(before) && !isLeaving(after)) {
    news.push({
      type: "RemovalCancelled",
      ...about(after),
      reason: "BackAtWork",
      message: lapseOfRemoval(before, seen) ?? "",
    });
  }
  return news;
}

function departureOf(member: Member, earlier: MatchedGroup): Pick<News, "reason" | "message"> {
  if (memberNamed(earlier, member.name)?.machine?.disabled)
    return { reason: "Released", message: "its driver has released its machine" };
  if (!isLeaving(member))
    return { reason: "Vanished", message: "its machine has vanished, or its backend no longer counts it" };
  const retirement = retirementOf(earlier.record, member.name);
  if (retirement?.way === "roll-back")
    return { reason: "RolledBack", message: "the replacement that it was made for did not go through" };
  if (retirement?.step === "deleting")
    return { reason: retirement.reason, message: "it was drained, and its machine is gone" };
  if (member.failure) return { reason: "Failed", message: member.failure.message };
  return {
    reason: "Autoscaler",
    message: member.removal?.undrained ? "it was cancelled, or never had a Node" : "it was scaled down",
  };
}

function retirementNews(before: MatchedGroup, after: MatchedGroup, seen: Observations): News[] {
  if (before.record.retirements === after.record.retirements) return [];
  const stepped = (after.record.retirements ?? []).flatMap((retirement): News[] => {
    const earlier = retirementOf(before.record, retirement.member);
    const member = (memberNamed(after, retirement.member) ?? memberNamed(after, retirement.successor))?.member;
    const step = STEP_NAMES[retirement.step];
    if (!member || (earlier && STEP_NAMES[earlier.step] === step)) return [];
    return [
      { type: "MemberRetiring", ...about(member), reason: retirement.reason, step, message: describe(retirement) },
    ];
  });
  const cancelled = (before.record.retirements ?? []).flatMap((retirement): News[] => {
    const matched = memberNamed(after, retirement.member);
    if (
      !matched ||
      isLeaving(matched.member) ||
      retirementOf(after.record, retirement.member) ||
      retirement.step === "spare"
    )
      return [];
    const { member } = matched;
    const isPostponed = member.postponed !== memberNamed(before, member.name)?.member.postponed;
    const why =
      retirement.way === "restart"
        ? member.unwell
          ? (failureOfRestart(retirement, seen) ?? "the restart did not help")
          : "its Node is well again"
        : (reasonToCallOff(retirement, matched, after, seen) ??
          (isPostponed ? member.postponed?.message : after.record.rollout?.halted?.message));
    return [
      {
        type: "RetirementCancelled",
        ...about(member),
        reason: retirement.reason,
        message: why ?? "its successor is not fit, or is outdated itself",
      },
    ];
  });
  return [...cancelled, ...stepped];
}

function failureOfRestart({ member, since }: Retirement, { attempts }: Observations): string | undefined {
  for (const operation of ["restart", "switchOff", "switchOn"] as const) {
    const { result, endedAt = 0 } = attempts.last(operation, member) ?? {};
    if (result?.status === "failed" && endedAt >= since) return `it could not be restarted: ${result.message}`;
  }
  return undefined;
}

function describe({ way, step, member, successor }: Retirement): string {
  const what = {
    launching:
      successor === undefined ? `a new member is to replace ${member}` : `${successor} is to replace ${member}`,
    draining: "its pods are being evicted",
    soaking: "the moved pods are being watched",
    deleting: "its machine is being removed",
    spare: "it is spare",
    stopping: "its machine is being switched off and on",
    restarting: "its machine is being restarted",
    recovering: "its machine has been restarted",
  }[step];
  return way === "roll-back" ? `rolling back: ${what}` : what;
}

function haltNews({ record: before }: MatchedGroup, { record: after }: MatchedGroup): News[] {
  const { halted } = after.rollout ?? {};
  if (halted && !before.rollout?.halted) return [{ type: "RolloutHalted", reason: "Halted", message: halted.message }];
  if (halted || !before.rollout?.halted) return [];
  return [
    { type: "RolloutResumed", reason: "Resumed", message: "the revision has changed, or an operator has asked again" },
  ];
}

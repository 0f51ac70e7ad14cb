import type { GroupRecord, Retirement, Rollout } from "../../../../state/group-record.js";
import { memberNamed, type MatchedGroup } from "../../../match/match-group.js";
import { isReady, requestOn } from "../../../model/node.js";
import { nodesAreFresh, type Observations } from "../../../model/observations.js";
import { isFaulty } from "../../../model/retirement.js";
import { stampOf } from "../../../model/revision.js";
import { equalOr, withChanges } from "../../../model/with-changes.js";
import { mapMembers, type Step } from "../../step.js";
import { retryDelayMs } from "../minimum.js";
import { openRequestOf } from "./due.js";
import type { Turn } from "./turn.js";

const FAILURES_TO_HALT = 3;
// How long replacements go in place after the backend had no room for a surge.
const BACKEND_FULL_MS = 10 * 60_000;
// A postponement that is over still tells status what was in the way.
const POSTPONEMENT_KEPT_MS = 10 * 60_000;

/** Lifts a halt once the revision has changed or an operator has asked again, or no member is left. */
export const resume: Step = {
  update(group, seen) {
    const { rollout } = group.record;
    const isAskedAgain = (): boolean =>
      nodesAreFresh(seen) && group.members.some((matched) => openRequestOf(matched) === "replace");
    const resumes =
      rollout?.halted &&
      (rollout.halted.stamp !== stampOf(seen.config) || group.members.length === 0 || isAskedAgain());
    const record = mapMembers(group, ({ member, node }) => {
      const isTakenOff = member.requestAnswered && node && requestOn(node) !== "replace";
      const isOver = member.postponed && member.postponed.until + POSTPONEMENT_KEPT_MS < seen.now;
      if (!isTakenOff && !isOver) return member;
      return withChanges(member, {
        requestAnswered: isTakenOff ? undefined : member.requestAnswered,
        postponed: isOver ? undefined : member.postponed,
      });
    });
    if (!rollout || (rollout.halted && !resumes)) return record;
    // To ask for that revision again is to say that it was not at fault.
    const isLeft =
      rollout.faultyStamp !== stampOf(seen.config) && record.members.some((member) => isFaulty(member, record));
    const faultyStamp = isLeft ? rollout.faultyStamp : undefined;
    return withRollout(record, { ...(resumes ? {} : rollout), faultyStamp });
  },
};

/** Backs off after a successor has failed, and halts after several have, or one has broken a workload. */
export function withOutcomes(
  record: GroupRecord,
  turns: ReadonlyMap<Retirement, Turn>,
  group: MatchedGroup,
  seen: Observations,
): GroupRecord {
  const stamp = stampOf(seen.config);
  const { maxUnavailable } = seen.config.replace;
  const allowsInPlace = ("count" in maxUnavailable ? maxUnavailable.count : maxUnavailable.percent) > 0;
  let rollout: Rollout = record.rollout ?? {};
  for (const [retirement, { launched, halt }] of turns) {
    if (launched === true) rollout = { ...rollout, failures: undefined, notBefore: undefined };
    // What a successor of an earlier revision did says nothing of this one.
    if ((memberNamed(group, retirement.successor)?.member.stamp ?? stamp) !== stamp) continue;
    if (halt !== undefined && retirement.stamp !== stamp) rollout = { ...rollout, faultyStamp: stamp };
    let message = halt;
    if (typeof launched === "object") {
      const isDead = retirement.reason === "Unhealthy" && !isReady(memberNamed(group, retirement.member)?.node);
      if (launched.code === "out-of-capacity" && retirement.way === "surge" && (allowsInPlace || isDead)) {
        rollout = { ...rollout, fullUntil: seen.now + BACKEND_FULL_MS };
        continue;
      }
      const failures = (rollout.failures ?? 0) + 1;
      rollout = { ...rollout, failures, notBefore: seen.now + retryDelayMs(failures) };
      if (failures >= FAILURES_TO_HALT)
        message = `${failures} new members in a row have failed, the last because ${launched.message}`;
    }
    if (message !== undefined) rollout = { ...rollout, halted: rollout.halted ?? { stamp, message } };
  }
  const next = withRollout(record, rollout);
  if (!rollout.halted || record.rollout?.halted) return next;
  const answer = next.members.map((member) =>
    requestOn(memberNamed(group, member.name)?.node) === "replace"
      ? withChanges(member, { requestAnswered: true })
      : member,
  );
  return { ...next, members: answer };
}

function withRollout(record: GroupRecord, rollout: Rollout): GroupRecord {
  const fields = Object.entries(rollout).filter(([, value]) => value !== undefined);
  return withChanges(record, {
    rollout: fields.length === 0 ? undefined : equalOr(record.rollout, Object.fromEntries(fields)),
  });
}

import {
  DRAINING_TAINT,
  OUTDATED_TAINT,
  PROGRESS_ANNOTATION,
  REPLACE_ANNOTATION,
} from "../../../support/node-marks.js";
import { plainText } from "../../../support/text.js";
import type { NodeRecord } from "../../../cluster/types.js";
import type { MatchedGroup, MatchedMember } from "../../match/match-group.js";
import { isLeaving } from "../../model/member.js";
import { hasOperatorsCordon, hasTaint, isHeld, requestOn, saysDeleting } from "../../model/node.js";
import { nodesAreFresh, type Observations } from "../../model/observations.js";
import { retirementOf } from "../../model/retirement.js";
import { rulesOf } from "../kinds/index.js";
import { markChange } from "../mark-change.js";
import { planEach, type Step } from "../step.js";
import { needsFencing } from "./remove.js";
import { choicesOf } from "./retire/choose.js";
import { isBetweenRetirements, retiringOf } from "./retire/progress.js";
import { isShunned } from "./retire/roll-back.js";

/**
 * Keeps the taints, cordons and annotations of each member's Node as the record says. They are worked out afresh in every
 * pass, so a crash or a retirement that is called off leaves none behind.
 */
export const marks: Step = {
  plan(group, seen) {
    if (!nodesAreFresh(seen)) return [];
    const { record } = group;
    const isRolling = (record.retirements ?? []).some(
      ({ way, reason }) => way !== "roll-back" && reason !== "Unhealthy",
    );
    const staysSteered = isRolling || isBetweenRetirements(group, seen);
    const { due } = choicesOf(group, seen);
    const keepsCordons = !rulesOf(group).nodeEndsWithMember;

    return planEach(group.members, (matched) => {
      const { member, node } = matched;
      const retirement = retirementOf(record, member.name);
      if (!node || (isLeaving(member) && !retirement && !keepsCordons)) return undefined;
      const isTainted = hasTaint(node, DRAINING_TAINT);
      const isNext = retirement?.step === "launching" || (due.has(member.name) && !isHeld(node));
      const wasSteered = hasTaint(node, OUTDATED_TAINT);
      const change = markChange(node, {
        draining: isLeaving(member) ? isTainted : retirement?.step === "draining" || retirement?.step === "soaking",
        steered:
          (!isLeaving(member) && isShunned(matched, group)) ||
          (retirement && !isNext && retirement.way !== "roll-back"
            ? wasSteered
            : isNext && (wasSteered ? staysSteered : isRolling)),
        held: isHeld(node),
        outOfService: needsFencing(matched, group, seen),
        keepsCordon: keepsCordons && hasOperatorsCordon(node),
        progress: progressOf(matched, node, group, seen),
        revision: member.stamp,
        answered: member.requestAnswered ? [REPLACE_ANNOTATION] : undefined,
      });
      return change && { operation: "updateNode", subject: member.name, node, change };
    });
  },
};

/** Only a Node that an operator has asked about is told, which spares a rollout thousands of writes. */
function progressOf(
  matched: MatchedMember,
  node: NodeRecord,
  group: MatchedGroup,
  seen: Observations,
): string | undefined {
  const halted = group.record.rollout?.halted;
  const wasTold =
    matched.member.requestAnswered || (!requestOn(node) && node.annotations[PROGRESS_ANNOTATION]?.startsWith("Halted"));
  if (halted && wasTold) return plainText(`Halted: ${halted.message}`);
  // A request that was called off too late is followed to its end.
  const isFollowed = requestOn(node) !== undefined || (isLeaving(matched.member) && saysDeleting(node));
  const retiring = isFollowed && retiringOf(matched, group, seen);
  if (!retiring) return undefined;
  return retiring.message === undefined ? retiring.step : plainText(`${retiring.step}: ${retiring.message}`);
}

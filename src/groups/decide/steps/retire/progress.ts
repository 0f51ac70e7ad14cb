import { plural } from "../../../../support/text.js";
import type { MatchedGroup, MatchedMember } from "../../../match/match-group.js";
import { countsTowardsTarget } from "../../../model/member.js";
import type { Observations } from "../../../model/observations.js";
import { retirementOf, STEP_NAMES } from "../../../model/retirement.js";
import { isOutdated } from "../../../model/revision.js";
import type { Obstacle, Retiring } from "../../../types.js";
import { turnsOf } from "./advance.js";
import { choicesOf } from "./choose.js";

// The autoscaler is not kept from scaling down for more than this beyond what a step may take.
const PIN_MARGIN_MS = 10 * 60_000;

/** A member that is merely outdated, and waits its turn, is not yet retiring. */
export function retiringOf({ member }: MatchedMember, group: MatchedGroup, seen: Observations): Retiring | undefined {
  const retirement = retirementOf(group.record, member.name);
  if (retirement) {
    const { message } = turnsOf(group, seen).get(retirement) ?? {};
    const note = retirement.way === "roll-back" ? ["rolling back", message].filter(Boolean).join(": ") : message;
    return {
      reason: retirement.reason,
      step: countsTowardsTarget(member) ? STEP_NAMES[retirement.step] : "Deleting",
      message: note,
    };
  }
  const due = choicesOf(group, seen).due.get(member.name);
  if (!due || (due.obstacle?.reason !== "Blocked" && (due.reason === "Outdated" || due.reason === "Expired")))
    return undefined;
  return { reason: due.reason, step: "Waiting", message: due.obstacle?.message };
}

/** Why the group is not up to date. */
export function rolloutOf(group: MatchedGroup, seen: Observations): Obstacle | undefined {
  const { record, members } = group;
  if (record.rollout?.halted) return { reason: "Halted", message: record.rollout.halted.message };
  const nameOf = (memberName: string): string =>
    members.find(({ member }) => member.name === memberName)?.node?.name ?? memberName;
  const turns = [...turnsOf(group, seen)].filter(([{ way }]) => way !== "restart");
  const due = [...choicesOf(group, seen).due];
  const waiting = due.length > 0 ? `; ${due.length} more to go` : "";

  const [moving] = turns.find(([, { isBlocked }]) => !isBlocked) ?? [];
  if (moving) {
    const others = turns.length > 1 ? `, and ${turns.length - 1} more` : "";
    return { reason: "Replacing", message: `${nameOf(moving.member)}: ${STEP_NAMES[moving.step]}${others}${waiting}` };
  }
  const [stuck, turn] = turns[0] ?? [];
  if (stuck) return { reason: "Blocked", message: `${nameOf(stuck.member)}: ${turn?.message}${waiting}` };
  if (due.some(([, { obstacle }]) => !obstacle))
    return { reason: "Replacing", message: `${plural(due.length, "member")} to go` };
  const [name = "", { obstacle } = { obstacle: undefined }] =
    due.find(([, each]) => each.obstacle?.reason === "Blocked") ?? due[0] ?? [];
  if (obstacle?.reason === "OutsideWindow")
    return { ...obstacle, message: `${plural(due.length, "member")} to go, but ${obstacle.message}` };
  if (obstacle)
    return {
      ...obstacle,
      message: `${nameOf(name)}: ${obstacle.message}${due.length > 1 ? `; ${due.length - 1} more wait` : ""}`,
    };

  const outdated = record.members.filter(
    (member) => countsTowardsTarget(member) && isOutdated(member.stamp, seen.config),
  ).length;
  if (outdated === 0) return undefined;
  const hint = seen.config.replace.outdated ? "" : ", and replace.outdated is off";
  return { reason: "Outdated", message: `${plural(outdated, "member")} made from an older revision${hint}` };
}

/** Whether the autoscaler must be kept from removing the new member, or draining a Node that the moved pods need. */
export function keepsAutoscalerOff(group: MatchedGroup, seen: Observations): boolean {
  const { provisionTimeoutMs, replace } = seen.config;
  const limitMs = provisionTimeoutMs + replace.soakMs + (replace.drainTimeoutMs ?? 0) + PIN_MARGIN_MS;
  const isActive = (group.record.retirements ?? []).some(
    ({ way, step, since, progress }) =>
      way !== "restart" && step !== "spare" && seen.now < (progress?.at ?? since) + limitMs,
  );
  return isActive || isBetweenRetirements(group, seen);
}

/** The next member is being looked at, and nothing is known to be in its way. */
export function isBetweenRetirements(group: MatchedGroup, seen: Observations): boolean {
  const { looks, due } = choicesOf(group, seen);
  return looks.some(({ subject }) => !due.get(subject)?.obstacle);
}

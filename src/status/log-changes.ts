import type { Logger } from "../support/log.js";
import type { Condition, ProblemStatus } from "./types.js";
import { needsAttention, workloadName } from "./wording.js";

/** Messages hold counts, which move with every pod, so only a new status or reason is worth a line. */
export function logConditionChanges(log: Logger, before: readonly Condition[], after: readonly Condition[]): void {
  for (const { type, status, reason, message } of after) {
    if (before.some((old) => old.type === type && old.status === status && old.reason === reason)) continue;
    log.info({ condition: type, status, reason, detail: message || undefined }, `${type} is ${status}`);
  }
}

/** A line when a warning or an error appears or changes severity, and one when it is retracted. */
export function logProblemChanges(
  log: Logger,
  before: readonly ProblemStatus[],
  after: readonly ProblemStatus[],
): void {
  if (before === after) return;
  const [old, current] = [byCause(before), byCause(after)];
  for (const [cause, problem] of current) {
    if (old.get(cause)?.severity === problem.severity) continue;
    const { severity, count, message } = problem;
    log.warn({ ...identify(problem), severity, count, detail: message }, "workload problem");
  }
  for (const [cause, problem] of old) if (!current.has(cause)) log.info(identify(problem), "workload problem cleared");
}

function byCause(problems: readonly ProblemStatus[]): Map<string, ProblemStatus> {
  const keyOf = (problem: ProblemStatus): string => `${problem.class} ${workloadName(problem)} ${problem.container}`;
  return new Map(problems.filter(needsAttention).map((problem) => [keyOf(problem), problem]));
}

function identify(problem: ProblemStatus): object {
  return { class: problem.class, workload: workloadName(problem), container: problem.container || undefined };
}

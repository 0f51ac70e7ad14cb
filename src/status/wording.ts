// Phrases that every view shares. Like types.ts, this runs in the page too.
import type {
  AbandonedGroup,
  BlockerStatus,
  Condition,
  Finding,
  GroupSummary,
  MemberState,
  MemberStatus,
  ProblemStatus,
} from "./types.js";

/** "Deployment shop/api", "Node worker-1". */
export function workloadName({ workload: { kind, namespace, name } }: Pick<Finding, "workload">): string {
  return namespace ? `${kind} ${namespace}/${name}` : `${kind} ${name}`;
}

/** "OOMKilled Deployment shop/api x3 (limit 256Mi)". */
export function describeFinding(finding: ProblemStatus | BlockerStatus): string {
  const cause = "class" in finding ? finding.class : finding.reason;
  return `${cause} ${workloadName(finding)} x${finding.count}${finding.message && ` (${finding.message})`}`;
}

/** Only warnings and errors make a workload unhealthy. */
export function needsAttention(problem: ProblemStatus): boolean {
  return problem.severity !== "info";
}

/** Whether the group's pod counts and requests are known to be current. */
export function podsKnown({ conditions }: Pick<GroupSummary, "conditions">): boolean {
  return conditions.some(({ type, status }) => type === "WorkloadsHealthy" && status !== "Unknown");
}

export function memberState(member: MemberStatus): MemberState {
  if (member.phase === "deleting" || member.phase === "failed") return member.phase;
  if (!member.ready) return member.phase === "joined" ? "not-ready" : "coming";
  return member.trouble !== undefined || member.problems.some(needsAttention) ? "degraded" : "ready";
}

/** Requested against allocatable, to one decimal place: "1.5/8" cores, "3.2/32Gi". */
export function describeUsage(resource: "cpu" | "memory" | "gpu", requested: number, allocatable: number): string {
  const [unit, suffix] = resource === "memory" ? [2 ** 30, "Gi"] : [1, ""];
  const rounded = (amount: number): number => Math.round((amount / unit) * 10) / 10;
  return `${rounded(requested)}/${rounded(allocatable)}${suffix}`;
}

/** An age in its largest unit, as kubectl prints it: "45s", "12m", "3h", "9d". */
export function describeAge(ageMs: number): string {
  const seconds = Math.max(Math.floor(ageMs / 1000), 0);
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

/** "out-of-capacity" as "OutOfCapacity". Classes and codes come from outside, and a reason must be one token. */
export function reasonFrom(text: string): string {
  const words = text.slice(0, 128).match(/[A-Za-z][A-Za-z0-9]*/g) ?? ["Other"];
  return words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join("");
}

/** "Outdated, Draining: budget db allows no disruption". */
export function describeRetiring({ reason, step, message }: NonNullable<MemberStatus["retiring"]>): string {
  return `${reason}, ${step}${message ? `: ${message}` : ""}`;
}

/** All that there is to say about a member, the most pressing first. Of its problems and blockers, the first of each. */
export function memberNotes(member: MemberStatus): string[] {
  const { failure, trouble, retiring, blockers } = member;
  const first = (findings: readonly (ProblemStatus | BlockerStatus)[]): string | undefined =>
    findings[0] && andOthers(describeFinding(findings[0]), findings);
  return [
    failure && `${failure.code}: ${failure.message}`,
    trouble,
    retiring && `retiring (${describeRetiring(retiring)})`,
    member.held && "held",
    member.cordoned && "cordoned",
    member.outdated && "outdated",
    first(member.problems.filter(needsAttention)),
    first(blockers),
  ].filter((note) => typeof note === "string");
}

export function memberNote(member: MemberStatus): string {
  return memberNotes(member).join("; ");
}

/** Why a group's bounds are not simply the configured ones. */
export function boundsNotes(group: GroupSummary): string[] {
  const { scheduledMinSize, maxSizeLimitedBy, aboveMaxSize, maxSize } = group;
  const limits =
    maxSizeLimitedBy === "UnmatchedMachines" ? "unmatched machines" : `usable ${maxSizeLimitedBy?.toLowerCase()}`;
  return [
    aboveMaxSize && "it is above its maximum",
    scheduledMinSize !== undefined && `a schedule raises its minimum to ${scheduledMinSize}`,
    maxSizeLimitedBy !== undefined && `its ${limits} limit it to ${maxSize}`,
  ].filter((note) => typeof note === "string");
}

/** The reasons for which a condition is False in the ordinary course of things. */
const ROUTINE_REASONS = ["Provisioning", "AtMaxSize", "NoHosts", "Paused", "Outdated", "Replacing", "OutsideWindow"];

/** Whether a condition is False, though nothing has gone wrong. */
export function isRoutine({ status, reason }: Condition): boolean {
  return status === "False" && ROUTINE_REASONS.includes(reason);
}

export function describeAbandoned({ id, machineCount, machines, message }: AbandonedGroup): string {
  const names = machines.slice(0, 10).join(", ") + (machineCount > 10 ? ` and ${machineCount - 10} more` : "");
  return `${id} is no longer configured, and nothing manages its machines: ${names} (${message})`;
}

export function andOthers(first: string, all: readonly unknown[]): string {
  return all.length > 1 ? `${first}, and ${all.length - 1} more` : first;
}

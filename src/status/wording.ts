// Phrases that every view shares. Like types.ts, this runs in the page too.
import type { BlockerStatus, Finding, GroupSummary, MemberState, MemberStatus, ProblemStatus } from "./types.js";

/** "Deployment shop/api", "Node worker-1". */
export function workloadName({ workload: { kind, namespace, name } }: Finding): string {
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

/** The most pressing thing to say about a member, or nothing. */
export function memberNote({ failure, trouble, problems, blockers, outdated }: MemberStatus): string {
  if (failure) return `${failure.code}: ${failure.message}`;
  const finding = problems.find(needsAttention) ?? blockers[0];
  return trouble ?? (finding ? describeFinding(finding) : outdated ? "outdated" : "");
}

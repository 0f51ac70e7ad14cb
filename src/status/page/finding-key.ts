// The server uses this too.
import type { BlockerStatus, ProblemStatus } from "../types.js";
import { workloadName } from "../wording.js";

/** The same for a member's problem or blocker, and for the group's that it is part of. */
export function findingKey(finding: ProblemStatus | BlockerStatus): string {
  const cause = "class" in finding ? `${finding.class} ${finding.container}` : finding.reason;
  return `${cause} ${workloadName(finding)}`;
}

import type { MemberFacts, PageGroup } from "../http/page-types.js";
import type { BlockerStatus, ProblemStatus } from "../types.js";
import { workloadName } from "../wording.js";
import { findingKey } from "./finding-key.js";

/** The text in the search box. Empty text matches nothing, so that nothing is marked. */
export class Search {
  readonly text: string;

  constructor(text: string) {
    this.text = text.trim().toLowerCase();
  }

  matches(...candidates: readonly (string | undefined)[]): boolean {
    return this.text !== "" && candidates.some((candidate) => candidate?.toLowerCase().includes(this.text));
  }

  /** By its cause, workload or message, and not by one of its pods. */
  matchesCause(finding: ProblemStatus | BlockerStatus): boolean {
    const cause = "class" in finding ? [finding.class, finding.container] : [finding.reason];
    return this.matches(...cause, workloadName(finding), finding.message);
  }

  /** A pod may be given as `NAME` or as `NAMESPACE/NAME`. */
  matchesPod({ workload }: ProblemStatus | BlockerStatus, pod: string): boolean {
    return this.matches(this.text.includes("/") ? `${workload.namespace}/${pod}` : pod);
  }

  /** The members that match, each with what matched if its name and notes do not show it. */
  members(group: PageGroup, members: Iterable<MemberFacts>): Map<string, string | undefined> {
    const found = new Map<string, string | undefined>();
    if (this.text === "") return found;
    const findings = new Map([...group.problems, ...group.blockers].map((each) => [findingKey(each), each]));
    for (const { name, aliases, notes, pods } of members) {
      const hits = aliases.filter((alias) => this.matches(alias));
      for (const [key, examples] of Object.entries(pods)) {
        const finding = findings.get(key);
        if (!finding) continue;
        const byCause = this.matchesCause(finding);
        hits.push(...examples.filter((pod) => byCause || this.matchesPod(finding, pod)).map((pod) => `pod ${pod}`));
        if (byCause && examples.length === 0) hits.push(finding.message);
      }
      if (this.matches(name, ...notes)) found.set(name, undefined);
      else if (hits.length > 0) found.set(name, [...new Set(hits)].slice(0, 3).join(", "));
    }
    return found;
  }
}

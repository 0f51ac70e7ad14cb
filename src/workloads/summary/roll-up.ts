import type { Blocker, Problem, Severity, Workload } from "../types.js";

const MOST_EXAMPLES = 3;
const SEVERITY_RANK: Readonly<Record<Severity, number>> = { error: 0, warning: 1, info: 2 };

/** How entries of one kind are told apart, and which of two matters more. */
export interface RollUp<Entry extends Problem | Blocker> {
  /** Holds no message, severity or count, so that it stays the same while the cause does. */
  keyOf(entry: Entry): string;
  rankOf(entry: Entry): number;
}

export const PROBLEMS: RollUp<Problem> = {
  keyOf: (problem) => `${workloadKey(problem.workload)}\n${problem.container}\n${problem.class}`,
  rankOf: (problem) => SEVERITY_RANK[problem.severity],
};

export const BLOCKERS: RollUp<Blocker> = {
  keyOf: (blocker) => `${workloadKey(blocker.workload)}\n${blocker.reason}`,
  rankOf: () => 0,
};

/** Two entries with one key, as one. The result of merging many does not depend on their order. */
export function merge<Entry extends Problem | Blocker>(kind: RollUp<Entry>, a: Entry, b: Entry): Entry {
  // The worse one speaks for both; among equals, the one that says more.
  const order =
    kind.rankOf(a) - kind.rankOf(b) || b.message.length - a.message.length || compareText(a.message, b.message);
  const examplePods = [...a.examplePods, ...b.examplePods].sort().slice(0, MOST_EXAMPLES);
  return { ...(order <= 0 ? a : b), count: a.count + b.count, examplePods };
}

/** Several times cheaper than a general deep comparison, and it runs for every entry of a node that changed. */
export function sameEntry<Entry extends Problem | Blocker>(
  kind: RollUp<Entry>,
  a: Entry,
  b: Entry | undefined,
): boolean {
  return (
    a.count === b?.count &&
    a.message === b.message &&
    kind.rankOf(a) === kind.rankOf(b) &&
    a.examplePods.every((name, i) => name === b.examplePods[i]) &&
    kind.keyOf(a) === kind.keyOf(b)
  );
}

/** Worst first, then the most pods first. */
export function sorted<Entry extends Problem | Blocker>(
  kind: RollUp<Entry>,
  byKey: ReadonlyMap<string, Entry>,
): Entry[] {
  return [...byKey]
    .sort(([keyA, a], [keyB, b]) => kind.rankOf(a) - kind.rankOf(b) || b.count - a.count || compareText(keyA, keyB))
    .map(([, entry]) => entry);
}

function workloadKey({ namespace, name, kind }: Workload): string {
  return `${namespace}\n${name}\n${kind}`;
}

function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

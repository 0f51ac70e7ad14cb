import { EMPTY_SUMMARY } from "./empty-summary.js";
import { BLOCKERS, merge, PROBLEMS, sameEntry, sorted, type RollUp } from "./roll-up.js";
import { reuseSummary } from "./summarise-pods.js";
import type { Blocker, Problem, WorkloadSummary } from "../types.js";

/** The sum of many summaries, kept up by their differences and put together only when it is read. */
export class Tally {
  readonly #problems = new EntryTally(PROBLEMS);
  readonly #blockers = new EntryTally(BLOCKERS);
  #total = 0;
  #ready = 0;
  // One absurd request must not leave a rounding error behind when it goes.
  #milliCpu = 0n;
  #memory = 0n;
  #gpu = 0n;
  #summary = EMPTY_SUMMARY;
  #outdated = false;

  /** Replaces what one source contributes. */
  replace(source: object, before: WorkloadSummary, after: WorkloadSummary): void {
    this.#total += after.pods.total - before.pods.total;
    this.#ready += after.pods.ready - before.pods.ready;
    this.#milliCpu += BigInt(Math.round(after.requested.cpu * 1000)) - BigInt(Math.round(before.requested.cpu * 1000));
    this.#memory += BigInt(after.requested.memory) - BigInt(before.requested.memory);
    this.#gpu += BigInt(after.requested.gpu) - BigInt(before.requested.gpu);
    this.#problems.replace(source, before.problems, after.problems);
    this.#blockers.replace(source, before.blockers, after.blockers);
    this.#outdated = true;
  }

  summary(): WorkloadSummary {
    if (!this.#outdated) return this.#summary;
    this.#outdated = false;
    this.#summary = reuseSummary(this.#summary, {
      pods: { total: this.#total, ready: this.#ready },
      requested: { cpu: Number(this.#milliCpu) / 1000, memory: Number(this.#memory), gpu: Number(this.#gpu) },
      problems: this.#problems.entries(),
      blockers: this.#blockers.entries(),
    });
    return this.#summary;
  }
}

class EntryTally<Entry extends Problem | Blocker> {
  readonly #kind: RollUp<Entry>;
  readonly #parts = new Map<string, Map<object, Entry>>();
  readonly #merged = new Map<string, Entry>();
  readonly #outdatedKeys = new Set<string>();
  #entries: readonly Entry[] | undefined;

  constructor(kind: RollUp<Entry>) {
    this.#kind = kind;
  }

  replace(source: object, before: readonly Entry[], after: readonly Entry[]): void {
    if (before === after) return;
    const gone = new Set(before.map((entry) => this.#kind.keyOf(entry)));
    for (const entry of after) {
      const key = this.#kind.keyOf(entry);
      gone.delete(key);
      const parts = this.#parts.get(key) ?? new Map<object, Entry>();
      if (!sameEntry(this.#kind, entry, parts.get(source))) this.#outdate(key);
      this.#parts.set(key, parts.set(source, entry));
    }
    for (const key of gone) {
      const parts = this.#parts.get(key);
      parts?.delete(source);
      this.#outdate(key);
      if (parts?.size) continue;
      // At once, so that nothing piles up in a tally that is never read.
      for (const index of [this.#parts, this.#merged, this.#outdatedKeys]) index.delete(key);
    }
  }

  entries(): readonly Entry[] {
    for (const key of this.#outdatedKeys) {
      const parts = [...(this.#parts.get(key)?.values() ?? [])];
      this.#merged.set(
        key,
        parts.reduce((a, b) => merge(this.#kind, a, b)),
      );
    }
    this.#outdatedKeys.clear();
    return (this.#entries ??= sorted(this.#kind, this.#merged));
  }

  #outdate(key: string): void {
    this.#outdatedKeys.add(key);
    this.#entries = undefined;
  }
}

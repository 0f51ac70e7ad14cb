import { satisfies, type Budget } from "../pods/budget.js";
import { heedsBudgets } from "../pods/drain-rule.js";
import { PER_POD_LABELS, type PodProfile, type PodRecord } from "../pods/slim-pod.js";

interface Replicas<Place> {
  /** How many of the profile's pods each place holds. */
  readonly places: Map<Place, number>;
  /** The budgets that may select them, by name. Worked out when first needed. */
  candidates: readonly Budget[] | undefined;
}

const NO_BUDGETS: readonly Budget[] = [];

/** Joins budgets with pods. Selectors are matched once for each profile, and only within a namespace. */
export class BudgetIndex<Place> {
  readonly #budgets = new Map<string, Map<string, Budget>>();
  readonly #replicas = new Map<string, Map<PodProfile, Replicas<Place>>>();

  /** Notes that a pod came to a place (1), or left it (-1). */
  count({ profile }: PodRecord, place: Place, change: 1 | -1): void {
    if (!heedsBudgets(profile.drain)) return;
    const profiles = this.#replicas.get(profile.namespace) ?? new Map<PodProfile, Replicas<Place>>();
    const replicas = profiles.get(profile) ?? { places: new Map<Place, number>(), candidates: undefined };
    const count = (replicas.places.get(place) ?? 0) + change;
    keepIf(count > 0, replicas.places, place, count);
    keepIf(replicas.places.size > 0, profiles, profile, replicas);
    keepIf(profiles.size > 0, this.#replicas, profile.namespace, profiles);
  }

  /** Applies a change of one budget, and calls back with each place where it could matter. */
  change(before: Budget | undefined, after: Budget | undefined, affected: (place: Place) => void): void {
    const changed = after ?? before;
    if (!changed) return;
    const budgets = this.#budgets.get(changed.namespace) ?? new Map<string, Budget>();
    keepIf(after !== undefined, budgets, changed.name, changed);
    keepIf(budgets.size > 0, this.#budgets, changed.namespace, budgets);
    for (const [profile, replicas] of this.#replicas.get(changed.namespace) ?? []) {
      if (!maySelect(before, profile) && !maySelect(after, profile)) continue;
      replicas.candidates = undefined;
      for (const place of replicas.places.keys()) affected(place);
    }
  }

  /** The budgets that select a counted pod, by name. */
  selecting({ profile, ownLabels = {} }: PodRecord): readonly Budget[] {
    const budgets = this.#budgets.get(profile.namespace);
    const replicas = budgets && this.#replicas.get(profile.namespace)?.get(profile);
    if (!replicas) return NO_BUDGETS;
    replicas.candidates ??= [...budgets.values()]
      .filter((budget) => maySelect(budget, profile))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
    return replicas.candidates.filter(({ selector }) =>
      selector?.every((term) => !PER_POD_LABELS.includes(term.key) || satisfies(ownLabels, term)),
    );
  }
}

/** Judges all but the labels that differ from pod to pod. */
function maySelect(budget: Budget | undefined, { labels }: PodProfile): boolean {
  return budget?.selector?.every((term) => PER_POD_LABELS.includes(term.key) || satisfies(labels, term)) ?? false;
}

function keepIf<Key, Value>(wanted: boolean, map: Map<Key, Value>, key: Key, value: Value): void {
  if (wanted) map.set(key, value);
  else map.delete(key);
}

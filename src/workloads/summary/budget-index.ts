import { satisfies, type Budget } from "../pods/budget.js";
import { heedsBudgets } from "../pods/drain-rule.js";
import { PER_POD_LABELS, type PodProfile, type PodRecord } from "../pods/slim-pod.js";
import { removeAt } from "./pod-list.js";

interface Replicas<Place> {
  /** Where each of the profile's pods is. Even at 150,000, a search takes less time than reading an event. */
  readonly places: Place[];
  /** The budgets that may select them, by name. Worked out when first needed. */
  candidates: readonly Budget[] | undefined;
}

const NO_BUDGETS: readonly Budget[] = [];

/** Joins budgets with pods. Selectors are matched once for each profile, and only within a namespace. */
export class BudgetIndex<Place> {
  readonly #budgets = new Map<string, Map<string, Budget>>();
  readonly #replicas = new Map<string, Map<PodProfile, Replicas<Place>>>();

  add({ profile }: PodRecord, place: Place): void {
    if (!heedsBudgets(profile.drain)) return;
    const profiles = this.#replicas.get(profile.namespace) ?? new Map<PodProfile, Replicas<Place>>();
    const replicas = profiles.get(profile) ?? { places: [], candidates: undefined };
    replicas.places.push(place);
    this.#replicas.set(profile.namespace, profiles.set(profile, replicas));
  }

  remove({ profile }: PodRecord, place: Place): void {
    const profiles = this.#replicas.get(profile.namespace);
    const places = profiles?.get(profile)?.places;
    if (!profiles || !places) return;
    removeAt(places, places.indexOf(place));
    if (places.length === 0) profiles.delete(profile);
    if (profiles.size === 0) this.#replicas.delete(profile.namespace);
  }

  /** Applies a change of one budget, and calls back with each place where it could matter. */
  change(before: Budget | undefined, after: Budget | undefined, affected: (place: Place) => void): void {
    const changed = after ?? before;
    if (!changed) return;
    const budgets = this.#budgets.get(changed.namespace) ?? new Map<string, Budget>();
    if (after) budgets.set(after.name, after);
    else budgets.delete(changed.name);
    if (budgets.size > 0) this.#budgets.set(changed.namespace, budgets);
    else this.#budgets.delete(changed.namespace);
    for (const [profile, replicas] of this.#replicas.get(changed.namespace) ?? []) {
      if (!maySelect(before, profile) && !maySelect(after, profile)) continue;
      replicas.candidates = undefined;
      for (const place of replicas.places) affected(place);
    }
  }

  /** The budgets that select a pod that was added, by name. */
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

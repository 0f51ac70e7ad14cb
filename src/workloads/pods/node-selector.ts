import { satisfies } from "./budget.js";
import type { Labels, RawNodeSelector, Requirement } from "./raw-pod.js";

export const HOSTNAME_LABEL = "kubernetes.io/hostname";

/** The key by which a term's `matchFields` name a Node. It is matched as if it were a label. */
export const NAME_FIELD = "metadata.name";

/** Keys whose value names one Node. Storage systems have their own, such as topology.topolvm.io/node. */
export const HOST_KEY = /^metadata\.name$|[./](host|node)[-_]?(name|id)?$/i;

/** Alternatives, each of which needs all its requirements. */
export type Terms = readonly (readonly Requirement[])[];

export function termsOf(selector: RawNodeSelector | undefined): Terms | undefined {
  return selector?.nodeSelectorTerms?.map(({ matchExpressions = [], matchFields = [] }) => [
    ...matchExpressions,
    ...matchFields,
  ]);
}

/** Unlike a selector of pods, one of Nodes may compare whole numbers. */
export function nodeSatisfies(labels: Labels, requirement: Requirement): boolean {
  const { key, operator, values = [] } = requirement;
  if (operator !== "Gt" && operator !== "Lt") return satisfies(labels, requirement);
  const [value = "", bound = ""] = [labels[key], values[0]];
  if (![value, bound].every((text) => /^[+-]?\d+$/.test(text))) return false;
  return operator === "Gt" ? BigInt(value) > BigInt(bound) : BigInt(value) < BigInt(bound);
}

/** An empty term matches no Node. */
export function matchesTerms(labels: Labels, terms: Terms): boolean {
  return terms.some((term) => term.length > 0 && term.every((requirement) => nodeSatisfies(labels, requirement)));
}

/** The only hosts that can match. Terms are alternatives, so a single one that names no host makes this empty. */
export function hostsIn(terms: Terms = []): string[] {
  const byTerm = terms.map(
    (term) => term.find(({ key, operator }) => operator === "In" && HOST_KEY.test(key))?.values ?? [],
  );
  return byTerm.every((hosts) => hosts.length > 0) ? byTerm.flat() : [];
}

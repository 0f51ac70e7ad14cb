import { suggestion } from "../support/suggestion.js";
import type { UserData } from "./types.js";
import type { NodeTemplate } from "../drivers/runtime/driver-group.js";

const VARIABLES = ["name", "group", "cluster", "labels", "taints", "labelsJson", "taintsJson", "joinToken"] as const;
type Variable = (typeof VARIABLES)[number];

const PLACEHOLDER = /\{\{\s*kubellows\.(\w+)\s*\}\}/g;
// Wider than a placeholder, so that a near miss is an error and does not reach a machine as it stands.
const ATTEMPT = /\{\{-?\s*\.?kubellows\.([\w-]{0,40})(?:\s*\}\})?/gi;
const SHORTEST_SECRET_PART = 10;

// A kubelet refuses to start with any other label under kubernetes.io or k8s.io, and NodeRestriction rejects it.
const KUBELET_LABELS = new Set([
  "kubernetes.io/arch",
  "kubernetes.io/os",
  "beta.kubernetes.io/arch",
  "beta.kubernetes.io/os",
  "beta.kubernetes.io/instance-type",
  "failure-domain.beta.kubernetes.io/region",
  "failure-domain.beta.kubernetes.io/zone",
  "topology.kubernetes.io/region",
  "topology.kubernetes.io/zone",
]);

/** What is wrong with the template's variables. It quotes nothing but their names. */
export function problemsInUserData(text: string): string[] {
  return text.split("\n").flatMap((line, index) =>
    [...line.matchAll(ATTEMPT)].flatMap(([attempt, name = ""]) => {
      const where = `line ${index + 1} of the template`;
      if (!VARIABLES.some((known) => known === name)) {
        return [`${where}: unknown variable kubellows.${name}${suggestion(name, VARIABLES)}`];
      }
      return attempt.match(PLACEHOLDER) ? [] : [`${where}: write exactly {{ kubellows.${name} }}, with no filter`];
    }),
  );
}

export function usesJoinToken(text: string): boolean {
  return [...text.matchAll(PLACEHOLDER)].some(([, name]) => name === "joinToken");
}

/** The text between variables, which is what a backend quotes of a rendered template. Mere syntax is left out. */
export function fixedPartsOf(text: string): string[] {
  const parts = text.replace(PLACEHOLDER, "\0").split("\0");
  return parts.filter((part) => part.trim().length >= SHORTEST_SECRET_PART);
}

/** No value needs escaping: names, labels and taints hold no quote, space or other character that a shell reads. */
export function compileUserData(text: string, cluster: string, group: string, template: NodeTemplate): UserData {
  const labels = Object.entries(template.labels).filter(([key]) => kubeletMaySet(key));
  const fixed = {
    cluster,
    group,
    labels: labels.map(([key, value]) => `${key}=${value}`).join(","),
    taints: template.taints.map(({ key, value, effect }) => `${key}${value ? `=${value}` : ""}:${effect}`).join(","),
    labelsJson: JSON.stringify(Object.fromEntries(labels)),
    taintsJson: JSON.stringify(template.taints),
  };
  return {
    usesJoinToken: usesJoinToken(text),
    render({ name, joinToken }) {
      const values: Record<Variable, string | undefined> = { ...fixed, name, joinToken };
      return text.replace(PLACEHOLDER, (_, variable: Variable) => {
        const value = values[variable];
        if (value === undefined) throw new Error(`the userData of group ${group} needs a value for ${variable}`);
        return value;
      });
    },
  };
}

function kubeletMaySet(key: string): boolean {
  if (!/(^|\.)(kubernetes|k8s)\.io\//.test(key)) return true;
  return KUBELET_LABELS.has(key) || /(^|\.)(kubelet|node)\.kubernetes\.io\//.test(key);
}

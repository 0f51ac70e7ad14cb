import { ADDRESS_VARIABLES, addressValues } from "../drivers/kit/address-variables.js";
import { fillPlaceholders, problemsInPlaceholders, variablesIn } from "../support/placeholders.js";
import { formatTaint } from "../support/taint.js";
import type { UserData } from "./types.js";
import type { NodeTemplate } from "../drivers/runtime/driver-group.js";

const VARIABLES = [
  "name",
  "group",
  "cluster",
  "labels",
  "taints",
  "labelsJson",
  "taintsJson",
  "joinToken",
  ...ADDRESS_VARIABLES,
];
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

export function problemsInUserData(text: string): string[] {
  return problemsInPlaceholders(text, VARIABLES);
}

export function usesJoinToken(text: string): boolean {
  return variablesIn(text).has("joinToken");
}

/** The text with each variable spaced alike. */
export function withUniformVariables(text: string): string {
  return fillPlaceholders(text, (variable) => `{{ kubellows.${variable} }}`);
}

/** The text between variables, which is what a backend quotes of a rendered template. Mere syntax is left out. */
export function fixedPartsOf(text: string): string[] {
  const parts = fillPlaceholders(text, () => "\0").split("\0");
  return parts.filter((part) => part.trim().length >= SHORTEST_SECRET_PART);
}

/** No value needs escaping: names, labels and taints hold no quote, space or other character that a shell reads. */
export function compileUserData(text: string, cluster: string, group: string, template: NodeTemplate): UserData {
  const labels = Object.entries(template.labels).filter(([key]) => kubeletMaySet(key));
  const taints = [...template.taints, ...template.startupTaints];
  const fixed = {
    cluster,
    group,
    labels: labels.map(([key, value]) => `${key}=${value}`).join(","),
    taints: taints.map(formatTaint).join(","),
    labelsJson: JSON.stringify(Object.fromEntries(labels)),
    taintsJson: JSON.stringify(taints),
  };
  return {
    usesJoinToken: usesJoinToken(text),
    render({ name, joinToken, address }) {
      const values: Record<string, string | undefined> = { ...fixed, ...addressValues(address), name, joinToken };
      return fillPlaceholders(text, (variable) => {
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

import { HOST_KEY, termsOf } from "../pods/node-selector.js";
import type { RawNodeSelector, Requirement } from "../pods/raw-pod.js";

export interface RawPersistentVolume {
  readonly metadata?: { readonly labels?: Readonly<Record<string, string>> };
  readonly spec?: {
    readonly local?: object;
    readonly hostPath?: object;
    readonly nodeAffinity?: { readonly required?: RawNodeSelector };
  };
}

/** Whether a volume that a pod on this Node uses is tied to named Nodes, so that no new machine could reach it. */
export function livesOnNode({ spec }: RawPersistentVolume, nodeName: string): boolean {
  if (spec?.local || spec?.hostPath) return true;
  const terms = termsOf(spec?.nodeAffinity?.required) ?? [];
  const pins = ({ key, operator, values = [] }: Requirement): boolean =>
    operator === "In" && (HOST_KEY.test(key) || values.includes(nodeName));
  return terms.length > 0 && terms.every((term) => term.some(pins));
}

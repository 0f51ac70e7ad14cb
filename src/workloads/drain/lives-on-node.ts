import type { Requirement } from "../pods/budget.js";

// kubernetes.io/hostname, and what CSI drivers of local disks use in its place, such as topology.topolvm.io/node.
const NAMES_A_NODE = /[./](host|node)[-_]?(name|id)?$/i;

export interface RawPersistentVolume {
  readonly spec?: {
    readonly local?: object;
    readonly hostPath?: object;
    readonly nodeAffinity?: {
      readonly required?: {
        readonly nodeSelectorTerms?: readonly {
          readonly matchExpressions?: readonly Requirement[];
          readonly matchFields?: readonly Requirement[];
        }[];
      };
    };
  };
}

/** Whether a volume that a pod on this Node uses is tied to named Nodes, so that no new machine could reach it. */
export function livesOnNode({ spec }: RawPersistentVolume, nodeName: string): boolean {
  if (spec?.local || spec?.hostPath) return true;
  const terms = spec?.nodeAffinity?.required?.nodeSelectorTerms ?? [];
  const pins = ({ key, operator, values = [] }: Requirement): boolean =>
    operator === "In" && (NAMES_A_NODE.test(key) || values.includes(nodeName));
  return (
    terms.length > 0 &&
    terms.every(({ matchExpressions = [], matchFields = [] }) => [...matchExpressions, ...matchFields].some(pins))
  );
}

// The fields of a Pod that kubellows reads, as the API server's JSON has them: times are strings.

export type Labels = Readonly<Record<string, string>>;
type Quantities = Readonly<Record<string, string>>;

export interface RawResources {
  readonly requests?: Quantities;
  readonly limits?: Quantities;
}

export interface RawContainer {
  readonly name: string;
  readonly image?: string;
  readonly restartPolicy?: string;
  readonly resources?: RawResources;
  readonly ports?: readonly { readonly hostPort?: number }[];
}

export interface RawToleration {
  readonly key?: string;
  readonly operator?: string;
  readonly value?: string;
  readonly effect?: string;
}

export interface Requirement {
  readonly key: string;
  readonly operator: string;
  readonly values?: readonly string[];
}

/** The required node affinity of a pod or a volume. */
export interface RawNodeSelector {
  readonly nodeSelectorTerms?: readonly {
    readonly matchExpressions?: readonly Requirement[];
    readonly matchFields?: readonly Requirement[];
  }[];
}

interface RawPodAffinity {
  readonly requiredDuringSchedulingIgnoredDuringExecution?: readonly object[];
}

export interface RawTermination {
  readonly exitCode?: number;
  readonly reason?: string;
  readonly message?: string;
  readonly startedAt?: string | null;
  readonly finishedAt?: string | null;
}

export interface RawContainerState {
  readonly waiting?: { readonly reason?: string; readonly message?: string };
  readonly running?: { readonly startedAt?: string | null };
  readonly terminated?: RawTermination;
}

export interface RawContainerStatus {
  readonly name: string;
  readonly image?: string;
  readonly ready?: boolean;
  readonly restartCount?: number;
  readonly state?: RawContainerState;
  readonly lastState?: RawContainerState;
  readonly resources?: RawResources;
}

export interface RawCondition {
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
  readonly message?: string;
  readonly lastTransitionTime?: string | null;
}

export interface RawVolume {
  readonly name: string;
  readonly hostPath?: object;
  readonly ephemeral?: object;
  readonly persistentVolumeClaim?: { readonly claimName: string };
  readonly emptyDir?: { readonly medium?: string };
}

export interface RawPod {
  readonly metadata: {
    readonly name: string;
    readonly namespace?: string;
    readonly uid?: string;
    readonly labels?: Labels;
    readonly annotations?: Labels;
    readonly ownerReferences?: readonly {
      readonly kind: string;
      readonly name: string;
      readonly controller?: boolean;
    }[];
    readonly finalizers?: readonly string[];
    readonly creationTimestamp?: string | null;
    readonly deletionTimestamp?: string | null;
    readonly deletionGracePeriodSeconds?: number;
  };
  readonly spec?: {
    readonly nodeName?: string;
    readonly restartPolicy?: string;
    readonly priority?: number;
    readonly terminationGracePeriodSeconds?: number;
    readonly containers?: readonly RawContainer[];
    readonly initContainers?: readonly RawContainer[];
    readonly resources?: RawResources;
    readonly nodeSelector?: Labels;
    readonly affinity?: {
      readonly nodeAffinity?: { readonly requiredDuringSchedulingIgnoredDuringExecution?: RawNodeSelector };
      readonly podAffinity?: RawPodAffinity;
      readonly podAntiAffinity?: RawPodAffinity;
    };
    readonly tolerations?: readonly RawToleration[];
    readonly topologySpreadConstraints?: readonly { readonly whenUnsatisfiable?: string }[];
    readonly resourceClaims?: readonly object[];
    readonly overhead?: Quantities;
    readonly volumes?: readonly RawVolume[];
    readonly readinessGates?: readonly { readonly conditionType: string }[];
    readonly schedulingGates?: readonly { readonly name: string }[];
  };
  readonly status?: {
    readonly phase?: string;
    readonly reason?: string;
    readonly message?: string;
    readonly startTime?: string | null;
    readonly conditions?: readonly RawCondition[];
    readonly containerStatuses?: readonly RawContainerStatus[];
    readonly initContainerStatuses?: readonly RawContainerStatus[];
  };
}

export function conditionOf(pod: Pick<RawPod, "status">, type: string): RawCondition | undefined {
  return pod.status?.conditions?.find((condition) => condition.type === type);
}

export function controllerOf(pod: RawPod): { readonly kind: string; readonly name: string } | undefined {
  return pod.metadata.ownerReferences?.find((owner) => owner.controller);
}

/** Milliseconds since the epoch; 0 for a time that is missing, which is also how runtimes write "never". */
export function timeOf(timestamp: string | null | undefined): number {
  return timestamp ? Date.parse(timestamp) || 0 : 0;
}

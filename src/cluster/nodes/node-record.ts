import { internName, internObject } from "../../support/intern.js";
import { SCALE_DOWN_DISABLED_ANNOTATION } from "../../support/node-marks.js";
import { parseResources } from "../../support/quantity.js";
import type { NodeRecord, NodeTaint } from "../types.js";

export const NODES_PATH = "/api/v1/nodes";

type Strings = Readonly<Record<string, string>>;

/** A Node as the API sends it. */
export interface RawNode {
  readonly metadata: {
    readonly name: string;
    readonly uid: string;
    readonly resourceVersion: string;
    readonly creationTimestamp?: string;
    readonly labels?: Strings;
    readonly annotations?: Strings;
  };
  readonly spec?: {
    readonly providerID?: string;
    readonly unschedulable?: boolean;
    readonly taints?: readonly NodeTaint[];
  };
  readonly status?: {
    readonly capacity?: Strings;
    readonly allocatable?: Strings;
    readonly addresses?: readonly { readonly type: string; readonly address: string }[];
    readonly volumesAttached?: readonly unknown[];
    readonly nodeInfo?: { readonly systemUUID?: string; readonly bootID?: string };
    readonly conditions?: readonly {
      readonly type: string;
      readonly status: string;
      readonly lastHeartbeatTime?: string | null;
      readonly lastTransitionTime?: string | null;
    }[];
  };
}

/** What the Nodes of a group have in common is kept once. */
export function nodeRecordOf({ metadata, spec, status }: RawNode): NodeRecord {
  const ready = status?.conditions?.find((condition) => condition.type === "Ready");
  return {
    name: metadata.name,
    uid: metadata.uid,
    providerId: spec?.providerID ?? "",
    systemUuid: status?.nodeInfo?.systemUUID?.toLowerCase() ?? "",
    ready: ready?.status === "True" || ready?.status === "False" ? ready.status : "Unknown",
    // Not lastTransitionTime: the node controller sets that when it gives up on a kubelet that is off.
    reportStamp: [status?.nodeInfo?.bootID, ready?.lastHeartbeatTime].join("/"),
    bootId: status?.nodeInfo?.bootID ?? "",
    createdAt: Date.parse(metadata.creationTimestamp ?? "") || 0,
    conditions: Object.fromEntries(
      (status?.conditions ?? []).map(({ type, status, lastTransitionTime }) => [
        type,
        { status, since: Date.parse(lastTransitionTime ?? "") || undefined },
      ]),
    ),
    addresses: (status?.addresses ?? []).filter(({ type }) => type.endsWith("IP")).map(({ address }) => address),
    attachedVolumes: status?.volumesAttached?.length ?? 0,
    annotations: internObject(
      Object.fromEntries(
        Object.entries(metadata.annotations ?? {}).filter(([key]) => key.startsWith("kubellows.dev/")),
      ),
    ),
    unschedulable: spec?.unschedulable === true,
    scaleDownDisabled: metadata.annotations?.[SCALE_DOWN_DISABLED_ANNOTATION] === "true",
    labels: withSharedValues(metadata.labels ?? {}),
    taints: internObject(spec?.taints ?? []),
    capacity: internObject(parseResources(status?.capacity)),
    allocatable: internObject(parseResources(status?.allocatable)),
  };
}

function withSharedValues(labels: Strings): Strings {
  return Object.fromEntries(Object.entries(labels).map(([key, value]) => [key, internName(value)]));
}

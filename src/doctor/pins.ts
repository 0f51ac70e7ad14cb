import type { V1PersistentVolume, V1Pod } from "@kubernetes/client-node";
import { HOST_KEY, hostsIn, termsOf } from "../workloads/pods/node-selector.js";

/** A pod or a volume that can only be on certain Nodes, which it names. */
export interface Pin {
  readonly name: string;
  readonly hosts: readonly string[];
}

export function pinsOfPod({ metadata = {}, spec, status }: V1Pod): Pin[] {
  // These belong to their Node, and are not missed while it is off.
  const followsNode = metadata.ownerReferences?.some(({ kind }) => kind === "DaemonSet" || kind === "Node");
  if (followsNode || status?.phase === "Succeeded" || status?.phase === "Failed") return [];
  // The scheduler's binding leaves no managed field, so a nodeName that has one was written by the pod's author.
  const namesNode = metadata.managedFields?.some(
    ({ fieldsV1 }) => "f:nodeName" in ((fieldsV1 as { "f:spec"?: object } | undefined)?.["f:spec"] ?? {}),
  );
  const selected = Object.entries(spec?.nodeSelector ?? {}).find(([key]) => HOST_KEY.test(key))?.[1];
  const host = namesNode ? spec?.nodeName : selected;
  const hosts = host
    ? [host]
    : hostsIn(termsOf(spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution));
  return hosts.length > 0 ? [{ name: `${metadata.namespace}/${metadata.name}`, hosts }] : [];
}

export function pinsOfVolume({ metadata, spec, status }: V1PersistentVolume): Pin[] {
  const hosts = hostsIn(termsOf(spec?.nodeAffinity?.required));
  if (hosts.length === 0 || status?.phase === "Released" || status?.phase === "Failed") return [];
  const claim = spec?.claimRef ? ` (claim ${spec.claimRef.namespace}/${spec.claimRef.name})` : "";
  return [{ name: `${metadata?.name}${claim}`, hosts }];
}

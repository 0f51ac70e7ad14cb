import { plainText } from "../../support/text.js";
import { controllerOf, timeOf, type RawPod } from "./raw-pod.js";

export interface Owner {
  readonly kind: string;
  readonly name: string;
}

const TEMPLATE_HASH_LABELS = { Deployment: "pod-template-hash", Rollout: "rollouts-pod-template-hash" };
// Kubernetes has named a CronJob's Jobs by the minute since 2021. Read as minutes, a date such as 20300101 lies before that.
const EARLIEST_SCHEDULE = Date.UTC(2021, 0, 1);
const DAY_MS = 86_400_000;

/** Read from how controllers name their children, which spares watching ReplicaSets and Jobs. Undefined: the pod itself. */
export function topOwnerOf(pod: RawPod): Owner | undefined {
  const controller = controllerOf(pod);
  // A static pod's controller is its Node.
  if (!controller || controller.kind === "Node") return undefined;
  const { kind, name } = parentOf(controller, pod) ?? controller;
  // The API server does not validate an owner's kind or name.
  return { kind: plainText(kind, 63), name: plainText(name, 253) };
}

function parentOf({ kind, name }: Owner, { metadata }: RawPod): Owner | undefined {
  if (kind === "ReplicaSet") {
    for (const [parentKind, label] of Object.entries(TEMPLATE_HASH_LABELS)) {
      const hash = metadata.labels?.[label];
      if (hash && name.endsWith(`-${hash}`)) return { kind: parentKind, name: name.slice(0, -hash.length - 1) };
    }
  }
  if (kind === "Job") {
    const [, cronJob, minute] = /^(.+)-(\d{8})$/.exec(name) ?? [];
    const scheduled = Number(minute) * 60_000;
    if (cronJob && scheduled >= EARLIEST_SCHEDULE && scheduled <= timeOf(metadata.creationTimestamp) + DAY_MS) {
      return { kind: "CronJob", name: cronJob };
    }
  }
  return undefined;
}

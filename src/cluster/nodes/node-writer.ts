import { isDeepStrictEqual } from "node:util";
import type { Taint } from "../../support/taint.js";
import type { KubeClient } from "../api/client.js";
import { hasStatus, ignoreNotFound } from "../api/kube-error.js";
import { nodeRecordOf, NODES_PATH, type RawNode } from "./node-record.js";
import { retryOnConflict } from "../api/retry-on-conflict.js";
import type { NodeChange, NodeTaint, NodeWriter } from "../types.js";

/** Needs the verbs get, patch and delete on nodes. */
export function nodeWriter(client: KubeClient): NodeWriter {
  const pathOf = (name: string): string => `${NODES_PATH}/${encodeURIComponent(name)}`;
  return {
    update: ({ name, uid }, change) =>
      retryOnConflict(async () => {
        const node = await client.request<RawNode>({ method: "GET", path: pathOf(name) }).catch(ignoreNotFound);
        const body = node?.metadata.uid === uid ? patchFor(node, change) : undefined;
        if (body) await client.request({ method: "PATCH", path: pathOf(name), body }).catch(ignoreNotFound);
      }),

    async delete({ name, uid }) {
      try {
        await client.request({ method: "DELETE", path: pathOf(name), body: { preconditions: { uid } } });
      } catch (error) {
        // A conflict means that the name now belongs to another Node.
        if (!hasStatus(error, 404, 409)) throw error;
      }
    },
  };
}

/** A merge patch, or undefined if the Node is as it should be. */
function patchFor(node: RawNode, change: NodeChange): object | undefined {
  const { metadata, spec = {} } = node;
  const { unschedulable, scaleDownDisabled } = nodeRecordOf(node);
  if (change.onlyIf && !isDeepStrictEqual(change.onlyIf, { unschedulable, scaleDownDisabled })) return undefined;
  const annotations = Object.entries(change.annotations ?? {}).filter(
    ([key, value]) => (metadata.annotations?.[key] ?? null) !== value,
  );
  const labels = Object.entries(change.labels ?? {}).filter(([key, value]) => metadata.labels?.[key] !== value);
  const taints = changedTaints(spec.taints ?? [], change);
  const specPatch = {
    // Kubernetes lets nobody change a provider id once it is set.
    ...(change.providerId && !spec.providerID ? { providerID: change.providerId } : {}),
    ...(change.unschedulable === !unschedulable ? { unschedulable: change.unschedulable || null } : {}),
    ...(taints ? { taints } : {}),
  };
  if (labels.length + annotations.length === 0 && Object.keys(specPatch).length === 0) return undefined;
  // A patch replaces the whole list of taints. With the version in it, it applies only to the Node as it was read.
  return {
    metadata: {
      resourceVersion: metadata.resourceVersion,
      labels: Object.fromEntries(labels),
      ...(annotations.length > 0 && { annotations: Object.fromEntries(annotations) }),
    },
    spec: specPatch,
  };
}

function changedTaints(current: readonly NodeTaint[], change: NodeChange): NodeTaint[] | undefined {
  const { addTaints = [], removeTaintKeys = [] } = change;
  const sameSlot = (a: Taint, b: Taint): boolean => a.key === b.key && a.effect === b.effect;
  const wanted = addTaints.filter((taint, at) => !addTaints.slice(at + 1).some((later) => sameSlot(taint, later)));
  const kept = current.filter((taint) => {
    const replacement = wanted.find((candidate) => sameSlot(candidate, taint));
    return replacement ? (replacement.value ?? "") === (taint.value ?? "") : !removeTaintKeys.includes(taint.key);
  });
  const added = wanted.filter((taint) => !kept.some((present) => sameSlot(present, taint)));
  return kept.length === current.length && added.length === 0 ? undefined : [...kept, ...added];
}

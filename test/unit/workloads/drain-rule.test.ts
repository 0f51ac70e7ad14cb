import { describe, expect, it } from "@jest/globals";
import { ago, ownedBy, pod, running, type PodParts } from "./pods.js";
import { cluster, type Selector } from "./cluster.js";

describe("what blocks a scale-down", () => {
  const annotated = (name: string, value: string) => ({
    annotations: { [`cluster-autoscaler.kubernetes.io/${name}`]: value },
  });
  const volumes = [
    { name: "a", emptyDir: {} },
    { name: "b", hostPath: {} },
  ];
  const system = { namespace: "kube-system" };
  const podName = { "statefulset.kubernetes.io/pod-name": "db-0" };
  const term = (operator: string, key = "app") => ({ matchExpressions: [{ key, operator, values: ["api"] }] });

  // prettier-ignore
  it.each<[string, PodParts, Selector, string | undefined]>([
    ["a mirror pod is ignored", { metadata: { ownerReferences: [], annotations: { "kubernetes.io/config.mirror": "" } } }, {}, undefined],
    ["a long-terminating pod is ignored", { metadata: { deletionTimestamp: ago(61) } }, {}, undefined],
    ["a pod that just began to terminate is not", { metadata: { deletionTimestamp: ago(59) } }, {}, "NotEnoughPdb"],
    ["a DaemonSet's pod is fine", { metadata: ownedBy("DaemonSet", "logs"), spec: { volumes } }, {}, undefined],
    ["safe-to-evict skips the budget too", { metadata: annotated("safe-to-evict", "true") }, {}, undefined],
    ["a finished pod is fine", { metadata: { ownerReferences: [] }, status: { phase: "Failed" } }, {}, undefined],
    ["on-completion is waited for", { metadata: annotated("safe-to-evict", "on-completion") }, {}, undefined],
    ["an expendable pod is fine", { spec: { priority: -11 } }, {}, undefined],
    ["a bare pod blocks", { metadata: { ownerReferences: [] } }, {}, "NotReplicated"],
    ["a custom controller's pod blocks", { metadata: ownedBy("Workflow", "w") }, null, "NotReplicated"],
    ["a young kube-system pod blocks", { metadata: system }, null, "UnmovableKubeSystemPod"],
    ["an old one skips the later rules", { metadata: { ...system, creationTimestamp: ago(3601) }, spec: { volumes } }, null, undefined],
    ["one with a budget does not", { metadata: { ...system, creationTimestamp: ago(3601) }, spec: { volumes } }, {}, "LocalStorageRequested"],
    ["safe-to-evict false comes before storage", { metadata: annotated("safe-to-evict", "false"), spec: { volumes } }, {}, "NotSafeToEvictAnnotation"],
    ["named volumes are fine", { metadata: annotated("safe-to-evict-local-volumes", "a,b"), spec: { volumes } }, null, undefined],
    ["their names are not trimmed", { metadata: annotated("safe-to-evict-local-volumes", "a, b"), spec: { volumes } }, null, "LocalStorageRequested"],
    ["memory is not local storage", { spec: { volumes: [{ name: "a", emptyDir: { medium: "Memory" } }] } }, null, undefined],
    ["an empty selector selects all", {}, {}, "NotEnoughPdb"],
    ["a null selector selects none", {}, null, undefined],
    ["In selects", {}, term("In"), "NotEnoughPdb"],
    ["NotIn excludes", {}, term("NotIn"), undefined],
    ["NotIn selects a pod without the label", {}, term("NotIn", "tier"), "NotEnoughPdb"],
    ["Exists needs a real label", {}, term("Exists", "constructor"), undefined],
    ["labels and expressions must all hold", {}, { matchLabels: { app: "api" }, ...term("DoesNotExist") }, undefined],
    ["a per-pod label selects its pod", { metadata: { labels: podName } }, { matchLabels: podName }, "NotEnoughPdb"],
    ["and no other", {}, { matchLabels: podName }, undefined],
  ])("%s", (_name, parts, selector, reason) => {
    const { aggregator, put, setBudget } = cluster();
    aggregator.assignNodes("workers", ["node-1"]);
    put(pod(running(), parts));
    setBudget(parts.metadata?.namespace ?? "shop", selector, 0);
    expect(aggregator.ofGroup("workers").blockers.map((blocker) => blocker.reason)).toEqual(reason ? [reason] : []);
  });

  it.each<[string, PodParts, string[]]>([
    ["a running pod", {}, ["MultiplePdbs"]],
    ["one that is safe to evict", { metadata: annotated("safe-to-evict", "true") }, ["MultiplePdbs"]],
    ["no Pending one", { status: { phase: "Pending" } }, []],
  ])("two budgets that each allow a disruption block %s, until one goes", (_name, parts, reasons) => {
    const { aggregator, put, setBudget, removeBudget } = cluster();
    const blockers = () => aggregator.ofGroup("workers").blockers.map((blocker) => blocker.reason);
    aggregator.assignNodes("workers", ["node-1"]);
    put(pod(running(), parts));
    setBudget("shop", {}, 1);
    setBudget("shop", { matchLabels: { app: "api" } }, 1, "second");
    expect(blockers()).toEqual(reasons);
    removeBudget("shop");
    expect(blockers()).toEqual([]);
  });
});

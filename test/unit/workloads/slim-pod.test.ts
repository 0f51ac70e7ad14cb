import { describe, expect, it } from "@jest/globals";
import { podRequests } from "../../../src/workloads/pods/pod-requests.js";
import { slimPod } from "../../../src/workloads/pods/slim-pod.js";
import { usageOf } from "../../../src/workloads/pods/usage.js";
import { NOW, ownedBy, pod, running } from "./pods.js";

describe("a slim pod", () => {
  it("shares its profile and its healthy state with its siblings, whatever their per-pod labels", () => {
    const [a, b] = ["db-0", "db-1"].map((name) => {
      const labels = { app: "db", "statefulset.kubernetes.io/pod-name": name };
      return slimPod(pod(running(), { metadata: { name, labels, ...ownedBy("StatefulSet", "db") } }), NOW);
    });
    expect(a?.profile).toBe(b?.profile);
    expect(a?.state).toBe(b?.state);
  });

  it.each([
    ["ReplicaSet", "api-5f7c", { kind: "Deployment", name: "api" }],
    ["ReplicaSet", "by-hand", { kind: "ReplicaSet", name: "by-hand" }],
    ["Job", `backup-${NOW / 60_000}`, { kind: "CronJob", name: "backup" }],
    ["Job", "backup-20300101", { kind: "Job", name: "backup-20300101" }],
    ["Job", "backup-99999999", { kind: "Job", name: "backup-99999999" }],
    ["Node", "node-1", undefined],
  ])("finds the top owner of a pod of %s %s", (kind, name, owner) => {
    expect(slimPod(pod(running(), { metadata: ownedBy(kind, name) }), NOW).profile.owner).toEqual(owner);
  });
});

describe("a pod's requests", () => {
  const asks = (cpu: string, restartPolicy?: string) => ({
    name: "c",
    restartPolicy,
    resources: { requests: { cpu } },
  });
  const containers = [asks("100m"), asks("200m")];

  it.each([
    ["containers add up", { containers }, 0.3],
    ["the largest init step wins", { containers, initContainers: [asks("1"), asks("2")] }, 2],
    ["sidecars add to the containers", { containers, initContainers: [asks("1", "Always")] }, 1.3],
    [
      "only earlier sidecars add to an init step",
      { initContainers: [asks("1", "Always"), asks("4"), asks("2", "Always")] },
      5,
    ],
    [
      "pod-level requests replace, and overhead adds",
      { containers, resources: { requests: { cpu: "2" } }, overhead: { cpu: "250m" } },
      2.25,
    ],
  ])("%s", (_name, spec, cpu) => {
    expect(podRequests({ spec })).toEqual({ cpu });
  });

  it("holds the larger size during a resize, unless that was refused", () => {
    const resize = { spec: { containers: [asks("8")] }, status: { containerStatuses: [asks("1")] } };
    const conditions = [{ type: "PodResizePending", status: "True", reason: "Infeasible" }];
    expect(podRequests(resize)).toEqual({ cpu: 8 });
    expect(podRequests({ ...resize, status: { ...resize.status, conditions } })).toEqual({ cpu: 1 });
  });

  it("counts whole GPUs of any vendor", () => {
    const resources = { cpu: 2, "nvidia.com/gpu": 1, "amd.com/gpu": 2, "nvidia.com/gpumem": 4000 };
    expect(usageOf(resources)).toEqual({ cpu: 2, memory: 0, gpu: 3 });
  });
});

import { describe, expect, jest, test } from "@jest/globals";
import { KubeError } from "../../../../src/cluster/api/kube-error.js";
import { Judge } from "../../../../src/status/explain/judge.js";
import { MOST_VERDICTS } from "../../../../src/status/explain/waiting-pods.js";
import { comingMember, member } from "../../../support/status-world.js";
import { DAEMON_SETS_PATH, requesting, selecting, waitingWorld } from "../../../support/waiting-world.js";

const FITS = "Fits: a new node would take it";
const required = (selector: object) => ({ requiredDuringSchedulingIgnoredDuringExecution: selector });
const affinity = (...terms: object[][]) => ({
  affinity: { nodeAffinity: required({ nodeSelectorTerms: terms.map((matchExpressions) => ({ matchExpressions })) }) },
});
const AT_MAX = { growthObstacle: { reason: "AtMaxSize", message: "at its maximum of 1" } };

describe("a pod and a group", () => {
  const template = {
    labels: { disk: "hdd", generation: "9" },
    taints: [{ key: "spot", value: "yes", effect: "NoSchedule" }],
  };
  test.each<[string, object, string]>([
    ["a pod that fills the node", requesting({ cpu: "4", memory: "16Gi" }), FITS],
    ["too many CPUs", requesting({ cpu: "4001m" }), "TooLarge: needs 4.001 CPUs, a node has 4 free"],
    ["too much memory", requesting({ memory: "20Gi" }), "TooLarge: needs 20Gi of memory, a node has 16Gi free"],
    [
      "a byte too much",
      requesting({ memory: "17179869185" }),
      "TooLarge: needs 16385Mi of memory, a node has 16Gi free",
    ],
    ["a device", requesting({ "nvidia.com/gpu": "1" }), "TooLarge: needs 1 nvidia.com/gpu, a node has none"],
    ["no toleration", { tolerations: [] }, "Taint: does not tolerate the taint spot=yes:NoSchedule"],
    [
      "a toleration of another value",
      { tolerations: [{ key: "spot", value: "no" }] },
      "Taint: does not tolerate the taint spot=yes:NoSchedule",
    ],
    ["a selector", { nodeSelector: { disk: "ssd" } }, "NodeSelector: needs the label disk=ssd, a node has disk=hdd"],
    [
      "a label named like a method",
      { nodeSelector: { toString: "x" } },
      "NodeSelector: needs the label toString=x, a node has no such label",
    ],
    [
      "a comparison of numbers",
      affinity([{ key: "generation", operator: "Gt", values: ["10"] }]),
      "NodeSelector: needs a generation above 10, a node has generation=9",
    ],
    [
      "a second term that matches",
      affinity([{ key: "rack", operator: "Exists" }], [{ key: "disk", operator: "NotIn", values: ["ssd"] }]),
      FITS,
    ],
    ["a host name", { nodeSelector: { "kubernetes.io/hostname": "h1" } }, "NodeSelector: needs the host h1"],
    [
      "two misfits",
      { tolerations: [], ...requesting({ cpu: "6" }) },
      "Taint: does not tolerate the taint spot=yes:NoSchedule; needs 6 CPUs, a node has 4 free",
    ],
    [
      "rules about other pods and devices",
      {
        affinity: { podAffinity: required([{}]) },
        topologySpreadConstraints: [{ whenUnsatisfiable: "DoNotSchedule" }],
        resourceClaims: [{}],
      },
      "Fits: not judged: pod affinity, topology spread, device claims; otherwise a new node would take it",
    ],
  ])("%s", async (_, spec, verdict) => {
    const { group, wait, settle, verdicts } = waitingWorld();
    group("a", { template } as never);
    wait("p", { tolerations: [{ key: "spot", operator: "Exists" }], ...spec });
    await settle();
    expect(verdicts()).toEqual([`a ${verdict}`]);
  });
});

test("the DaemonSets that would run on the node take their share, and a change to them is noticed", async () => {
  const { group, wait, settle, verdicts, objects, clock } = waitingWorld();
  const daemon = (spec: object) => ({ spec: { template: { spec: { ...requesting({ cpu: "500m" }), ...spec } } } });
  objects.set(DAEMON_SETS_PATH, { items: [daemon({}), daemon({}), daemon({ nodeSelector: { gpu: "yes" } })] });
  group("a");
  wait("p", requesting({ cpu: "4" }));
  await settle();
  expect(verdicts()).toEqual(["a TooLarge: needs 4 CPUs, a node has 3 free"]);
  objects.set(DAEMON_SETS_PATH, new KubeError("forbidden", 403));
  await clock.advance(70_000);
  expect(verdicts()).toEqual([
    expect.stringContaining("not judged: the DaemonSets' share (kubellows may not list daemonsets)"),
  ]);
});

test("a real Node outranks the template, even after the group has emptied", async () => {
  const { group, groups, nodes, wait, settle, verdicts } = waitingWorld();
  const taints = [{ key: "node.kubernetes.io/memory-pressure", effect: "NoSchedule" }] as const;
  nodes.set("n", { labels: { disk: "ssd" }, taints, allocatable: { cpu: 3.5, pods: 10 } });
  group("a", {}, {}, [member("n")]);
  wait("p", { nodeSelector: { disk: "ssd" }, ...requesting({ cpu: "4" }) });
  await settle();
  groups.set("a", []);
  await settle();
  expect(verdicts()).toEqual(["a TooLarge: needs 4 CPUs, a node has 3.5 free"]);
});

test("volumes: in another zone, missing, unbound, and unreadable", async () => {
  const { group, wait, settle, verdicts, claim, objects } = waitingWorld();
  group("a", { template: { labels: { zone: "a" } } } as never);
  const verdictOn = async (spec: object, message = "") => (
    wait("p", spec, { message }),
    await settle(),
    verdicts()?.[0]
  );
  expect(await verdictOn(claim("far", { spec: { nodeAffinity: { required: selecting("zone", "b") } } }))).toBe(
    "a Volume: its volume pv-far needs the label zone=b, a node has zone=a",
  );
  expect(await verdictOn({ volumes: [{ name: "scratch", ephemeral: {} }] })).toMatch(
    /^a Volume: its claim p-scratch.* does not exist/,
  );
  expect(await verdictOn(claim("late"))).toMatch(/^a Fits: not judged: the claim late \(it has no volume yet\)/);
  expect(await verdictOn(claim("late"), "pod has unbound immediate PersistentVolumeClaims")).toBe(
    "a Volume: its claim late has no volume",
  );
  const hidden = claim("hidden", {});
  objects.set("/api/v1/persistentvolumes/pv-hidden", new KubeError("forbidden", 403));
  expect(await verdictOn(hidden)).toMatch(/^a Fits: not judged: the claim hidden \(kubellows may not get/);
});

test("groups are ranked by promise, and one that fits says why it cannot grow", async () => {
  const { group, wait, settle, verdicts } = waitingWorld();
  group("small", { template: { allocatable: { cpu: 0.5, pods: 9 } } } as never, AT_MAX);
  group("failing", {}, { ...AT_MAX, lastFailure: { code: "rejected", message: "no such image" } });
  group("paused", { paused: true }, { growthObstacle: { reason: "Paused", message: "it is paused" } });
  group("full", {}, AT_MAX, [comingMember("m")]);
  group("free");
  wait("p");
  await settle();
  expect(verdicts()).toEqual([
    `free ${FITS}`,
    "full AtMaxSize: at its maximum of 1; 1 member on the way",
    "paused Paused: it is paused",
    "failing Failing: the last new member failed: no such image; at its maximum of 1",
    "small TooLarge: needs 1 CPU, a node has 0.5 free",
  ]);
});

test("the debug line counts the pods that wait for a group that cannot grow, and forgets them", async () => {
  const { group, wait, remove, settle, model } = waitingWorld();
  group("a", {}, AT_MAX);
  wait("one");
  wait("two");
  wait("large", requesting({ cpu: "9" }));
  wait("gated", { schedulingGates: [{ name: "quota" }] });
  await settle();
  expect(model.debugLines("a").brief).toContain("warning 2 pods waiting, cannot grow (AtMaxSize)");
  for (const name of ["one", "two", "large", "gated"]) remove(name);
  await settle();
  expect(model.debugLines("a").brief).not.toContain("waiting");
});

test("with no pod waiting nothing is read, and with nothing changing the status stays the same object", async () => {
  const { group, wait, settle, model, requests, clock } = waitingWorld();
  group("a");
  await clock.advance(600_000);
  expect(requests).toEqual([]);
  wait("p");
  await settle();
  const before = model.unscheduled();
  await clock.advance(120_000);
  expect(model.unscheduled()).toBe(before);
});

test("10,000 pods of two shapes are weighed twice, not again when a group grows, and their verdicts are bounded", async () => {
  const { group, groups, wait, clock, model } = waitingWorld();
  const weigh = jest.spyOn(Judge.prototype, "weigh");
  for (let index = 0; index < 100; index++) group(`g${index}`);
  for (let index = 0; index < 10_000; index++) wait(`p${index}`, requesting({ cpu: index % 2 ? "1" : "9" }));
  await clock.advance(40_000);
  groups.set("g0", [comingMember("m")]);
  await clock.advance(40_000);
  expect(weigh).toHaveBeenCalledTimes(2);
  weigh.mockRestore();
  const lengths = model.unscheduled().map(({ groups }) => groups.length);
  expect(lengths).toEqual(lengths.map((_, index) => (index < MOST_VERDICTS / 100 ? 100 : 1)));
  expect(lengths).toHaveLength(10_000);
  expect(model.group("g99")?.waitingPods).toBe(5000);
}, 120_000);

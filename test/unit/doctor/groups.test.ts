import { describe, expect, it } from "@jest/globals";
import type { NodeRecord } from "../../../src/cluster/types.js";
import { checkDrivers } from "../../../src/doctor/check-drivers.js";
import { checkMachines } from "../../../src/doctor/check-machines.js";
import { checkPins } from "../../../src/doctor/check-pins.js";
import { checkState } from "../../../src/doctor/check-state.js";
import { checkTemplates } from "../../../src/doctor/check-templates.js";
import type { GroupFacts } from "../../../src/doctor/facts.js";
import { pinsOfPod, pinsOfVolume } from "../../../src/doctor/pins.js";
import type { Result } from "../../../src/doctor/result.js";
import type { DriverKind, Machine } from "../../../src/drivers/contract.js";
import { previewOf } from "../../../src/groups/preview.js";
import type { Member } from "../../../src/state/group-record.js";
import { groupConfig } from "../../support/group-config.js";
import { TestCluster } from "../groups/lab/test-cluster.js";

const NOW = 3_600_000;
const GI = 2 ** 30;
const { capacity } = groupConfig().template;
const taint = { key: "dedicated", value: "batch", effect: "NoSchedule" } as const;
const startupTaints = [{ key: "example.com/not-ready", effect: "NoExecute" as const }];
const config = groupConfig({
  template: { capacity, allocatable: capacity, labels: { tier: "a" }, taints: [taint], startupTaints },
});
const running: Machine = { name: "m1", state: "running" };
const said = (results: Result[]) => results.map(({ status, text }) => `${status} ${text}`).join("\n");

function group(
  machine: Machine,
  node?: Partial<NodeRecord>,
  members: Member[] = [],
  kind: DriverKind = "machines",
): GroupFacts {
  const cluster = new TestCluster();
  if (node) cluster.register(machine.name, { ...config.template, ...node });
  const listing = { machines: [machine] };
  const stored = { kind, members, tombstones: [] };
  const preview = previewOf({
    owner: "prod",
    identity: { name: "lab", use: "module", digest: "1" },
    config,
    kind,
    stored,
    listing,
    nodes: cluster.link().nodes,
    now: NOW,
  });
  return { config, kind, listing: { value: listing }, preview };
}

describe("drivers and state", () => {
  it("passes a group that lists and loads", () => {
    expect(said([...checkDrivers([group(running)]), ...checkState([group(running)])])).toMatch(/^ok .*\nok .*$/);
  });

  it("reports a failed listing and damaged state", () => {
    const broken: GroupFacts = { config, kind: "machines", listing: { error: "401" }, stateError: "x is damaged" };
    expect(said(checkDrivers([broken]))).toBe("problem driver lab cannot list workers: 401");
    expect(checkState([broken])).toMatchObject([{ status: "problem", fix: expect.stringContaining("backup") }]);
  });

  it("reports a pool host that cannot be read, unless it is disabled", () => {
    const host: Machine = { name: "h1", state: "unknown", error: { code: "login-refused", message: "bad password" } };
    expect(said(checkDrivers([group(host, undefined, [], "pool")]))).toMatch(
      /^problem .*h1 cannot be read: bad password/,
    );
    expect(said(checkDrivers([group({ ...host, disabled: true }, undefined, [], "pool")]))).toMatch(/^ok/);
  });
});

describe("templates", () => {
  const less = { ...capacity, memory: 15.5 * GI };
  it.each<[string, Partial<NodeRecord>, RegExp]>([
    ["the memory that a kernel keeps", { capacity: less, allocatable: less }, /^ok/],
    ["a cordon's taint", { taints: [taint, { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" }] }, /^ok/],
    ["a start-up taint", { taints: [taint, ...startupTaints] }, /^ok/],
    ["fewer cores", { capacity: { ...capacity, cpu: 2 } }, /^warning .*capacity cpu 2, but the template says 4/],
    ["less allocatable", { allocatable: { ...capacity, memory: 15 * GI } }, /^warning .*allocatable memory 15Gi/],
    ["an unlisted GPU", { capacity: { ...capacity, "nvidia.com/gpu": 1 } }, /^warning .*nvidia.com\/gpu 1/],
    ["a missing label", { labels: {} }, /^warning .*lacks the template's label tier=a/],
    ["another architecture", { labels: { tier: "a", "kubernetes.io/arch": "arm64" } }, /^warning .*arm64.*amd64/],
    ["a missing taint", { taints: [] }, /^warning .*lacks the template's taint dedicated=batch/],
    [
      "an out-of-service taint",
      { taints: [taint, { key: "node.kubernetes.io/out-of-service", effect: "NoExecute" }] },
      /^ok/,
    ],
    [
      "a taint that only looks like Kubernetes' own",
      { taints: [taint, { key: "node.kubernetes.io/gpu", effect: "NoSchedule" }] },
      /^warning .*gpu:NoSchedule/,
    ],
    ["an extra taint", { taints: [taint, { key: "gpu", effect: "NoExecute" }] }, /^warning .*gpu:NoExecute/],
  ])("judges a Node with %s", (_, node, expected) => {
    expect(said(checkTemplates([group(running, node)]))).toMatch(expected);
  });

  it("is skipped with no Node", () => expect(said(checkTemplates([group(running)]))).toMatch(/^skipped/));
});

describe("machines", () => {
  const member = (fields: Partial<Member>) => [{ name: "m1", machineName: "m1", requestedAt: 0, ...fields }];
  it.each<[string, GroupFacts, RegExp]>([
    ["a member with a Node", group(running, {}, member({})), /^ok/],
    ["a member that is booting", group(running, undefined, member({ requestedAt: NOW - 60_000 })), /^ok/],
    ["a member that is overdue", group(running, undefined, member({})), /^problem .*over 10m ago\): m1/],
    ["a member that lost its Node", group(running, undefined, member({ joinedAt: 1 })), /^problem .*Node is gone/],
    ["an unmatched machine", group(running), /^warning .*no Node matches it\): m1/],
  ])("judges %s", (_, facts, expected) => expect(said(checkMachines([facts], NOW))).toMatch(expected));
});

describe("pins", () => {
  const pool = [group({ name: "h1", state: "stopped" }, { ready: "Unknown" }, [], "pool")];
  const term = (...values: string[]) => ({
    matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values }],
  });
  const affinity = (...nodeSelectorTerms: object[]) => ({
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
  });
  const selector = { nodeSelector: { "kubernetes.io/hostname": "h1" } };
  const pod = (spec: object, metadata = {}) => ({
    value: pinsOfPod({ metadata: { namespace: "shop", name: "db", ...metadata }, spec: { containers: [], ...spec } }),
  });

  it.each<[string, ReturnType<typeof pod>, string]>([
    ["a selector", pod(selector), "warning"],
    ["an affinity", pod(affinity(term("h1"))), "warning"],
    [
      "its author's nodeName",
      pod({ nodeName: "h1" }, { managedFields: [{ fieldsV1: { "f:spec": { "f:nodeName": {} } } }] }),
      "warning",
    ],
    ["the scheduler's nodeName", pod({ nodeName: "h1" }), "ok"],
    ["another Node to go to", pod(affinity(term("h1"), term("always-on"))), "ok"],
    ["a DaemonSet", pod(selector, { ownerReferences: [{ kind: "DaemonSet" }] }), "ok"],
  ])("judges a pod with %s", (_, pins, status) => expect(checkPins("pods", pins, pool)).toMatchObject([{ status }]));

  it("reports a local volume, unless its host is kept on", () => {
    const value = pinsOfVolume({
      metadata: { name: "pv1" },
      spec: { nodeAffinity: { required: { nodeSelectorTerms: [term("h1")] } } },
    });
    expect(said(checkPins("volumes", { value }, pool))).toMatch(/^warning .*h1.*pv1/);
    const keptOn = group({ name: "h1", state: "running" }, { scaleDownDisabled: true }, [], "pool");
    expect(said(checkPins("volumes", { value }, [keptOn]))).toMatch(/^ok/);
  });

  it("advises wakeForPinnedPods, and is content once the pool has it", () => {
    const pins = pod(selector);
    expect(JSON.stringify(checkPins("pods", pins, pool))).toContain("set wakeForPinnedPods: true");
    const waking = pool.map((facts) => ({ ...facts, config: { ...facts.config, wakeForPinnedPods: true } }));
    expect(said(checkPins("pods", pins, waking))).toMatch(/^ok/);
  });
});

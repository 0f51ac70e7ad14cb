import { status } from "@grpc/grpc-js";
import { describe, expect, it } from "@jest/globals";
import fc from "fast-check";
import { ExternalGrpcNode, NodeGroupForNodeRequest } from "../../../src/generated/externalgrpc.js";
import { Node } from "../../../src/generated/kubernetes.js";
import { Refusal } from "../../../src/groups/refusal.js";
import { encode, readNodeIdentity } from "../../../src/rpc/wire.js";
import { providerMethods } from "../../support/provider-client.js";
import { groupView, memberView, serveViews } from "../../support/rpc-server.js";

const GROUP_READS = ["NodeGroupTargetSize", "NodeGroupNodes", "NodeGroupTemplateNodeInfo", "NodeGroupGetOptions"];
const unloaded = groupView({ id: "slow" }, { notLoaded: "its first listing has not arrived" });
const failed = (name: string, code: string, message: string) =>
  memberView(name, { phase: "failed", instanceState: "creating", failure: { code, message } });

describe("groups", () => {
  it("lists the loaded groups with their usable maximum and their full debug line", async () => {
    const { client } = await serveViews([groupView({ minSize: 2 }, { maxSize: 7 }), unloaded, groupView({ id: "b" })]);
    expect(await client.nodeGroups()).toEqual([
      { id: "workers", minSize: 2, maxSize: 7, debug: "the whole line" },
      { id: "b", minSize: 0, maxSize: 10, debug: "the whole line" },
    ]);
  });

  it("fails rather than list no groups", async () => {
    const { client } = await serveViews([unloaded]);
    await expect(client.nodeGroups()).rejects.toMatchObject({
      code: status.UNAVAILABLE,
      details: expect.stringContaining("slow: its first listing has not arrived"),
    });
  });

  it.each(GROUP_READS)("%s tells an unknown group from one that has not loaded", async (method) => {
    const { client } = await serveViews([unloaded]);
    await expect(client.call(method, { id: "no\u001b[31m\nsuch" })).rejects.toMatchObject({
      code: status.NOT_FOUND,
      details: 'there is no node group "no such"',
    });
    await expect(client.call(method, { id: "slow" })).rejects.toMatchObject({ code: status.UNAVAILABLE });
  });

  it("shows a new view, and a new debug line, to the very next call", async () => {
    const { client, groups, debug } = await serveViews([groupView({}, { members: [memberView("a")] })]);
    const read = async () => [
      await client.targetSize("workers"),
      (await client.instances("workers")).length,
      (await client.nodeGroups())[0],
      await client.groupForNode({ providerID: "lab://a" }),
    ];
    expect(await read()).toMatchObject([1, 1, { maxSize: 10 }, { maxSize: 10, debug: "in brief" }]);
    groups.show(groupView({ maxSize: 20 }, { members: [memberView("a"), memberView("b")] }));
    expect(await read()).toMatchObject([2, 2, { maxSize: 20 }, { maxSize: 20 }]);
    debug.lines = { full: "worse", brief: "bad" };
    expect(await read()).toMatchObject([2, 2, { debug: "worse" }, { debug: "bad" }]);
  });

  it("keeps answering when the debug line cannot be made", async () => {
    const debugLines = () => {
      throw new Error("broken");
    };
    const { client, lines } = await serveViews([groupView()], { debugLines });
    await client.nodeGroups();
    expect(await client.nodeGroups()).toMatchObject([{ id: "workers", debug: "" }]);
    expect(lines).toMatchObject([{ level: "error", error: "broken" }]);
  });

  it("passes Refresh on, and changes nothing on Cleanup", async () => {
    const { client, groups } = await serveViews();
    await client.refresh();
    groups.refresh = () => {
      throw new Refusal("unavailable", "not yet");
    };
    await expect(client.refresh()).rejects.toMatchObject({ code: status.UNAVAILABLE, details: "not yet" });
    await client.call("Cleanup");
    expect(await client.nodeGroups()).toHaveLength(1);
    expect(groups.changes).toEqual([]);
  });
});

describe("NodeGroupForNode", () => {
  const views = [groupView({ minSize: 1 }, { members: [memberView("a", { nodeName: "node-a" })] })];

  it("finds a node by id or by name, and gives the group's real limits", async () => {
    const { client } = await serveViews(views);
    const group = { id: "workers", minSize: 1, maxSize: 10, debug: "in brief" };
    expect(await client.groupForNode({ providerID: "lab://a", labels: { a: "b" } })).toEqual(group);
    expect(await client.groupForNode({ name: "node-a" })).toEqual(group);
  });

  it("answers an empty id for an absent, empty, foreign or malformed node", async () => {
    const { client } = await serveViews(views);
    for (const node of [undefined, {}, { providerID: "aws:///eu/i-1" }, { providerID: ":/\u0000%" }]) {
      expect(await client.call("NodeGroupForNode", { node })).toMatchObject({ nodeGroup: { id: "" } });
    }
  });

  it("reads the same identity as a full decoder", () => {
    const text = fc.string({ unit: "grapheme-composite", maxLength: 200, size: "max" });
    const map = fc.dictionary(fc.string(), text, { maxKeys: 4 });
    fc.assert(
      fc.property(fc.record({ providerID: text, name: text, labels: map, annotations: map }), (node) => {
        const bytes = encode(NodeGroupForNodeRequest, { node: ExternalGrpcNode.fromPartial(node) });
        expect(readNodeIdentity(bytes)).toEqual({ providerId: node.providerID, name: node.name });
      }),
      { seed: 1 },
    );
  });
});

describe("instances", () => {
  it("gives each a state, and each failure a code and a class, with no secret", async () => {
    const members = [
      memberView("a"),
      memberView("b", { instanceState: "deleting" }),
      failed("c", "out-of-capacity", "sold out"),
      failed("d", "", "token hunter22 \ud800refused"),
    ];
    const { client, redactor } = await serveViews([groupView({}, { members })]);
    redactor.add("hunter22");
    const creating = (errorCode: string, errorMessage: string, instanceErrorClass: number) => ({
      instanceState: "instanceCreating",
      errorInfo: { errorCode, errorMessage, instanceErrorClass },
    });
    expect(await client.instances("workers")).toEqual([
      { id: "lab://a", status: { instanceState: "instanceRunning", errorInfo: null } },
      { id: "lab://b", status: { instanceState: "instanceDeleting", errorInfo: null } },
      { id: "lab://c", status: creating("out-of-capacity", "sold out", 1) },
      { id: "lab://d", status: creating("failed", "token [redacted] refused", 99) },
    ]);
  });

  it("fits 5,000 wordy failures in a client's 4 MiB, cutting between characters", async () => {
    const message = "満".repeat(2000);
    const members = Array.from({ length: 5000 }, (_, index) =>
      failed(`${index}`.padEnd(400, "x"), "rejected", message),
    );
    const { client } = await serveViews([groupView({}, { members })]);
    const instances = await client.instances("workers");
    expect(instances).toHaveLength(5000);
    expect(instances[4999].status.errorInfo?.errorMessage).toMatch(/^満{100,150}$/);
  });
});

describe("templates", () => {
  const capacity = { cpu: 4, memory: 2 ** 34, "ephemeral-storage": 50 * 2 ** 30, pods: 110, "nvidia.com/gpu": 2 };
  const template = {
    capacity,
    allocatable: { ...capacity, cpu: 3.9 },
    labels: { "kubernetes.io/arch": "arm64", "example.com/gpu": "a100" },
    taints: [{ key: "dedicated", effect: "NoSchedule" as const }],
  };

  it("sends one Ready Node in the fields of both dialects", async () => {
    const { client } = await serveViews([groupView({ template })]);
    const reply = await client.call<{ nodeInfo: Node; nodeBytes: Buffer }>("NodeGroupTemplateNodeInfo", {
      id: "workers",
    });
    const rest = {
      "ephemeral-storage": { string: "50Gi" },
      pods: { string: "110" },
      "nvidia.com/gpu": { string: "2" },
    };
    expect(reply.nodeInfo).toMatchObject({
      metadata: { labels: { ...template.labels, "kubernetes.io/os": "linux", "kubellows.dev/group": "workers" } },
      spec: { providerID: "", unschedulable: false, taints: [{ key: "dedicated", value: "", effect: "NoSchedule" }] },
      status: {
        capacity: { ...rest, cpu: { string: "4" }, memory: { string: "16Gi" } },
        allocatable: { ...rest, cpu: { string: "3900m" } },
        conditions: [{ type: "Ready", status: "True" }],
      },
    });
    expect(Node.decode(reply.nodeBytes)).toEqual(reply.nodeInfo);
  });

  it("names the GPU label, and the types of every group, loaded or not", async () => {
    const { client } = await serveViews([groupView(), groupView({ id: "gpu", template }, { notLoaded: "waiting" })]);
    expect(await client.call("GPULabel")).toEqual({ label: "example.com/gpu" });
    const { gpuTypes } = await client.call<{ gpuTypes: object }>("GetAvailableGPUTypes");
    expect(Object.keys(gpuTypes)).toEqual(["a100"]);
  });
});

describe("faults", () => {
  it("refuses undecodable bytes on all 15 methods, and changes nothing", async () => {
    const { client, groups } = await serveViews();
    expect(Object.keys(providerMethods)).toHaveLength(15);
    for (const method of Object.keys(providerMethods)) {
      for (const hex of ["ffffffff", "0a7f41", "0801001207", "0f"]) {
        await expect(client.callRaw(method, Buffer.from(hex, "hex"))).rejects.toMatchObject({
          code: status.INVALID_ARGUMENT,
          details: expect.stringContaining("cannot be decoded"),
        });
      }
    }
    expect(groups.changes).toEqual([]);
  });

  it("steps over fields that a later autoscaler may add", async () => {
    const { client } = await serveViews([groupView({}, { targetSize: 3 })]);
    const request = Buffer.from(
      `78ff01 7d00000000 790000000000000000 7a0141 0a07776f726b657273`.replaceAll(" ", ""),
      "hex",
    );
    expect(await client.callRaw("NodeGroupTargetSize", request)).toEqual(Buffer.from([8, 3]));
  });

  it("answers INTERNAL, redacted, when a read throws, and keeps serving", async () => {
    const { client, groups, redactor } = await serveViews();
    redactor.add("hunter22");
    groups.refresh = () => {
      throw new Error("bad hunter22");
    };
    await expect(client.refresh()).rejects.toMatchObject({ code: status.INTERNAL, details: "bad [redacted]" });
    expect(await client.targetSize("workers")).toBe(0);
  });

  it("logs reads only at trace level", async () => {
    const { client, log, lines } = await serveViews();
    await client.nodeGroups();
    expect(lines).toEqual([]);
    log.level = "trace";
    await client.nodeGroups();
    expect(lines).toMatchObject([{ method: "NodeGroups", outcome: "OK" }]);
  });
});

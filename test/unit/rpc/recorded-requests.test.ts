import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { loadSync, type MessageTypeDefinition } from "@grpc/proto-loader";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { namePrefixOf } from "../../../src/drivers/runtime/driver-group.js";
import { packagePath } from "../../../src/support/package-path.js";
import { eventually } from "../../support/eventually.js";
import { startKubellows, type Kubellows } from "../../support/kubellows-process.js";
import { providerMethods } from "../../support/provider-client.js";
import { RECORDED_GROUPS, RECORDINGS_DIRECTORY, type Recording } from "../../support/recorded-requests.js";

type Reply = Record<string, unknown>;

const kubernetes = loadSync(packagePath("proto/kubernetes.proto"), { keepCase: true });
const nodeType = kubernetes["kubellows.kubernetes.Node"] as MessageTypeDefinition<object, object>;

/** Each reads only the fields that its releases know. */
const OLD_DIALECT = {
  template: (reply: Reply) => reply.nodeInfo,
  durations: (unneeded: number, unready: number, provision: number) => ({
    scaleDownUnneededTime: { duration: unneeded * 1e9 },
    scaleDownUnreadyTime: { duration: unready * 1e9 },
    MaxNodeProvisionTime: { duration: provision * 1e9 },
  }),
};
const NEW_DIALECT = {
  template: (reply: Reply) => nodeType.deserialize(reply.nodeBytes as Buffer),
  durations: (unneeded: number, unready: number, provision: number) => ({
    scaleDownUnneededDuration: { seconds: unneeded },
    scaleDownUnreadyDuration: { seconds: unready },
    MaxNodeProvisionDuration: { seconds: provision },
  }),
};

const releases = readdirSync(RECORDINGS_DIRECTORY)
  .filter((file) => file.endsWith(".json"))
  .map((file) => {
    const version = basename(file, ".json");
    const recording = JSON.parse(readFileSync(join(RECORDINGS_DIRECTORY, file), "utf8")) as Recording;
    return { version, recording, dialect: Number(version.split(".")[1]) < 35 ? OLD_DIALECT : NEW_DIALECT };
  });

test("the recordings cover both dialects and, between them, every RPC", () => {
  expect(new Set(releases.map(({ dialect }) => dialect)).size).toBe(2);
  expect(new Set(releases.flatMap(({ recording }) => Object.keys(recording)))).toEqual(
    new Set(Object.keys(providerMethods)),
  );
});

describe.each(releases)("the requests of cluster-autoscaler $version", ({ recording, dialect }) => {
  let kubellows: Kubellows;

  /** Member names are random, so `member` takes the place of the recorded one. It has the same length. */
  async function replay(rpc: string, subject: string, member?: { name: string; group: string }) {
    let bytes = Buffer.from(recording[rpc][subject], "base64").toString("latin1");
    if (member) {
      const prefix = namePrefixOf("test", member.group);
      bytes = bytes.replaceAll(new RegExp(`${prefix}\\w{${member.name.length - prefix.length}}`, "g"), member.name);
    }
    const reply = await kubellows.client.callRaw(rpc, Buffer.from(bytes, "latin1"));
    return providerMethods[rpc].responseDeserialize(reply) as Reply;
  }
  const membersOnce = (group: string, phases: string[]) =>
    eventually(async () => {
      const members = (await kubellows.status()).groups.find(({ id }) => id === group)?.members ?? [];
      expect(members.map(({ phase }) => phase)).toEqual(phases);
      return members.map(({ name }) => ({ name, group }));
    });

  beforeAll(async () => {
    const lab = { use: "simulated", pollInterval: "100ms", options: { bootDelay: "0s" } };
    kubellows = await startKubellows({ drivers: { lab }, groups: RECORDED_GROUPS });
    await eventually(async () => expect(await kubellows.client.nodeGroups()).toHaveLength(3));
  });
  afterAll(() => kubellows.stop());

  test("find the groups and the GPUs, also after a Cleanup", async () => {
    await replay("Cleanup", "empty");
    await replay("Refresh", "empty");
    expect(await replay("NodeGroups", "empty")).toMatchObject({
      nodeGroups: RECORDED_GROUPS.map(({ id }) => ({ id, minSize: 0, maxSize: 10 })),
    });
    expect(await replay("GPULabel", "empty")).toEqual({ label: "kubellows.dev/gpu" });
    expect(await replay("GetAvailableGPUTypes", "empty")).toEqual({ gpuTypes: { a100: expect.anything() } });
  });

  test("get a template in the field that this release reads", async () => {
    const resources = { cpu: { string: "4" }, memory: { string: "16Gi" }, pods: { string: "110" } };
    expect(dialect.template(await replay("NodeGroupTemplateNodeInfo", "workers"))).toMatchObject({
      metadata: { labels: { "kubellows.dev/group": "workers", "kubernetes.io/os": "linux" } },
      status: { capacity: resources, allocatable: resources },
    });
  });

  test("get a group's overrides on top of the autoscaler's flags, and no options for a group without any", async () => {
    expect((await replay("NodeGroupGetOptions", "workers")).nodeGroupAutoscalingOptions).toMatchObject({
      scaleDownUtilizationThreshold: 0.4,
      scaleDownGpuUtilizationThreshold: 0.7,
      ...dialect.durations(1, 7 * 60, 9 * 60),
    });
    expect(await replay("NodeGroupGetOptions", "sold-out")).toEqual({ nodeGroupAutoscalingOptions: null });
  });

  test("get the price of an hour of a simulated node and of pods", async () => {
    expect((await replay("PricingNodePrice", "workers")).price).toBeCloseTo(0.12, 6);
    expect((await replay("PricingPodPrice", "pending")).price).toBeCloseTo(3 * 0.03 + 1 * 0.004, 6);
    // The expander's own pod asks for half a core and 500Mi.
    expect((await replay("PricingPodPrice", "synthetic")).price).toBeCloseTo(0.5 * 0.03 + (500 / 1024) * 0.004, 6);
  });

  test("grow a group, find a Node's group and delete that Node alone", async () => {
    await replay("NodeGroupIncreaseSize", "workers");
    expect(await replay("NodeGroupTargetSize", "workers")).toEqual({ targetSize: 2 });
    const [doomed, kept] = await membersOnce("workers", ["running", "running"]);
    expect(await replay("NodeGroupForNode", "joined", doomed)).toMatchObject({
      nodeGroup: { id: "workers", maxSize: 10 },
    });

    await replay("NodeGroupDeleteNodes", "joined", doomed);
    expect(await membersOnce("workers", ["running"])).toEqual([kept]);
    expect(await replay("NodeGroupNodes", "workers")).toEqual({
      instances: [{ id: `simulated://${kept.name}`, status: { instanceState: "instanceRunning", errorInfo: null } }],
    });
  });

  test("learn that a group is sold out, and delete the failed instances", async () => {
    await replay("NodeGroupIncreaseSize", "sold-out");
    const [failed] = await membersOnce("sold-out", ["failed", "failed"]);
    const status = {
      instanceState: "instanceCreating",
      errorInfo: { errorCode: "out-of-capacity", instanceErrorClass: 1 },
    };
    expect(await replay("NodeGroupNodes", "sold-out")).toMatchObject({ instances: [{ status }, { status }] });

    // The request names both. With one name for the two, only that member may go.
    await replay("NodeGroupDeleteNodes", "failed", failed);
    expect(await replay("NodeGroupTargetSize", "sold-out")).toEqual({ targetSize: 1 });
  });

  test("find the group of a machine that is still booting, and give up on it", async () => {
    await kubellows.client.increaseSize("stuck", 1);
    const [booting] = await membersOnce("stuck", ["starting"]);
    // The recorded requests name the driver's id, which the member has only once a listing has shown its machine.
    await eventually(async () =>
      expect(await kubellows.client.instances("stuck")).toMatchObject([{ id: `simulated://${booting.name}` }]),
    );
    expect(await replay("NodeGroupForNode", "stuck", booting)).toMatchObject({ nodeGroup: { id: "stuck" } });
    await replay(
      recording.NodeGroupDecreaseTargetSize ? "NodeGroupDecreaseTargetSize" : "NodeGroupDeleteNodes",
      "stuck",
      booting,
    );
    await membersOnce("stuck", []);
  });
});

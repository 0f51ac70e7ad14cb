import { afterEach, beforeEach, describe, expect, test } from "@jest/globals";
import { openClusterLink } from "../../../src/cluster/nodes/link.js";
import { nodeRecordOf } from "../../../src/cluster/nodes/node-record.js";
import { Redactor } from "../../../src/support/redactor.js";
import { eventually } from "../../support/eventually.js";
import { FakeApiServer, refuse, type ApiObject, type RunningFakeApiServer } from "../../support/fake-api-server.js";
import { FakeClock } from "../../support/fake-clock.js";
import { silentLog } from "../../support/log.js";

const NODES = "/api/v1/nodes";
const SECRETS = "/api/v1/namespaces/kube-system/secrets";
const JOIN = { groups: ["system:bootstrappers:a", "system:bootstrappers:b"], ttlMs: 30 * 60_000 };
let api: RunningFakeApiServer;
let clock: FakeClock;
let redactor: Redactor;
const links: { stop(): void }[] = [];

beforeEach(async () => {
  api = await FakeApiServer.start();
  clock = new FakeClock();
  redactor = new Redactor();
});

afterEach(async () => {
  for (const link of links.splice(0)) link.stop();
  await api.stop();
});

function open(clusterName = "prod") {
  const link = openClusterLink({ client: api.client, clusterName, clock, log: silentLog, redactor });
  links.push(link);
  return link;
}

function putNode(name: string, fields: object = {}, metadata: object = {}) {
  return { name, uid: api.put(NODES, { metadata: { name, ...metadata }, ...fields }).metadata.uid ?? "" };
}

describe("the Node index", () => {
  test("holds what the engine reads of a Node, however little the Node says", async () => {
    const taints = [{ key: "a", effect: "NoSchedule" }];
    const status = {
      capacity: { cpu: "4", memory: "1Ki" },
      allocatable: { cpu: "3900m" },
      nodeInfo: { systemUUID: "AB-CD" },
      conditions: [
        { type: "DiskPressure", status: "False" },
        { type: "Ready", status: "True" },
      ],
    };
    const metadata = {
      labels: { b: "c" },
      annotations: { "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true" },
    };
    putNode("full", { spec: { providerID: "lab://1", unschedulable: true, taints }, status }, metadata);
    putNode("bare");
    const { nodes } = open();
    await eventually(() => expect(nodes.health.state).toBe("fresh"));
    expect(nodes.byName("full")).toMatchObject({
      providerId: "lab://1",
      systemUuid: "ab-cd",
      ready: "True",
      unschedulable: true,
      scaleDownDisabled: true,
      labels: { b: "c" },
      taints,
      capacity: { cpu: 4, memory: 1024 },
      allocatable: { cpu: 3.9 },
    });
    expect(nodes.byName("bare")).toMatchObject({ providerId: "", systemUuid: "", ready: "Unknown", taints: [] });
    expect([nodes.byProviderId(""), nodes.bySystemUuid("")]).toEqual([[], []]);
  });

  test("a report stamp follows the kubelet, not the node controller", () => {
    const stampOf = (bootID: string, ready: object) =>
      nodeRecordOf({
        metadata: { name: "a", uid: "a", resourceVersion: "1" },
        status: {
          nodeInfo: { bootID },
          conditions: [{ type: "Ready", status: "True", lastHeartbeatTime: "1", ...ready }],
        },
      }).reportStamp;
    expect(stampOf("boot", { status: "Unknown", lastTransitionTime: "2" })).toBe(stampOf("boot", {}));
    expect(stampOf("boot", { lastHeartbeatTime: "2" })).not.toBe(stampOf("boot", {}));
    expect(stampOf("reboot", {})).not.toBe(stampOf("boot", {}));
  });

  test("finds every Node that shares an id or a UUID, and follows them", async () => {
    const clone = { spec: { providerID: "lab://1" }, status: { nodeInfo: { systemUUID: "ab" } } };
    for (const name of ["a", "b", "c"]) putNode(name, clone);
    const { nodes } = open();
    const found = () =>
      [nodes.byProviderId("lab://1"), nodes.bySystemUuid("AB")].map((all) =>
        all
          .map(({ name }) => name)
          .sort()
          .join(),
      );
    await eventually(() => expect(found()).toEqual(["a,b,c", "a,b,c"]));
    putNode("a", { ...clone, status: {} });
    api.remove(NODES, "b");
    await eventually(() => expect(found()).toEqual(["a,c", "c"]));
    expect([...nodes.all()]).toHaveLength(2);
  });

  test("tells of a Node that was replaced unseen as a deletion and an addition, whatever other listeners do", async () => {
    putNode("a", {}, { uid: "old" });
    const { nodes } = open();
    await eventually(() => expect(api.watches.size).toBe(1));
    const heard: unknown[] = [];
    const fail = () => {
      throw new Error("oops");
    };
    nodes.subscribe({ changed: fail, healthChanged: fail });
    nodes.subscribe({ changed: () => heard.push("unsubscribed"), healthChanged() {} })();
    nodes.subscribe({
      changed: (before, after) => heard.push([before?.uid, after?.uid, nodes.byName("a")?.uid]),
      healthChanged: () => heard.push(nodes.health.state),
    });
    api.breakConnections();
    putNode("a", {}, { uid: "new" });
    api.compact();
    await eventually(async () => {
      await clock.advance(250);
      expect(heard).toEqual(["stale", ["old", undefined, undefined], [undefined, "new", "new"], "fresh"]);
    });
  });
});

describe("the Node writer", () => {
  const ours = { key: "ours", value: "1", effect: "NoSchedule" } as const;
  const theirs = { key: "theirs", effect: "NoExecute", timeAdded: "2030-01-01T00:00:00Z" };

  test("replaces a taint of the same key and effect, and keeps the rest", async () => {
    const sameKey = { ...ours, effect: "NoExecute" };
    const node = putNode("a", {
      spec: { taints: [{ ...ours, value: "0" }, sameKey, theirs, { ...ours, key: "old" }] },
    });
    await open().nodeWriter.update(node, { addTaints: [ours, ours], removeTaintKeys: ["old"] });
    expect(api.get(NODES, "a")?.spec).toEqual({ taints: [sameKey, theirs, ours] });
  });

  test("keeps a taint that someone adds between its read and its write", async () => {
    const node = putNode("a");
    api.intercept = ({ method }) =>
      void (method === "PATCH" && api.writes.length === 1 && putNode("a", { spec: { taints: [theirs] } }));
    await open().nodeWriter.update(node, { addTaints: [ours] });
    expect(api.get(NODES, "a")?.spec).toEqual({ taints: [theirs, ours] });
  });

  test("leaves alone a Node that takes the name between its read and its write", async () => {
    const node = putNode("a");
    api.intercept = ({ method }) => void (method === "PATCH" && putNode("a", {}, { uid: "new" }));
    await open().nodeWriter.update(node, { addTaints: [ours] });
    expect(api.get(NODES, "a")?.spec).toBeUndefined();
  });

  test("writes nothing if nothing would change", async () => {
    const node = putNode("a", { spec: { providerID: "lab://1", taints: [ours] } }, { labels: { b: "c" } });
    const change = {
      providerId: "lab://2",
      labels: { b: "c" },
      addTaints: [ours],
      removeTaintKeys: ["x"],
      unschedulable: false,
    };
    await open().nodeWriter.update(node, change);
    expect(api.writes).toEqual([]);
  });

  test.each([403, 409])("fails if every write is answered with %i", async (status) => {
    const node = putNode("a");
    api.intercept = ({ method }, response) => method === "PATCH" && refuse(response, status, "No");
    await expect(open().nodeWriter.update(node, { addTaints: [ours] })).rejects.toMatchObject({ status });
  });
});

describe("join tokens", () => {
  const secretOf = (token: string) => api.get(SECRETS, `bootstrap-token-${token.slice(0, 6)}`);
  const dataOf = (token: string) =>
    Object.fromEntries(
      Object.entries(secretOf(token)?.data as Record<string, string>).map(([key, value]) => [key, atob(value)]),
    );
  const giveAway = (token: string, metadata: object) => {
    const secret = secretOf(token) as ApiObject;
    return api.put(SECRETS, { ...secret, metadata: { ...secret.metadata, ...metadata } });
  };

  test("a token is the same after a restart, with a later expiry", async () => {
    const token = await open().joinTokens.ensure("workers", "a", JOIN);
    expect(token).toMatch(/^[a-z0-9]{6}\.[a-z0-9]{16}$/);
    expect(dataOf(token)).toMatchObject({
      expiration: "2030-01-01T00:30:00Z",
      "auth-extra-groups": "system:bootstrappers:a,system:bootstrappers:b",
      "usage-bootstrap-authentication": "true",
      "usage-bootstrap-signing": "true",
    });
    expect(secretOf(token)?.metadata.labels).toEqual({
      "app.kubernetes.io/managed-by": "kubellows",
      "kubellows.dev/owner": "prod",
      "kubellows.dev/group": "workers",
    });
    await clock.advance(60_000);
    expect(await open().joinTokens.ensure("workers", "a", JOIN)).toBe(token);
    expect(dataOf(token).expiration).toBe("2030-01-01T00:31:00Z");
  });

  test("each cluster, group and member has its own, and two processes agree on it", async () => {
    const members = [
      ["prod", "g", "a"],
      ["prod", "g", "a"],
      ["prod", "g", "b"],
      ["prod", "h", "a"],
      ["test", "g", "a"],
    ] as const;
    const tokens = await Promise.all(
      members.map(([cluster, group, name]) => open(cluster).joinTokens.ensure(group, name, JOIN)),
    );
    expect(tokens[0]).toBe(tokens[1]);
    expect([new Set(tokens).size, api.list(SECRETS).length]).toEqual([4, 4]);
  });

  test("a revoked token is gone for good, even if it was still being made", async () => {
    const { joinTokens } = open();
    const [token] = await Promise.all([joinTokens.ensure("workers", "a", JOIN), joinTokens.revoke("workers", "a")]);
    expect(api.list(SECRETS)).toEqual([]);
    await joinTokens.revoke("workers", "a");
    expect(await joinTokens.ensure("workers", "a", JOIN)).not.toBe(token);
  });

  test("a token is redacted while it lives", async () => {
    const { joinTokens } = open();
    await joinTokens.ensure("workers", "a", JOIN);
    const token = await joinTokens.ensure("workers", "a", JOIN);
    expect(redactor.redact(`${token} ${token.slice(7)}`)).toBe("[redacted] [redacted]");
    await joinTokens.revoke("workers", "a");
    expect(redactor.redact(token)).toBe(token);
  });

  test.each([
    ["another cluster's", { labels: { "kubellows.dev/owner": "test" } }],
    ["another member's", { annotations: { "kubellows.dev/member": "workers/b" } }],
    ["another tool's", { labels: {} }],
  ])("%s Secret under the same id is not used, changed or deleted", async (_, metadata) => {
    const { joinTokens } = open();
    const taken = await joinTokens.ensure("workers", "a", JOIN);
    const foreign = giveAway(taken, metadata);
    expect((await joinTokens.ensure("workers", "a", JOIN)).slice(0, 6)).not.toBe(taken.slice(0, 6));
    await joinTokens.revoke("workers", "a");
    expect(api.list(SECRETS)).toEqual([foreign]);
  });

  test("a token stays the same when the id that it collided with comes free", async () => {
    const { joinTokens } = open();
    const foreign = giveAway(await joinTokens.ensure("workers", "a", JOIN), { labels: {} });
    const token = await joinTokens.ensure("workers", "a", JOIN);
    api.remove(SECRETS, foreign.metadata.name);
    expect(await joinTokens.ensure("workers", "a", JOIN)).toBe(token);
  });

  test("if every id is taken, the error names the owner", async () => {
    const { joinTokens } = open();
    for (let id = 0; id < 3; id++) {
      giveAway(await joinTokens.ensure("workers", "a", JOIN), { labels: { "kubellows.dev/owner": "test" } });
    }
    await expect(joinTokens.ensure("workers", "a", JOIN)).rejects.toThrow(
      "belongs to the kubellows with clusterName test",
    );
  });
});

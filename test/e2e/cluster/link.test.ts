import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { type KubeClient } from "../../../src/cluster/api/client.js";
import { connectCluster } from "../../../src/cluster/api/connect-cluster.js";
import { electLeader, type Leadership } from "../../../src/cluster/leader/leader.js";
import { openClusterLink } from "../../../src/cluster/nodes/link.js";
import type { RawNode } from "../../../src/cluster/nodes/node-record.js";
import { systemClock } from "../../../src/support/clock.js";
import { Redactor } from "../../../src/support/redactor.js";
import { haveControlPlane, startControlPlane, type ControlPlane } from "../../support/control-plane.js";
import { eventually } from "../../support/eventually.js";
import { silentLog } from "../../support/log.js";

const NODES = "/api/v1/nodes";
const JOIN = { groups: ["system:bootstrappers:a", "system:bootstrappers:b"], ttlMs: 30 * 60_000 };

(haveControlPlane() ? describe : describe.skip)("on a real API server, with the least permissions", () => {
  let plane: ControlPlane;
  let link: ReturnType<typeof openClusterLink>;
  let serviceAccountToken: string;
  let client: KubeClient;
  const clients: KubeClient[] = [];
  const replicas: Leadership[] = [];

  async function clientWith(token: string) {
    const opened = await connectCluster({ connection: { kind: "kubeconfig", path: plane.kubeconfigFor(token) } });
    clients.push(opened);
    return opened;
  }

  const open = () =>
    openClusterLink({ client, clusterName: "prod", clock: systemClock, log: silentLog, redactor: new Redactor() });
  const getNode = (name: string) => plane.client.request<RawNode>({ method: "GET", path: `${NODES}/${name}` });

  async function createNode(name: string, spec: object = {}) {
    const { metadata } = await plane.client.request<RawNode>({
      method: "POST",
      path: NODES,
      body: { metadata: { name }, spec },
    });
    return metadata;
  }

  async function grant(kind: "role" | "clusterrole", resource: string, verbs: string) {
    const common = [resource, "--namespace=kube-system"];
    await plane.kubectl("create", kind, ...common, `--resource=${resource}`, `--verb=${verbs}`);
    await plane.kubectl(
      "create",
      `${kind}binding`,
      ...common,
      `--${kind}=${resource}`,
      "--serviceaccount=default:default",
    );
  }

  beforeAll(async () => {
    plane = await startControlPlane();
    serviceAccountToken = (await plane.kubectl("create", "token", "default")).trim();
    client = await clientWith(serviceAccountToken);
    link = open();
    await eventually(() => expect(link.nodes.health.state).toBe("forbidden"));
    await grant("role", "secrets", "get,create,update,delete");
    await grant("role", "leases", "get,create,update");
    await grant("clusterrole", "nodes", "list,watch,get,patch,delete");
    await eventually(() => expect(link.nodes.health.state).toBe("fresh"));
  }, 180_000);

  afterAll(async () => {
    link?.stop();
    await Promise.all(replicas.map((replica) => replica.stop()));
    for (const opened of clients) opened.close();
    await plane?.stop();
  });

  test("a Node is changed as asked, and then not written again", async () => {
    const node = await createNode("changed", { unschedulable: true, taints: [{ key: "old", effect: "NoSchedule" }] });
    const taint = { key: "new", value: "1", effect: "NoSchedule" } as const;
    const removeTaintKeys = ["old", "node.kubernetes.io/not-ready"];
    const change = {
      providerId: "lab://1",
      labels: { tier: "batch" },
      addTaints: [taint],
      removeTaintKeys,
      unschedulable: false,
    };
    await link.nodeWriter.update(node, change);
    const changed = await getNode("changed");
    expect([changed.spec, changed.metadata.labels]).toEqual([
      { providerID: "lab://1", taints: [taint] },
      { tier: "batch" },
    ]);
    await link.nodeWriter.update(node, { ...change, providerId: "lab://2" });
    expect(await getNode("changed")).toEqual(changed);
    await eventually(() => expect(link.nodes.byProviderId("lab://1")).toMatchObject([{ name: "changed" }]));
  });

  test("annotations are set and taken off one by one, and a cordon can depend on who has set one", async () => {
    const node = await createNode("marked");
    const annotations = { "kubellows.dev/hold": "disk", "kubellows.dev/progress": "Waiting", "example.com/a": "b" };
    await link.nodeWriter.update(node, { annotations });
    const untouched = { unschedulable: false, scaleDownDisabled: false };
    await link.nodeWriter.update(node, {
      unschedulable: true,
      annotations: { "kubellows.dev/progress": null },
      onlyIf: untouched,
    });
    await link.nodeWriter.update(node, { annotations: { "kubellows.dev/marks": "cordon" }, onlyIf: untouched });
    expect((await getNode("marked")).metadata.annotations).toEqual({
      "kubellows.dev/hold": "disk",
      "example.com/a": "b",
    });
    await eventually(() => expect(link.nodes.byName("marked")?.unschedulable).toBe(true));
    expect(link.nodes.byName("marked")?.annotations).toEqual({ "kubellows.dev/hold": "disk" });
  });

  test("taints that are added at the same time all stay", async () => {
    const node = await createNode("contended");
    const keys = ["a", "b", "c", "d", "e"];
    await Promise.all(keys.map((key) => link.nodeWriter.update(node, { addTaints: [{ key, effect: "NoSchedule" }] })));
    expect((await getNode("contended")).spec?.taints?.map(({ key }) => key)).toEqual(expect.arrayContaining(keys));
  });

  test("a Node that took over a name is neither changed nor deleted", async () => {
    const old = await createNode("reused");
    await link.nodeWriter.delete(old);
    await link.nodeWriter.delete(old);
    await link.nodeWriter.update(old, { labels: { a: "b" } });
    const { resourceVersion } = await createNode("reused");
    await link.nodeWriter.update(old, { labels: { a: "b" } });
    await link.nodeWriter.delete(old);
    expect((await getNode("reused")).metadata.resourceVersion).toBe(resourceVersion);
  });

  test("a join token authenticates with its groups until it is revoked", async () => {
    const token = await link.joinTokens.ensure("workers", "a", JOIN);
    const restarted = open();
    restarted.stop();
    expect(await restarted.joinTokens.ensure("workers", "a", JOIN)).toBe(token);
    const kubelet = await clientWith(token);
    const whoAmI = () =>
      kubelet.request({ method: "POST", path: "/apis/authentication.k8s.io/v1/selfsubjectreviews", body: {} });
    expect(await eventually(whoAmI)).toMatchObject({
      status: {
        userInfo: {
          username: `system:bootstrap:${token.slice(0, 6)}`,
          groups: ["system:bootstrappers", ...JOIN.groups, "system:authenticated"],
        },
      },
    });
    await restarted.joinTokens.revoke("workers", "a");
    // The API server remembers a good token for ten seconds.
    await eventually(() => expect(whoAmI()).rejects.toMatchObject({ status: 401 }), { intervalMs: 250 });
  });

  test("the Lease passes on when its holder stops, and when it is cut off", async () => {
    const start = async (identity: string) => {
      const own = await clientWith(serviceAccountToken);
      const options = {
        namespace: "kube-system",
        clusterName: "prod",
        clock: systemClock,
        log: silentLog,
        onChange() {},
      };
      const replica = electLeader({ ...options, client: own, identity, address: identity });
      replicas.push(replica);
      return Object.assign(replica, { cutOff: () => own.close() });
    };
    const a = await start("a");
    await eventually(() => expect(a.isLeader()).toBe(true));
    const b = await start("b");
    await eventually(() => expect([b.isLeader(), b.leaderAddress()]).toEqual([false, "a"]));

    await a.stop();
    const lease = await plane.kubectl(
      "get",
      "lease",
      "kubellows-prod",
      "--namespace=kube-system",
      "-o",
      "jsonpath={.spec.holderIdentity}",
    );
    expect(lease).not.toMatch(/^a_/);
    await eventually(() => expect(b.isLeader()).toBe(true));

    const c = await start("c");
    await eventually(() => expect(c.leaderAddress()).toBe("b"));
    b.cutOff();
    await eventually(() => expect(c.isLeader()).toBe(true));
    expect(b.isLeader()).toBe(false);
  });

  test("the Node index is stale while the API server is away, and catches up afterwards", async () => {
    await createNode("before");
    await eventually(() => expect(link.nodes.byName("before")).toBeDefined());
    await plane.stopApiServer();
    await eventually(() => expect(link.nodes.health.state).toBe("stale"));
    expect(link.nodes.byName("before")).toBeDefined();

    await plane.startApiServer();
    await plane.client.request({ method: "DELETE", path: `${NODES}/before` });
    await createNode("after");
    await eventually(() => {
      const { nodes } = link;
      expect([nodes.health.state, nodes.byName("before"), nodes.byName("after")?.name]).toEqual([
        "fresh",
        undefined,
        "after",
      ]);
    });
  }, 180_000);
});

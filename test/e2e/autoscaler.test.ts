import { describe, expect, jest, test } from "@jest/globals";
import { haveAutoscaler, startAutoscaler, type AutoscalerOptions } from "../support/autoscaler.js";
import { writeMutualTls } from "../support/certificates.js";
import { inTime, isReady, nameOf, taintKeysOf } from "../support/cluster-objects.js";
import { haveControlPlane } from "../support/control-plane.js";
import type { Kubellows } from "../support/kubellows-process.js";
import { freePort } from "../support/programs.js";
import { scratchDirectory } from "../support/scratch.js";
import { labGroup, useSimulatedCluster } from "../support/simulated-cluster.js";

jest.setTimeout(300_000);

(haveAutoscaler() && haveControlPlane() ? describe : describe.skip)("the real cluster-autoscaler", () => {
  const cluster = useSimulatedCluster();
  const autoscale = ({ address }: Kubellows, options: Partial<AutoscalerOptions> = {}) =>
    startAutoscaler({ kubeconfig: cluster.plane.kubeconfig, address, ...options });
  const membersOf = async (kubellows: Kubellows, id: string) =>
    (await kubellows.status()).groups.find((group) => group.id === id)?.members;
  const emptied = (kubellows: Kubellows, id: string) =>
    inTime(async () => expect(await membersOf(kubellows, id)).toEqual([]));

  test("scales a group from 0 to 3 and back, and the Nodes are removed", async () => {
    const template = {
      capacity: { cpu: 4, memory: "16Gi", "example.com/dongle": 1 },
      labels: { "example.com/tier": "batch" },
      taints: ["dedicated=batch:NoSchedule"],
    };
    const kubellows = await cluster.serve(cluster.settings([labGroup("plain"), labGroup("workers", { template })]));
    const autoscaler = await autoscale(kubellows);
    await cluster.objects.runPods("batch", 3, {
      nodeSelector: template.labels,
      tolerations: [{ key: "dedicated", value: "batch" }],
      containers: [{ name: "app", image: "example.com/app", resources: { limits: { "example.com/dongle": 1 } } }],
    });
    await cluster.objects.readyPods(3);
    await cluster.objects.readyNodes("workers", 3);

    await cluster.objects.scalePods("batch", 0);
    await cluster.objects.readyNodes("workers", 0);
    await emptied(kubellows, "workers");
    expect(autoscaler.scaleUps().at(-1)).toBe("workers=3");
    expect(await cluster.objects.nodes()).toEqual([]);
    expect(kubellows.logLines().filter(({ level }) => level !== "info")).toEqual([]);
    expect(autoscaler.complaints()).toEqual([]);
  });

  test("scales up and down by its own flags when the options reply is UNIMPLEMENTED", async () => {
    const kubellows = await cluster.serve({
      ...cluster.settings([labGroup("workers")]),
      server: { shortOptionsReply: true },
    });
    const autoscaler = await autoscale(kubellows);
    await cluster.objects.runPods("app", 2);
    await cluster.objects.readyPods(2);
    await cluster.objects.scalePods("app", 0);
    await emptied(kubellows, "workers");
    expect(autoscaler.complaints()).toEqual([]);
    expect(autoscaler.lines(/(Failed to|Couldn't) get.*options|Not implemented/i)).toEqual([]);
  });

  test.each(["machines", "scaling-group"])("falls back from a sold-out group of kind %s", async (kind) => {
    // The default expanders differ between releases. This one prefers the group that fits the pod best.
    const flags = { expander: "least-waste" };
    const large = { template: { capacity: { cpu: 5, memory: "64Gi" } } };
    const groups = [labGroup("sold-out", { machine: { quota: 0 } }), labGroup("large", large)];
    const kubellows = await cluster.serve(cluster.settings(groups, { kind }));
    const autoscaler = await autoscale(kubellows, { flags });
    await cluster.objects.runPods("app", 1);

    await cluster.objects.readyPods(1);
    await emptied(kubellows, "sold-out");
    expect(autoscaler.scaleUps()).toEqual(["sold-out=1", "large=1"]);
    expect(autoscaler.lines(/Disabling scale-up/)).toEqual([
      expect.stringMatching(/sold-out.*OutOfResource.*out-of-capacity/),
    ]);
    expect(autoscaler.complaints()).toEqual([]);
  });

  test("picks the cheapest group with the price expander", async () => {
    const prices = { dear: 0.9, cheap: 0.1, middling: 0.5 };
    const groups = Object.entries(prices).map(([id, pricePerHour]) => labGroup(id, { pricePerHour }));
    const autoscaler = await autoscale(await cluster.serve(cluster.settings(groups)), { flags: { expander: "price" } });
    await cluster.objects.runPods("app", 1);

    await cluster.objects.readyPods(1);
    expect(autoscaler.scaleUps()).toEqual(["cheap=1"]);
    // The pod asks for three cores at 0.03 and one GiB at 0.004.
    expect(autoscaler.lines(/price-expander/)).toEqual([
      expect.stringContaining("all_nodes_price=0.100000 pods_price=0.094000"),
    ]);
    expect(autoscaler.complaints()).toEqual([]);
  });

  test("scales over mutual TLS, but not with a certificate that is not on the list", async () => {
    const tls = await writeMutualTls(scratchDirectory());
    const serveFor = (client: string) =>
      cluster.serve({
        ...cluster.settings([labGroup("workers")]),
        server: { tls: tls.server, allowedClients: [client] },
      });
    await cluster.objects.runPods("app", 1);

    const closed = await serveFor("someone-else");
    const refused = await autoscale(closed, { tls: tls.client });
    await refused.loops(3);
    expect(refused.complaints()).not.toEqual([]);
    expect(await membersOf(closed, "workers")).toEqual([]);
    await Promise.all([refused.stop(), closed.stop()]);

    const autoscaler = await autoscale(await serveFor("cluster-autoscaler"), { tls: tls.client });
    await cluster.objects.readyPods(1);
    expect(autoscaler.complaints()).toEqual([]);
  });

  test("obeys a group's own options, and its flags in the other groups", async () => {
    const groups = [labGroup("eager", { autoscaling: { scaleDownUnneededTime: "1s" } }), labGroup("patient")];
    const kubellows = await cluster.serve(cluster.settings(groups));
    await inTime(() => kubellows.client.increaseSize("patient", 1));
    await cluster.objects.readyNodes("patient", 1);
    await kubellows.client.increaseSize("eager", 1);
    await cluster.objects.readyNodes("eager", 1);

    const autoscaler = await autoscale(kubellows, { flags: { "scale-down-unneeded-time": "1h" } });
    await cluster.objects.readyNodes("eager", 0);
    await autoscaler.loops(4);
    expect(await membersOf(kubellows, "patient")).toMatchObject([{ phase: "joined" }]);
    expect(autoscaler.complaints()).toEqual([]);
  });

  test("gets exactly the machines it asked for when kubellows is killed in mid scale-up", async () => {
    const settings = cluster.settings([labGroup("workers")], { callDelay: "1s", bootDelay: "2s" });
    const first = await cluster.serve({
      ...settings,
      drivers: { lab: { ...settings.drivers.lab, concurrency: 1 } },
      server: { address: `127.0.0.1:${await freePort()}` },
    });
    await cluster.objects.runPods("app", 3);
    await inTime(async () => expect(await cluster.objects.pods()).toHaveLength(3));
    const autoscaler = await autoscale(first);
    const asked = await inTime(async () => {
      const members = (await membersOf(first, "workers")) ?? [];
      expect(members).toHaveLength(3);
      expect(members.map(({ phase }) => phase)).not.toEqual(["requested", "requested", "requested"]);
      return members.map(({ name }) => name).sort();
    });
    await first.stop("SIGKILL");
    expect((await cluster.objects.nodes()).length).toBeLessThan(3);
    await inTime(() => expect(autoscaler.complaints()).not.toEqual([]));

    const second = await cluster.serve(first.configFile);
    await cluster.objects.readyPods(3);
    expect((await cluster.objects.nodes()).map(nameOf).sort()).toEqual(asked);
    await cluster.objects.scalePods("app", 0);
    await cluster.objects.readyNodes("workers", 0);
    expect((await second.status()).groups).toMatchObject([{ targetSize: 0, unmatched: [] }]);
    expect(autoscaler.scaleUps().at(-1)).toBe("workers=3");
  });

  test("switches exactly one of six hosts on, off and on again after it has restarted", async () => {
    const hosts = [1, 2, 3, 4, 5, 6].map((number) => ({ name: `rack-${number}` }));
    // The autoscaler gets several looks at a host that is booting, while its old Node is still not Ready.
    const options = { kind: "pool", bootDelay: "3s" };
    const kubellows = await cluster.serve(cluster.settings([labGroup("metal", { machine: { hosts } })], options));
    const allOff = async () => {
      await cluster.objects.scalePods("app", 0);
      await emptied(kubellows, "metal");
      await inTime(async () => expect((await cluster.objects.nodes()).filter(isReady)).toEqual([]));
    };
    const uids = async () => (await cluster.objects.nodes()).map(({ metadata }) => metadata?.uid);
    const before = await autoscale(kubellows);
    await cluster.objects.runPods("app", 6);
    await cluster.objects.readyPods(6);
    const kept = await uids();
    await allOff();
    await before.stop();

    const autoscaler = await autoscale(kubellows);
    await autoscaler.loops(3);
    for (const node of await cluster.objects.nodes()) {
      expect(taintKeysOf(node)).toContain("ToBeDeletedByClusterAutoscaler");
    }
    for (const round of [1, 2]) {
      await cluster.objects.scalePods("app", 1);
      const [pod] = await cluster.objects.readyPods(1);
      await autoscaler.loops(3);
      expect((await cluster.objects.nodes()).filter(isReady).map(nameOf)).toEqual([pod.spec?.nodeName]);
      expect(autoscaler.scaleUps()).toEqual(Array(round).fill("metal=1"));
      await allOff();
    }
    expect(await uids()).toEqual(kept);
    expect([...before.complaints(), ...autoscaler.complaints()]).toEqual([]);
  });

  test("scales a scaling group from 0 to 2 and back", async () => {
    const kubellows = await cluster.serve(cluster.settings([labGroup("fleet")], { kind: "scaling-group" }));
    const autoscaler = await autoscale(kubellows);
    await cluster.objects.runPods("app", 2);
    await cluster.objects.readyPods(2);
    await cluster.objects.readyNodes("fleet", 2);

    await cluster.objects.scalePods("app", 0);
    await cluster.objects.readyNodes("fleet", 0);
    await emptied(kubellows, "fleet");
    await autoscaler.loops(4);
    expect((await kubellows.status()).groups).toMatchObject([{ targetSize: 0, members: [], unmatched: [] }]);
    expect(autoscaler.scaleUps().at(-1)).toBe("fleet=2");
    expect(autoscaler.complaints()).toEqual([]);
  });
});

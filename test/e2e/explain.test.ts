import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, jest, test } from "@jest/globals";
import type { Browser } from "playwright-core";
import { packagePath } from "../../src/support/package-path.js";
import { launchBrowser } from "../support/browser.js";
import { inTime, nameOf } from "../support/cluster-objects.js";
import { haveControlPlane } from "../support/control-plane.js";
import { runKubellows, spawnKubellows, writeConfig, type Kubellows } from "../support/kubellows-process.js";
import { havePrograms } from "../support/programs.js";
import { fakeNode, providerClient } from "../support/provider-client.js";
import { scratchDirectory } from "../support/scratch.js";
import { labGroup, useSimulatedCluster } from "../support/simulated-cluster.js";

jest.setTimeout(300_000);

const run = async (program: string, ...args: string[]) => (await promisify(execFile)(program, args)).stdout;
const needing = (cpu: string) => ({
  containers: [{ name: "app", image: "example.com/app", resources: { requests: { cpu } } }],
});

(haveControlPlane() && havePrograms("grpcurl", "chromium") ? describe : describe.skip)("a waiting pod", () => {
  const cluster = useSimulatedCluster();
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  }, 120_000);
  afterAll(() => browser.close());

  const command = async ({ address }: Kubellows, ...args: string[]) =>
    (await runKubellows([...args, "--address", address])).stdout;
  const grpcurl = async ({ address }: Kubellows, method: string, request: object) =>
    JSON.parse(
      await run("grpcurl", "-plaintext", "-d", JSON.stringify(request), address, `kubellows.v1.Status/${method}`),
    );

  /** Waits for the verdict in status, and then finds the same one by the command, by grpcurl and on the page. */
  async function expectEverywhere(kubellows: Kubellows, pod: string, id: string, reason: string, text: string) {
    const verdict = { id, reason, message: expect.stringContaining(text) };
    await inTime(async () => {
      const entry = (await kubellows.status()).unscheduled.find(({ examplePods }) => examplePods.includes(pod));
      expect(entry?.groups).toContainEqual(verdict);
    });
    const printed = await command(kubellows, "explain", "pod", `default/${pod}`);
    expect(printed.split("\n").find((line) => line.startsWith(`${id} `))).toMatch(new RegExp(`${reason} .*${text}`));
    expect((await grpcurl(kubellows, "ExplainPod", { name: `default/${pod}` })).groups).toContainEqual(verdict);
    const page = await browser.newPage();
    await page.goto(kubellows.httpUrl);
    await inTime(async () => expect(await page.textContent("body")).toContain(text));
    await page.close();
    return printed;
  }

  test("that no group takes is told why by each", async () => {
    const tainted = { template: { capacity: { cpu: 16, memory: "16Gi" }, taints: ["dedicated=batch:NoSchedule"] } };
    const kubellows = await cluster.serve(cluster.settings([labGroup("small"), labGroup("batch", tainted)]));
    const labels = { app: "agent" };
    const template = {
      metadata: { labels },
      spec: { ...needing("500m"), nodeSelector: { "kubellows.dev/group": "small" } },
    };
    const body = { metadata: { name: "agent" }, spec: { selector: { matchLabels: labels }, template } };
    await cluster.plane.client.request({ method: "POST", path: "/apis/apps/v1/namespaces/default/daemonsets", body });
    await cluster.objects.createPod("large", needing("6"));

    const printed = await expectEverywhere(
      kubellows,
      "large",
      "small",
      "TooLarge",
      "needs 6 CPUs, a node has 3.5 free",
    );
    expect(printed).toMatch(/No group takes it[^]*batch +Taint +.*dedicated=batch:NoSchedule[^]*What would help/);
  });

  test("whose group fails is told of the failure after the failed member has gone", async () => {
    const kubellows = await cluster.serve(cluster.settings([labGroup("sold-out", { machine: { quota: 0 } })]));
    const group = async () => (await kubellows.status()).groups[0];
    await cluster.objects.createPod("app", needing("1"));
    // As the autoscaler does.
    await kubellows.client.increaseSize("sold-out", 1);
    await inTime(async () => expect((await group()).members).toMatchObject([{ phase: "failed" }]));
    await kubellows.client.deleteNodes("sold-out", [fakeNode((await group()).members[0].instanceId, "create-error")]);
    await inTime(async () => expect((await group()).members).toEqual([]));

    await expectEverywhere(kubellows, "app", "sold-out", "Failing", "the last new member failed");
    expect(await command(kubellows, "status", "sold-out")).toMatch(/^CanGrow +False +OutOfCapacity /m);
    expect((await kubellows.client.nodeGroups())[0].debug).toMatch(/cannot grow \(out-of-capacity.*1 pod waiting/);
    const metrics = await (await fetch(`${kubellows.httpUrl}/metrics`)).text();
    for (const what of ["created", "failed", "removed"])
      expect(metrics).toContain(`kubellows_members_${what}_total{group="sold-out"} 1\n`);
  });

  test("whose volume is on a host that is off is told so, and gets that very host with wakeForPinnedPods", async () => {
    const directory = scratchDirectory();
    const machine = { hosts: ["h1", "h2", "h3"].map((name) => ({ name })) };
    const configure = (wakeForPinnedPods: boolean) =>
      writeConfig(
        cluster.settings([labGroup("metal", { machine, maxSize: 3, wakeForPinnedPods })], { kind: "pool" }),
        directory,
      );
    const kubellows = await cluster.serve(configure(false));
    const matchExpressions = [{ key: "kubernetes.io/hostname", operator: "In", values: ["h2"] }];
    await cluster.objects.bindVolume("data", {
      spec: { nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } } },
    });
    await cluster.objects.createPod("db", {
      ...needing("1"),
      volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }],
    });
    const printed = await expectEverywhere(kubellows, "db", "metal", "Volume", "needs the host h2, which is off");
    expect(printed).toContain("wakeForPinnedPods: true");
    expect(await cluster.objects.nodes()).toEqual([]);

    configure(true);
    kubellows.child.kill("SIGHUP");
    expect(await cluster.objects.readyPods(1)).toMatchObject([{ spec: { nodeName: "h2" } }]);
    expect((await cluster.objects.nodes()).map(nameOf)).toEqual(["h2"]);
    await inTime(async () =>
      expect((await grpcurl(kubellows, "ExplainNode", { name: "h2" })).reasons).toMatchObject([
        { reason: "NotReplicated" },
      ]),
    );
    expect(await command(kubellows, "explain", "node", "h2")).toContain("Node h2 of metal: It stays: NotReplicated.");
  });
});

(havePrograms("grpcurl") ? test : test.skip)("the demo's commands scale up and down as they are printed", async () => {
  const demo = spawnKubellows(["demo", "--port", "0", "--http-port", "0"]);
  await inTime(() => expect(demo.output.stdout).toContain("Ctrl-C"));
  const lines = demo.output.stdout.split("\n");
  const type = (words: string) => {
    const line = lines.find((each) => each.includes(words))!;
    return run(
      "sh",
      "-c",
      line.replaceAll("npx kubellows", `'${process.execPath}' '${packagePath("dist/cli/main.js")}'`),
    );
  };
  const client = providerClient(/127\.0\.0\.1:\d+/.exec(lines[0])![0]);
  const gpuLine = async () => (await client.nodeGroups()).find(({ id }) => id === "gpu")?.debug;
  expect(await type("explain pod")).toContain("No group takes it.");
  await type("NodeGroupIncreaseSize");
  await inTime(async () => expect(await gpuLine()).toContain("2/2 nodes ready"));
  await type("NodeGroupDeleteNodes");
  await inTime(async () => expect(await gpuLine()).toContain("1/1 nodes ready"));
  client.close();
  expect(await demo.stop("SIGINT")).toBe(0);
});

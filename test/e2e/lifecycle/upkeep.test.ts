import { describe, expect, jest, test } from "@jest/globals";
import { inTime, isReady, nameOf } from "../../support/cluster-objects.js";
import { haveControlPlane } from "../../support/control-plane.js";
import { marksOn, useFleet } from "../../support/fleet.js";
import { runKubellows } from "../../support/kubellows-process.js";
import { labGroup } from "../../support/simulated-cluster.js";

jest.setTimeout(300_000);

(haveControlPlane() ? describe : describe.skip)("keeping a fleet, with the chart's rights and no autoscaler", () => {
  const fleet = useFleet();
  const { cluster } = fleet;
  const readyNodes = async () => (await cluster.objects.nodes()).filter(isReady);
  const hang = (name: string, how: string) =>
    cluster.plane.kubectl("annotate", "node", name, `kubellows.dev/simulated-hang=${how}`);

  test.each(["machines", "scaling-group", "pool"])("`replace --group` renews %s within the budget", async (kind) => {
    const { kubellows, names } = await fleet.busyGroup(2, { maxSize: 2 }, { kind });
    const seen = await fleet.record();

    const { exitCode, stdout } = await fleet.run("replace", "--group", "workers", "--wait");
    expect({ exitCode, stdout }).toMatchObject({ exitCode: 0 });
    for (const name of names) {
      expect(stdout).toContain(`${name}: Done`);
      const events = () =>
        cluster.plane.kubectl("get", "events", `--field-selector=involvedObject.name=${name}`, "--output=json");
      for (const step of ["Surging", "Draining", "Soaking", "Deleting"])
        await inTime(async () => expect(await events()).toContain(step));
    }
    await kubellows.settled(2);
    await cluster.objects.readyPods(2);
    await fleet.unmarked();
    expect(seen).toMatchObject({ mostNodes: 3, fewestReadyPods: 1 });
    if (kind !== "pool")
      expect((await cluster.objects.nodes()).filter((node) => names.includes(nameOf(node)))).toEqual([]);
    expect(kubellows.output.stderr).not.toMatch(/forbidden|"level":"error"/);
  });

  test("a pool with no spare host says so, and with maxUnavailable is renewed in place", async () => {
    const machine = { hosts: [{ name: "rack-1" }, { name: "rack-2" }] };
    const { kubellows, names } = await fleet.busyGroup(2, { machine, revision: "1" }, { kind: "pool" });
    const bootIds = () => Promise.all(names.map(async (name) => (await fleet.node(name)).status?.nodeInfo?.bootID));
    const before = await bootIds();
    const seen = await fleet.record();
    await kubellows.change({ revision: "2", replace: { outdated: true } });
    expect(await kubellows.rollout("Blocked")).toContain("set replace.maxUnavailable");
    await kubellows.change({ replace: { outdated: true, maxSurge: 0, maxUnavailable: 1 } });
    await kubellows.rollout("AllCurrent");
    await cluster.objects.readyPods(2);
    await fleet.unmarked();
    expect((await bootIds()).filter((id) => before.includes(id))).toEqual([]);
    expect(seen.fewestReadyPods).toBe(1);
  });

  test("a Node with a local volume goes only when it is asked for by name", async () => {
    const kubellows = await fleet.serve({ minSize: 1 });
    const [{ nodeName: name = "" }] = await kubellows.settled(1);
    const [metadata, accessModes] = [{ name: "disk" }, ["ReadWriteOnce"]];
    const matchExpressions = [{ key: "kubernetes.io/hostname", operator: "In", values: [name] }];
    const nodeAffinity = { required: { nodeSelectorTerms: [{ matchExpressions }] } };
    const create = (path: string, spec: object) =>
      cluster.plane.client.request({ method: "POST", path: `/api/v1/${path}`, body: { metadata, spec } });
    await create("persistentvolumes", {
      accessModes,
      capacity: { storage: 1 },
      local: { path: "/data" },
      nodeAffinity,
    });
    await create("namespaces/default/persistentvolumeclaims", {
      accessModes,
      volumeName: "disk",
      resources: { requests: { storage: 1 } },
    });
    await fleet.shop().deploy(1, { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "disk" } }] });
    await cluster.objects.readyPods(1);

    await fleet.run("replace", "--group", "workers");
    expect(await kubellows.rollout("Blocked")).toContain("the volume disk");
    expect(await fleet.run("replace", name, "--wait")).toMatchObject({ exitCode: 0 });
  });

  test("a dry run lists a rollout, which then survives SIGKILL at each step", async () => {
    const template = { ...labGroup("").template, startupTaints: ["example.com/cni:NoSchedule"] };
    const started = await fleet.busyGroup(2, { template, machine: { image: "v1" } }, { startupDelay: "0s" });
    let { kubellows } = started;
    const seen = await fleet.record();
    await kubellows.change({ revision: "2", machine: { image: "v2", startupDelay: "1h" } });
    await kubellows.rollout("Outdated");
    await kubellows.stop();
    kubellows.write({ replace: { outdated: true, soak: "1h" } });
    const { stdout } = await runKubellows(["serve", "--config", kubellows.configFile, "--dry-run"]);
    for (const name of started.names) expect(stdout).toContain(`would replace ${name}: Outdated`);

    kubellows = await kubellows.killAndRestart();
    await kubellows.step("Surging");
    await fleet.shop().allowDisruptions(0);
    // A start-up taint holds the surge, the budget holds the drain, and the soak is long.
    kubellows.write({ machine: { image: "v2" } });
    kubellows = await kubellows.killAndRestart();
    await kubellows.step("Draining");
    kubellows = await kubellows.killAndRestart();
    await fleet.shop().allowDisruptions(1);
    await kubellows.step("Soaking");
    kubellows.write({ replace: { outdated: true } });
    kubellows = await kubellows.killAndRestart();

    await kubellows.rollout("AllCurrent");
    await kubellows.settled(2);
    const nodes = await cluster.objects.readyNodes("workers", 2);
    expect(nodes.map(({ status }) => status?.nodeInfo?.osImage)).toEqual(["v2", "v2"]);
    await fleet.unmarked();
    expect([seen.nodeNames.size, seen.mostNodes, seen.fewestReadyPods]).toEqual([4, 3, 1]);
    expect(await kubellows.group()).toMatchObject({ unmatched: [] });
  });

  test("an image that breaks pods is rolled back after one machine, and the halt outlasts a restart", async () => {
    const { kubellows, names } = await fleet.busyGroup(2, { replace: { outdated: true, soak: "3s" } });
    const seen = await fleet.record();
    await kubellows.change({ machine: { image: "v2", pods: "crash" } });

    expect(await kubellows.rollout("Halted")).toContain("Deployment default/shop");
    await kubellows.settled(2);
    await cluster.objects.readyPods(2);
    expect((await cluster.objects.readyNodes("workers", 2)).map(nameOf).sort()).toEqual(names.sort());
    await fleet.unmarked();
    expect([seen.nodeNames.size, seen.fewestReadyPods]).toEqual([3, 1]);

    const restarted = await kubellows.killAndRestart();
    await restarted.rollout("Halted");
    const asked = await fleet.run("replace", names[0], "--wait");
    expect(asked).toMatchObject({ exitCode: 1, stdout: expect.stringMatching(/Halted: .*default\/shop/) });
    await restarted.change({ machine: { image: "v3" } });
    await restarted.rollout("AllCurrent");
  });

  test("an image that never joins halts the rollout after three machines, and the old member is untouched", async () => {
    const { kubellows, names } = await fleet.busyGroup(1, { replace: { outdated: true } });
    const seen = await fleet.record();
    await kubellows.change({ machine: { joins: false }, provisionTimeout: "2s" });
    expect(await kubellows.rollout("Halted")).toContain("3 new members in a row");
    expect(await kubellows.settled(1)).toMatchObject([{ nodeName: names[0] }]);
    await fleet.unmarked();
    expect(seen.fewestReadyPods).toBe(1);
  });

  test("a request says which budget blocks it, waits out a hold, and can be called off", async () => {
    const { kubellows, names } = await fleet.busyGroup(1, { replace: { soak: "1h" } });
    const [name] = names;
    await fleet.shop().allowDisruptions(0);
    const waiting = fleet.spawn("replace", name, "--wait");
    await inTime(() => expect(waiting.output.stdout).toMatch(/Waiting: .*PodDisruptionBudget shop/));
    await kubellows.rollout("Blocked");

    expect(await fleet.run("hold", name, "--wait")).toMatchObject({ exitCode: 0 });
    await fleet.shop().allowDisruptions(1);
    expect((await kubellows.group()).members).toMatchObject([{ held: true, cordoned: false }]);
    await fleet.run("release", name);
    await kubellows.step("Soaking");
    expect(marksOn(await fleet.node(name))).toContain("cordon");

    expect(await fleet.run("replace", name, "--cancel", "--wait")).toMatchObject({ exitCode: 0 });
    expect(await waiting.exited).toBe(1);
    await fleet.unmarked();
    expect((await readyNodes()).map(nameOf)).toContain(name);
  });

  test("`remove` drains a member at the minimum, which refills, and retires a group that has none", async () => {
    const { kubellows, names } = await fleet.busyGroup(2);
    expect(await fleet.run("remove", names[0], "--wait")).toMatchObject({ exitCode: 0 });
    expect((await kubellows.settled(2)).map(({ nodeName }) => nodeName)).not.toContain(names[0]);
    await cluster.objects.readyPods(2);

    await fleet.shop().remove();
    await kubellows.change({ minSize: 0, maxSize: 0 });
    expect(await kubellows.group()).toMatchObject({ aboveMaxSize: true });
    expect(await fleet.run("remove", "--group", "workers", "--wait")).toMatchObject({ exitCode: 0 });
    await kubellows.settled(0);
    expect(await cluster.objects.nodes()).toEqual([]);
  });

  test("a host that is held stays off, even below the minimum, until it is released", async () => {
    const machine = { hosts: [{ name: "rack-1" }] };
    const kubellows = await fleet.serve({ minSize: 1, machine }, { kind: "pool" });
    await kubellows.settled(1);
    await cluster.plane.kubectl("cordon", "rack-1");
    expect(await fleet.run("remove", "rack-1", "--wait")).toMatchObject({ exitCode: 0 });
    expect(await fleet.run("hold", "rack-1", "--reason", "new disk", "--wait")).toMatchObject({ exitCode: 0 });
    await cluster.plane.kubectl("uncordon", "rack-1");
    await inTime(async () => expect((await fleet.node("rack-1")).spec?.unschedulable).toBeUndefined());
    await inTime(async () =>
      expect(await kubellows.group()).toMatchObject({
        members: [],
        idleHosts: [{ obstacle: expect.stringMatching(/held/i) }],
      }),
    );
    await fleet.run("release", "rack-1");
    await kubellows.settled(1);
    await fleet.unmarked();
  });

  test.each(["machines", "pool"])("of %s, one that hangs is restarted and stays", async (kind) => {
    const { kubellows, names } = await fleet.busyGroup(1, { repair: { after: "1s" } }, { kind });
    const before = await fleet.node(names[0]);
    const seen = await fleet.record();
    await hang(names[0], "until-restart");
    await inTime(async () =>
      expect((await fleet.node(names[0])).status?.nodeInfo?.bootID).not.toBe(before.status?.nodeInfo?.bootID),
    );
    await kubellows.settled(1);
    await fleet.unmarked();
    expect(seen.nodeNames).toEqual(new Set(names));
  });

  test("one that a restart does not cure is replaced, although its pods can never end", async () => {
    const { kubellows, names } = await fleet.busyGroup(2, { repair: { after: "1s" } });
    await kubellows.change({ provisionTimeout: "8s" });
    await hang(names[0], "forever");
    await kubellows.step("Restarting");
    await inTime(async () => expect((await cluster.objects.nodes()).map(nameOf)).not.toContain(names[0]));
    expect((await kubellows.settled(2)).map(({ nodeName }) => nodeName)).toContain(names[1]);
    const livePods = async () => (await cluster.objects.pods()).filter(({ metadata }) => !metadata?.deletionTimestamp);
    await inTime(async () => expect((await livePods()).map(isReady)).toEqual([true, true]));
  });
});

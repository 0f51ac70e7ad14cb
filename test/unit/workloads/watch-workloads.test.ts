import { Worker, type WorkerOptions } from "node:worker_threads";
import { afterEach, beforeEach, describe, expect, it } from "@jest/globals";
import type { ClusterAccess } from "../../../src/cluster/api/credentials.js";
import { watchNodes } from "../../../src/cluster/nodes/watch-nodes.js";
import { watchWorkloads } from "../../../src/workloads/thread/watch-workloads.js";
import { eventually } from "../../support/eventually.js";
import { FakeApiServer, refuse, type RunningFakeApiServer } from "../../support/fake-api-server.js";
import { FakeClock } from "../../support/fake-clock.js";
import { recordingLog } from "../../support/log.js";
import { ago, crashing, ownedBy, pod, running, unschedulable } from "./pods.js";

const [PODS, NODES, BUDGETS] = ["/api/v1/pods", "/api/v1/nodes", "/apis/policy/v1/poddisruptionbudgets"];

describe("watching workloads", () => {
  let api: RunningFakeApiServer;
  let stop: () => void;
  const putNode = (status: string) =>
    api.put(NODES, { metadata: { name: "node-1" }, spec: {}, status: { conditions: [{ type: "Ready", status }] } });

  function start({
    forbiddenPath,
    credentials,
    refusedStarts = 0,
  }: { forbiddenPath?: string; refusedStarts?: number } & Partial<ClusterAccess> = {}) {
    api.intercept = (call, response) => call.path === forbiddenPath && refuse(response, 403, "Forbidden");
    const { log, lines } = recordingLog();
    const options = { client: api.client, clock: new FakeClock(), log };
    const nodes = watchNodes({ ...options, clock: new FakeClock() });
    const access = { ...api.client.access, ...(credentials && { credentials }) };
    const workers: Worker[] = [];
    const newWorker = (entry: string, settings: WorkerOptions) => {
      if (refusedStarts-- > 0) throw new Error("no threads here");
      const worker = new Worker(entry, settings);
      workers.push(worker);
      return worker;
    };
    const workloads = watchWorkloads({ ...options, access, nodes, newWorker });
    stop = () => [workloads, nodes].forEach((watch) => watch.stop());
    workloads.assignNodes("workers", ["node-1"]);
    const shows = (expected: string[]) =>
      eventually(() => {
        const { problems, blockers } = workloads.ofGroup("workers");
        expect([...problems.map((problem) => problem.class), ...blockers.map(({ reason }) => reason)]).toEqual(
          expected,
        );
      });
    return { workloads, shows, clock: options.clock, lines, workers };
  }

  beforeEach(async () => {
    api = await FakeApiServer.start();
    putNode("True");
    api.put(PODS, pod(crashing()));
  });
  afterEach(async () => {
    stop();
    await api.stop();
  });

  it("follows pods, budgets and Nodes", async () => {
    const { workloads, shows } = start();
    expect(workloads.health.state).toBe("unsynced");
    await eventually(() => expect(workloads.health.state).toBe("fresh"));
    await shows(["CrashLoop"]);
    expect(workloads.ofNode("node-1")).toEqual(workloads.ofGroup("workers"));
    api.put(BUDGETS, { metadata: { namespace: "shop", name: "api" }, spec: { selector: {} } });
    putNode("Unknown");
    await shows(["NodeLost", "NotEnoughPdb"]);
    api.remove(BUDGETS, "api");
    api.put(PODS, pod());
    putNode("False");
    await shows([]);
    api.remove(NODES, "node-1");
    await shows(["NodeLost"]);
  });

  it("names the unwell pods of a workload wherever they are, and counts those that a drain would move", async () => {
    const named = (name: string, metadata = {}) => ({ metadata: { name, ...metadata } });
    api.put(PODS, pod(running(), named("well")));
    api.put(PODS, pod(running(false), { ...named("unready"), spec: { nodeName: "elsewhere" } }));
    api.put(PODS, pod(crashing(), named("leaving", { deletionTimestamp: ago(0) })));
    api.put(PODS, pod(crashing(), named("other", ownedBy("StatefulSet", "db"))));
    api.put(PODS, pod({}, { ...named("finished"), status: { phase: "Succeeded" } }));
    api.put(PODS, pod(running(), named("daemon", ownedBy("DaemonSet", "logs"))));
    api.put(PODS, unschedulable("pending"));
    const { workloads } = start();
    const workload = "Deployment shop/api";
    const common = { namespace: "shop", uid: expect.stringMatching(/./), workload, ready: false };
    expect(new Set(await eventually(() => workloads.unwellPodsOf([workload])))).toEqual(
      new Set([
        { ...common, name: "api-1", nodeName: "node-1", error: "CrashLoop: exit code 1" },
        { ...common, name: "unready", nodeName: "elsewhere" },
        { ...common, name: "pending" },
      ]),
    );
    await eventually(() => expect(workloads.countOn("node-1")).toBe(3));
    api.put(PODS, pod());
    api.remove(PODS, "unready");
    await eventually(async () => expect(await workloads.unwellPodsOf([workload])).toMatchObject([{ name: "pending" }]));
  });

  it("calls no workload well while it cannot see pods, or when its thread dies before it answers", async () => {
    const { workloads, workers } = start({ forbiddenPath: PODS });
    await expect(workloads.unwellPodsOf(["Deployment shop/api"])).rejects.toThrow("the state of pods is not known");
    const ended = workers[0]?.terminate();
    await expect(workloads.unwellPodsOf([])).rejects.toThrow("does not answer");
    await ended;
  });

  it("stays fresh when only budgets are forbidden", async () => {
    const { workloads } = start({ forbiddenPath: BUDGETS });
    await eventually(() =>
      expect([workloads.health.state, workloads.budgetsHealth.state]).toEqual(["fresh", "forbidden"]),
    );
  });

  it.each([PODS, NODES])("is forbidden when %s is, and calls no node lost", async (path) => {
    const { workloads, shows } = start({ forbiddenPath: path });
    await eventually(() => expect(workloads.health.state).toBe("forbidden"));
    await shows(path === PODS ? [] : ["CrashLoop"]);
  });

  it("forgets a group that has no Nodes left", async () => {
    const { workloads, shows } = start();
    await shows(["CrashLoop"]);
    workloads.assignNodes("workers", []);
    await shows([]);
    expect(workloads.ofNode("node-1").pods.total).toBe(0);
  });

  it("uses the main thread's credentials, and says why there are none", async () => {
    let token: string | undefined = undefined;
    const { workloads, shows, lines } = start({
      credentials: () =>
        token ? Promise.resolve({ headers: { Authorization: token } }) : Promise.reject(new Error("logged out")),
    });
    const cause = `GET ${PODS}: cannot get credentials: logged out`;
    await eventually(() => expect(workloads.health).toEqual({ state: "unsynced", message: cause }));
    expect(lines).toContainEqual(expect.objectContaining({ level: "warn", path: PODS, error: cause }));
    token = "Bearer abc";
    await shows(["CrashLoop"]);
    expect(api.calls.find(({ path }) => path === PODS)?.headers.authorization).toBe(token);
  });

  it("tells the main thread which credentials were refused, so that it renews them", async () => {
    let authorization = "Bearer old";
    const credentials: ClusterAccess["credentials"] = (refused) => {
      if (refused?.authorization === "Bearer old") authorization = "Bearer new";
      return Promise.resolve({ headers: {}, authorization });
    };
    const { shows } = start({ credentials });
    api.intercept = ({ headers }, response) =>
      headers.authorization === "Bearer old" && refuse(response, 401, "Unauthorized");
    await shows(["CrashLoop"]);
    expect(authorization).toBe("Bearer new");
  });

  it("says so when its thread dies, and starts another that knows the groups and lost Nodes", async () => {
    putNode("Unknown");
    const { workloads, shows, clock, lines, workers } = start();
    await shows(["NodeLost"]);
    const changed = new Set<string>();
    workloads.subscribe(({ groupIds }) => groupIds.forEach((id) => changed.add(id)));
    await workers[0]?.terminate();
    expect(workloads.health).toEqual({ state: "unsynced", message: "the thread that watches pods failed: it exited" });
    expect([workloads.ofGroup("workers").problems, changed]).toEqual([[], new Set(["workers"])]);
    expect(lines).toContainEqual(expect.objectContaining({ level: "error", error: "it exited" }));

    await clock.advance(1000);
    await shows(["NodeLost"]);
    await eventually(() => expect(workloads.health.state).toBe("fresh"));
  });

  it("keeps trying when a thread cannot be started", async () => {
    const { workloads, shows, clock } = start({ refusedStarts: 2 });
    expect(workloads.health).toMatchObject({ message: "the thread that watches pods failed: no threads here" });
    await clock.advance(1000 + 2000);
    await shows(["CrashLoop"]);
  });

  it("is stale while its thread is silent", async () => {
    const { workloads, clock, workers } = start();
    await eventually(() => expect(workloads.health.state).toBe("fresh"));
    const [worker] = workers as [Worker];
    const listeners = worker.listeners("message") as (() => void)[];
    worker.on("message", () => {});
    for (const listener of listeners) worker.off("message", listener);
    await clock.advance(10_000);
    expect(workloads.health).toEqual({ state: "stale", message: "the thread that watches pods does not answer" });
    for (const listener of listeners) worker.on("message", listener);
    await eventually(() => expect(workloads.health.state).toBe("fresh"));
  });

  it("names the latest cause of an outage", async () => {
    const { workloads } = start();
    for (const code of [503, 401]) {
      api.intercept = (call, response) => call.path === PODS && refuse(response, code, "No");
      await eventually(() => expect(workloads.health).toMatchObject({ message: `GET ${PODS}: ${code} No` }));
    }
  });

  it("awaits a group's first summary, even an empty one, and no later one", async () => {
    const { workloads, shows } = start();
    await shows(["CrashLoop"]);
    workloads.assignNodes("workers", ["node-1", "node-2"]);
    workloads.assignNodes("idle", ["node-3"]);
    expect(["workers", "idle"].map((id) => workloads.isAwaited?.(id))).toEqual([false, true]);
    await eventually(() => expect(workloads.isAwaited?.("idle")).toBe(false));
    // The thread hears only of the second, which changes nothing.
    for (const names of [[], ["node-3"]]) workloads.assignNodes("idle", names);
    await eventually(() => expect(workloads.isAwaited?.("idle")).toBe(false));
  });

  it("ends its thread for good when it is stopped", async () => {
    const { shows, clock, workers } = start();
    await shows(["CrashLoop"]);
    stop();
    await eventually(() => expect(workers[0]?.threadId).toBe(-1));
    await clock.advance(10 * 60_000);
    expect(workers).toHaveLength(1);
  });

  it("logs a listener's exception instead of throwing it from a message handler", async () => {
    const { workloads, lines } = start();
    workloads.subscribe(() => {
      throw new Error("broken view");
    });
    await eventually(() =>
      expect(lines).toContainEqual(expect.objectContaining({ level: "error", error: "broken view" })),
    );
  });
});

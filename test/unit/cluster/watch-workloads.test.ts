import { afterEach, beforeEach, describe, expect, it } from "@jest/globals";
import { watchNodes } from "../../../src/cluster/watch-nodes.js";
import { watchWorkloads } from "../../../src/cluster/watch-workloads.js";
import { eventually } from "../../support/eventually.js";
import { FakeApiServer, refuse, type RunningFakeApiServer } from "../../support/fake-api-server.js";
import { FakeClock } from "../../support/fake-clock.js";
import { recordingLog } from "../../support/log.js";
import { crashing, pod } from "../workloads/pods.js";

const [PODS, NODES, BUDGETS] = ["/api/v1/pods", "/api/v1/nodes", "/apis/policy/v1/poddisruptionbudgets"];

describe("watching workloads", () => {
  let api: RunningFakeApiServer;
  let stop: () => void;
  const putNode = (status: string) =>
    api.put(NODES, { metadata: { name: "node-1" }, spec: {}, status: { conditions: [{ type: "Ready", status }] } });

  function start(forbiddenPath?: string) {
    api.intercept = (call, response) => call.path === forbiddenPath && refuse(response, 403, "Forbidden");
    const { log, lines } = recordingLog();
    const options = { client: api.client, clock: new FakeClock(), log };
    const nodes = watchNodes(options);
    const workloads = watchWorkloads({ ...options, nodes });
    stop = () => [workloads, nodes].forEach((watch) => watch.stop());
    workloads.assignNodes("workers", ["node-1"]);
    const shows = (expected: string[]) =>
      eventually(() => {
        const { problems, blockers } = workloads.ofGroup("workers");
        expect([...problems.map((problem) => problem.class), ...blockers.map(({ reason }) => reason)]).toEqual(
          expected,
        );
      });
    return { workloads, shows, clock: options.clock, lines };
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

  it("stays fresh when only budgets are forbidden", async () => {
    const { workloads } = start(BUDGETS);
    await eventually(() =>
      expect([workloads.health.state, workloads.budgetsHealth.state]).toEqual(["fresh", "forbidden"]),
    );
  });

  it.each([PODS, NODES])("is forbidden when %s is, and calls no node lost", async (path) => {
    const { workloads, shows } = start(path);
    await eventually(() => expect(workloads.health.state).toBe("forbidden"));
    await shows(path === PODS ? [] : ["CrashLoop"]);
  });

  it("logs a listener's exception instead of throwing it from a timer", async () => {
    const { workloads, clock, lines } = start();
    workloads.subscribe(() => {
      throw new Error("broken view");
    });
    await clock.advance(100);
    expect(lines).toContainEqual(expect.objectContaining({ level: "error", cause: "broken view" }));
  });
});

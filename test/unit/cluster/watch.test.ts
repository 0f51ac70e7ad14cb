import { afterEach, beforeEach, describe, expect, test } from "@jest/globals";
import type { KubeClient } from "../../../src/cluster/api/client.js";
import { watchResource, type WatchOptions } from "../../../src/cluster/watch/watch.js";
import { eventually } from "../../support/eventually.js";
import {
  answer,
  FakeApiServer,
  refuse,
  type ApiObject,
  type RunningFakeApiServer,
} from "../../support/fake-api-server.js";
import { FakeClock } from "../../support/fake-clock.js";
import { recordingLog } from "../../support/log.js";

const PODS = "/api/v1/pods";
let api: RunningFakeApiServer;
let clock: FakeClock;
let stop: () => void;

beforeEach(async () => {
  api = await FakeApiServer.start();
  clock = new FakeClock();
});

afterEach(async () => {
  stop();
  await api.stop();
});

const putPod = (name: string, phase = "Running") => api.put(PODS, { metadata: { name, namespace: "shop" }, phase });
const putPods = (count: number) => Array.from({ length: count }, (_, index) => putPod(`pod-${index}`));
const watchCalls = () => api.calls.filter(({ query }) => query.watch);
const listCalls = () => api.calls.filter(({ query }) => !query.watch && query.limit !== "1");

/** Lets time pass until the check holds. */
const inTime = (check: () => void, stepMs = 100) =>
  eventually(() => clock.advance(stepMs).then(check), { intervalMs: 2 });

function start(overrides: Partial<WatchOptions<ApiObject, { phase: unknown }>> = {}) {
  const { lines, log } = recordingLog();
  const changes: unknown[][] = [];
  const states: string[] = [];
  const seen = { opens: 0, chunks: 0, failedCalls: 0 };
  const countFailure = (error: unknown) => {
    seen.failedCalls++;
    throw error;
  };
  const client: KubeClient = {
    close: () => api.client.close(),
    request: <T>(request: Parameters<KubeClient["request"]>[0]) => api.client.request<T>(request).catch(countFailure),
    stream: (request, onOpen, onText) =>
      api.client.stream(
        request,
        () => {
          seen.opens++;
          onOpen();
        },
        (text) => {
          seen.chunks++;
          return onText(text);
        },
      ),
  };
  const watch = watchResource<ApiObject, { phase: unknown }>({
    client,
    clock,
    log,
    path: PODS,
    slim: ({ phase }) => ({ phase }),
    onChange: (key, before, after) => void changes.push([key, before?.phase, after?.phase]),
    onHealth: () => void states.push(watch.health.state),
    ...overrides,
  });
  stop = () => watch.stop();
  const opened = (count = 1) => eventually(() => expect(seen.opens).toBe(count), { intervalMs: 2 });
  return { watch, changes, states, lines, seen, opened };
}

describe("a watch", () => {
  test("lists in pages, and is fresh only after the last", async () => {
    putPods(250);
    const statesWhileListing = new Set();
    const { watch, opened } = start({
      query: { fieldSelector: "a=b" },
      onChange: () => statesWhileListing.add(watch.health.state),
    });
    await opened();
    expect([watch.records.size, watch.health.state, ...statesWhileListing]).toEqual([250, "fresh", "unsynced"]);
    expect(listCalls()).toHaveLength(3);
    expect(api.calls.map(({ query }) => query.fieldSelector)).toEqual(Array(4).fill("a=b"));
  });

  test("reports additions, changes and deletions, but not an equal record", async () => {
    const { changes, opened } = start();
    await opened();
    for (const phase of ["Pending", "Pending", "Running"]) putPod("a", phase);
    api.remove(PODS, "a");
    await eventually(() =>
      expect(changes).toEqual([
        ["shop/a", undefined, "Pending"],
        ["shop/a", "Pending", "Running"],
        ["shop/a", "Running", undefined],
      ]),
    );
  });

  test("can let events gather, and then takes them in large batches", async () => {
    const { watch, opened, seen } = start({ gatherMs: 100 });
    await opened();
    putPod("first");
    await eventually(() => expect(watch.records.size).toBe(1));
    const padding = "x".repeat(10_000);
    for (let i = 0; i < 600; i++) api.put(PODS, { metadata: { name: `pod-${i}` }, padding });
    await api.client.request({ method: "GET", path: `${PODS}/first` });
    expect([watch.records.size, seen.chunks]).toEqual([1, 1]);
    await inTime(() => expect(watch.records.size).toBe(601));
    expect([seen.opens, seen.chunks < 50]).toEqual([1, true]);
  });

  test("that lets events gather still notices a broken connection", async () => {
    const { watch, opened } = start({ gatherMs: 100 });
    await opened();
    api.breakConnections();
    await eventually(() =>
      expect(watch.health).toEqual({ state: "stale", message: `GET ${PODS}: the connection broke` }),
    );
  });

  test("lets the caller say what is equal", async () => {
    putPod("a", "Pending");
    const { changes, opened } = start({ equal: () => true });
    await opened();
    putPod("a");
    putPod("b");
    await eventually(() => expect(changes.map(([key]) => key)).toEqual(["shop/a", "shop/b"]));
  });

  test("joins lines and characters that are split over chunks", async () => {
    const { watch, seen, opened } = start();
    await opened();
    const object = { metadata: { name: "a", resourceVersion: "9" }, phase: "🚀" };
    const bytes = Buffer.from(`${JSON.stringify({ type: "ADDED", object })}\n`);
    const [stream] = api.watches.keys();
    stream?.write(bytes.subarray(0, -6));
    await eventually(() => expect(seen.chunks).toBe(1));
    stream?.write(bytes.subarray(-6));
    await eventually(() => expect(watch.records.get("a")).toEqual({ phase: "🚀" }));
  });

  test("goes on from a bookmark", async () => {
    const { seen, opened } = start();
    await opened();
    const [stream] = api.watches.keys();
    const { resourceVersion } = api.put("/api/v1/nodes", { metadata: { name: "elsewhere" } }).metadata;
    stream?.write(`${JSON.stringify({ type: "BOOKMARK", object: { metadata: { resourceVersion } } })}\n`);
    api.endWatches();
    await inTime(() => expect(seen.opens).toBe(2));
    expect(watchCalls()[1]?.query).toMatchObject({ resourceVersion, allowWatchBookmarks: "true" });
  });

  test("survives handlers that throw, and logs each cause once", async () => {
    putPods(3);
    const fail = () => {
      throw new Error("oops");
    };
    const { watch, lines, opened } = start({
      onChange: fail,
      onHealth: fail,
      slim: ({ phase }) => (phase === "Odd" ? fail() : { phase }),
    });
    await opened();
    putPod("odd", "Odd");
    putPod("last");
    await eventually(() => expect(watch.records.has("shop/last")).toBe(true));
    expect([watch.records.size, watch.health.state]).toEqual([4, "fresh"]);
    expect(lines.filter(({ level }) => level === "error")).toHaveLength(1);
  });

  test("that is stopped hangs up and is no longer fresh", async () => {
    const { watch, states, opened } = start();
    await opened();
    watch.stop();
    await eventually(() => expect(api.watches.size).toBe(0));
    await clock.advance(60_000);
    expect([watch.health.state, states, api.calls.length]).toEqual(["off", ["fresh"], 2]);
  });
});

describe("a second list", () => {
  test("follows a 410 and reports only what differs", async () => {
    putPods(3);
    const { watch, changes, states, opened } = start();
    await opened();
    changes.length = 0;
    api.breakConnections();
    api.remove(PODS, "pod-0");
    putPod("pod-1", "Failed");
    putPod("pod-3");
    api.compact();
    await inTime(() => expect(states).toEqual(["fresh", "stale", "fresh"]));
    expect(changes).toEqual([
      ["shop/pod-1", "Running", "Failed"],
      ["shop/pod-3", undefined, "Running"],
      ["shop/pod-0", "Running", undefined],
    ]);
    expect(watch.records.size).toBe(3);
  });

  test("follows an expired continue token, and drops what only the first one saw", async () => {
    putPods(250);
    api.intercept = ({ query }) => {
      if (!query.continue) return;
      api.intercept = undefined;
      api.remove(PODS, "pod-0");
      api.compact();
    };
    const { watch } = start();
    await inTime(() => expect(watch.health.state).toBe("fresh"));
    expect([watch.records.size, watch.records.has("shop/pod-0")]).toEqual([249, false]);
  });

  test.each([
    ["a line that is not JSON", "<html>"],
    [
      "a version from the future",
      JSON.stringify({ type: "ERROR", object: { code: 504, message: "Timeout: Too large resource version: 9" } }),
    ],
  ])("follows %s", async (_, line) => {
    const { states, opened } = start();
    await opened();
    for (const stream of api.watches.keys()) stream.write(`${line}\n`);
    await inTime(() => expect(states).toEqual(["fresh", "stale", "fresh"]));
    expect(listCalls()).toHaveLength(2);
  });

  test("follows a cluster that went back to an earlier version without saying so", async () => {
    putPods(3);
    const { watch, states, opened } = start();
    await opened();
    const restored = { metadata: { resourceVersion: "2" }, items: api.list(PODS).slice(0, 1) };
    api.intercept = ({ query }, response) =>
      query.watch ? (response.writeHead(200).flushHeaders(), true) : answer(response, 200, restored);
    api.endWatches();
    await inTime(() =>
      expect([states, [...watch.records.keys()]]).toEqual([["fresh", "stale", "fresh"], ["shop/pod-0"]]),
    );
  });

  test("that is answered with something else deletes nothing", async () => {
    putPod("a");
    const { watch, opened } = start();
    await opened();
    api.intercept = ({ query }, response) =>
      query.watch ? refuse(response, 410, "Gone") : query.limit !== "1" && answer(response, 200, {});
    api.endWatches();
    await inTime(() => expect(watch.health).toEqual({ state: "stale", message: "GET /api/v1/pods: not a list" }));
    expect(watch.records.size).toBe(1);
  });
});

describe("health", () => {
  test.each(["ends each watch", "never ends a watch"])("stays fresh in a quiet cluster that %s", async (server) => {
    const { states, lines, opened } = start();
    for (let round = 1; round <= 10; round++) {
      await opened(round);
      await clock.advance(server === "ends each watch" ? 5000 : 7000);
      if (server === "ends each watch") api.endWatches();
    }
    expect([states, lines.length, listCalls().length]).toEqual([["fresh"], 1, 1]);
  });

  test("stays fresh on one stream for as long as events come", async () => {
    const { watch, states, opened } = start();
    await opened();
    for (let count = 1; count <= 5; count++) {
      await clock.advance(6000);
      putPod(`pod-${count}`);
      await eventually(() => expect(watch.records.size).toBe(count), { intervalMs: 2 });
    }
    expect([states, api.calls.length]).toEqual([["fresh"], 2]);
  });

  test("a stream that silently died is replaced, and what it swallowed arrives", async () => {
    const { watch, states, opened } = start();
    await opened();
    api.watches.clear();
    putPod("missed");
    await clock.advance(7000);
    await eventually(() => expect(watch.records.has("shop/missed")).toBe(true));
    expect(states).toEqual(["fresh"]);
  });

  test("is stale ten seconds after the whole link falls silent", async () => {
    const { states, opened } = start();
    await opened();
    api.intercept = () => true;
    await clock.advance(9999);
    expect(states).toEqual(["fresh"]);
    await clock.advance(1);
    expect(states).toEqual(["fresh", "stale"]);
  });

  test.each([
    ["stale", "on waking from a pause", 60_000, 60_000],
    ["stale", "on waking from a suspend, which only the wall clock shows", 0, 60_000],
    ["fresh", "when the wall clock is set back", 0, -7_200_000],
  ])("is %s %s, before any timer has run", async (state, _when, monotonicMs, wallMs) => {
    let jumps = 0;
    const now = () => clock.now() + jumps * monotonicMs;
    const wallTime = () => clock.now() + jumps * wallMs;
    const { watch, opened } = start({ clock: { now, wallTime, after: clock.after.bind(clock) } });
    await opened();
    jumps = 1;
    expect(watch.health.state).toBe(state);
  });

  test("is stale while the server serves watches but cannot list", async () => {
    const { states, seen, opened } = start();
    await opened();
    api.intercept = ({ query }, response) => !query.watch && refuse(response, 500, "InternalError");
    await inTime(() => expect(seen.failedCalls).toBeGreaterThan(3), 1000);
    expect(states).toEqual(["fresh", "stale"]);
  });

  test("is stale from a broken connection until the backlog is in, which takes no list", async () => {
    const { watch, states, seen, opened } = start();
    await opened();
    api.breakConnections();
    putPod("meanwhile");
    await eventually(() => expect(states).toEqual(["fresh", "stale"]));
    await clock.advance(250);
    await eventually(() => expect(watch.records.size).toBe(1));
    expect(watch.health.state).toBe("stale");
    await clock.advance(1000);
    expect([watch.health.state, seen.opens, listCalls().length]).toEqual(["fresh", 2, 1]);
  });

  test("is forbidden, and logged once, until the permission is granted", async () => {
    api.intercept = (_, response) => refuse(response, 403, "Forbidden", "pods is forbidden");
    const { watch, lines } = start();
    await inTime(() => expect(api.calls.length).toBeGreaterThan(4), 1000);
    expect(watch.health).toEqual({ state: "forbidden", message: "GET /api/v1/pods: 403 pods is forbidden" });
    expect(lines).toHaveLength(1);
    api.intercept = undefined;
    await inTime(() => expect(watch.health.state).toBe("fresh"), 500);
  });

  test("waits as long as a 429 asks", async () => {
    api.intercept = (_, response) => refuse(response.setHeader("retry-after", 20), 429, "TooManyRequests");
    const { watch, states } = start();
    await eventually(() => expect(states).toEqual(["unsynced"]));
    const refusedAt = clock.now();
    api.intercept = undefined;
    await inTime(() => expect(watch.health.state).toBe("fresh"), 500);
    expect(clock.now() - refusedAt).toBeGreaterThanOrEqual(20_000);
  });

  test("watches that close at once are retried ever more slowly, and prove nothing", async () => {
    const openedAt: number[] = [];
    api.intercept = ({ query }, response) => Boolean(query.watch && openedAt.push(clock.now()) && response.end());
    const { states } = start();
    await inTime(() => expect(openedAt).toHaveLength(7), 100);
    expect((openedAt[6] ?? 0) - (openedAt[5] ?? 0)).toBeGreaterThanOrEqual(5000);
    expect(states).toEqual(["fresh", "stale"]);
  });
});

import { request, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { afterEach, expect, test } from "@jest/globals";
import { startHttpServer, type HttpServerOptions } from "../../../src/status/http/http-server.js";
import { eventually } from "../../support/eventually.js";
import { FakeClock } from "../../support/fake-clock.js";
import { historyWorld } from "../../support/history-world.js";
import { member, problem } from "../../support/status-world.js";

const stops: (() => Promise<void>)[] = [];
afterEach(() => Promise.all(stops.splice(0).map((stop) => stop())));

async function serve(overrides: Partial<HttpServerOptions> = {}) {
  const world = historyWorld(new FakeClock());
  world.groups.set("workers", [member("a")]);
  world.groups.set("gpu", []);
  await world.clock.advance(0);
  const config = { address: { host: "127.0.0.1", port: 0 }, status: true };
  const { port, stop } = await startHttpServer({
    config: () => config,
    model: () => world.model,
    history: () => world.history,
    isConfigured: () => true,
    ready: () => true,
    metrics: { render: async () => "up 1\n" },
    log: world.log,
    ...overrides,
  });
  stops.push(stop);
  const open = (path: string, method = "GET", headers = {}) =>
    new Promise<IncomingMessage>((resolve, reject) => {
      request({ host: "127.0.0.1", port, path, method, headers }, resolve).on("error", reject).end();
    });
  const call = async (...args: Parameters<typeof open>) => {
    const response = await open(...args);
    return { code: response.statusCode, headers: response.headers, body: await text(response) };
  };
  const codes = (...paths: string[]) => Promise.all(paths.map(async (path) => (await call(path)).code));
  return { ...world, config, port, open, call, codes };
}

test("/api/status gives every group, or the one that is named", async () => {
  const { call, workloads } = await serve();
  workloads.set("workers", { problems: [problem()] });
  expect(JSON.parse((await call("/api/status")).body)).toMatchObject({
    groups: [{ id: "workers", targetSize: 1, members: [{ name: "a" }], problems: [problem()] }, { id: "gpu" }],
    unscheduled: [],
  });
  expect(JSON.parse((await call("/api/status?group=gpu")).body)).toMatchObject({ groups: [{ id: "gpu" }] });
  expect(await call("/api/status?group=nope")).toMatchObject({ code: 404, body: "there is no group nope\n" });
});

test("/api/history gives a group's entries, and says what is wrong with a question", async () => {
  const { call, groups, clock } = await serve();
  groups.announce("gpu", "MemberJoined", { at: clock.wallTime(), member: "g" });
  expect(JSON.parse((await call("/api/history?group=gpu&since=1h")).body)).toEqual({
    entries: [expect.objectContaining({ time: "2030-01-01T00:00:00.000Z", group: "gpu", member: "g" })],
    omitted: 0,
    warnings: [],
  });
  expect(await call("/api/history?group=nope")).toMatchObject({ code: 404, body: expect.stringContaining("gpu") });
  expect(await call("/api/history?since=night")).toMatchObject({ code: 400, body: expect.stringContaining("12h") });
  expect(await call("/api/history?limit=-1")).toMatchObject({ code: 400, body: expect.stringContaining("limit") });
});

test("a poll of the page gets only what has changed since its cursor", async () => {
  const { call, groups, clock } = await serve();
  const poll = async (cursor: string) => JSON.parse((await call(`/api/page?cursor=${cursor}`)).body);
  const { cursor } = await poll("");
  expect(await poll(cursor)).toMatchObject({ groupIds: ["workers", "gpu"], groups: [] });
  groups.set("workers", [member("a"), member("b", { held: true })]);
  await clock.advance(0);
  expect((await poll(cursor)).groups).toMatchObject([{ id: "workers", facts: [{ name: "b", marks: ["held"] }] }]);
  expect((await poll("another-process.99")).groups).toMatchObject([{ facts: [{}, {}] }, { id: "gpu" }]);
});

test("a replica with no model is healthy, says why it is not ready, and has no status", async () => {
  const { call, codes } = await serve({ model: () => undefined, ready: () => "starting" });
  expect(await codes("/healthz", "/metrics", "/", "/api/status", "/api/events")).toEqual([200, 200, 200, 503, 503]);
  expect(await call("/readyz")).toMatchObject({ code: 503, body: "starting\n" });
});

test("switching http.status off leaves only probes and metrics", async () => {
  const { config, codes } = await serve();
  config.status = false;
  expect(await codes("/healthz", "/readyz", "/metrics")).toEqual([200, 200, 200]);
  expect(await codes("/", "/page/style.css", "/api/status", "/api/events")).toEqual([404, 404, 404, 404]);
});

test("the page may load nothing from elsewhere and run nothing inline", async () => {
  const { headers } = await (await serve()).call("/");
  expect(headers["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
  expect(headers["content-security-policy"]).not.toContain("unsafe");
});

test("no other file is served", async () => {
  const { codes } = await serve();
  const paths = ["/page/../../../package.json", "/page/%2e%2e/model.js", "/model.js", "/page/missing.js", "//"];
  expect(await codes(...paths)).toEqual(paths.map(() => 404));
});

test("only GET and HEAD are answered, and HEAD opens no stream", async () => {
  const { call } = await serve();
  expect(await call("/api/status", "POST")).toMatchObject({ code: 405, headers: { allow: "GET, HEAD" } });
  expect(await call("/api/events", "HEAD")).toMatchObject({ code: 200, body: "" });
});

test.each([
  ["localhost:8087", 200],
  ["[::1]:8087", 200],
  ["127.0.0.1", 200],
  ["rebound.example:8087", 403],
  ["127.0.0.1.rebound.example", 403],
])("on loopback, the host name %s gets %d", async (host, code) => {
  expect((await (await serve()).call("/api/status", "GET", { host })).code).toBe(code);
});

test("a request that fails gets a 500 and is logged", async () => {
  const { call, lines } = await serve({ metrics: { render: () => Promise.reject(new Error("broken")) } });
  expect(await call("/metrics")).toMatchObject({ code: 500, body: "internal error\n" });
  expect(lines.at(-1)).toMatchObject({ error: "broken" });
});

test("an address that is taken is an error that names the setting", async () => {
  const { port } = await serve();
  const config = () => ({ address: { host: "127.0.0.1", port }, status: true });
  await expect(serve({ config })).rejects.toThrow(/http\.address.*EADDRINUSE/);
});

test("the event stream gives the state, each changed group and a heartbeat, and ends with the model", async () => {
  const { open, groups, clock, model } = await serve();
  const response = await open("/api/events");
  let received = "";
  response.setEncoding("utf8").on("data", (chunk: string) => (received += chunk));
  await eventually(() => expect(received).toContain("\n\n"));
  groups.set("gpu", [member("g")]);
  await eventually(async () => {
    await clock.advance(5000);
    expect(received).toMatch(/event: change.*event: alive/s);
  });
  const [state, change] = [...received.matchAll(/^data: (\{".*)$/gm)].map(([, json = ""]) => JSON.parse(json));
  expect(state.groups).toHaveLength(2);
  expect(change.groups).toMatchObject([
    { id: "gpu", tiles: [{ name: "g", state: "ready" }], history: [{ target: 1 }] },
  ]);
  model.stop();
  await eventually(() => expect(response.complete).toBe(true));
});

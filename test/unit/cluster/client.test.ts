import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { connect as connectTcp, createServer as createTcpServer, type AddressInfo, type Socket } from "node:net";
import { join } from "node:path";
import type { TLSSocket } from "node:tls";
import { inspect } from "node:util";
import { afterEach, beforeEach, describe, expect, jest, test } from "@jest/globals";
import { type KubeClient } from "../../../src/cluster/api/client.js";
import { connectCluster } from "../../../src/cluster/api/connect-cluster.js";
import { certificateAuthority, writeKeyPair } from "../../support/certificates.js";
import { eventually } from "../../support/eventually.js";
import {
  answer,
  FakeApiServer,
  refuse,
  writeKubeconfig,
  type RunningFakeApiServer,
} from "../../support/fake-api-server.js";
import { scratchDirectory } from "../../support/scratch.js";

const LIST = { method: "GET", path: "/api/v1/nodes" } as const;
let api: RunningFakeApiServer;
const clients: KubeClient[] = [];

beforeEach(async () => {
  api = await FakeApiServer.start();
});

afterEach(async () => {
  jest.restoreAllMocks();
  for (const client of clients.splice(0)) client.close();
  await api.stop();
});

async function connect(path: string) {
  const client = await connectCluster({ connection: { kind: "kubeconfig", path } });
  clients.push(client);
  return client;
}

const failureOf = (call: Promise<unknown>) =>
  call.then(
    () => "no failure",
    (error: unknown) => inspect(error),
  );

describe("a call", () => {
  test("goes under the server's path prefix, with its query and body", async () => {
    api.intercept = (_, response) => answer(response, 200, { ok: true });
    const client = await connect(writeKubeconfig({ server: `${api.url}/k8s/c-1/` }));
    const query = { labelSelector: "a=b&c", unset: undefined };
    expect(await client.request({ method: "PATCH", path: "/api/v1/nodes/a", query, body: { é: 1 } })).toEqual({
      ok: true,
    });
    expect(api.calls).toMatchObject([
      { path: "/k8s/c-1/api/v1/nodes/a", body: { é: 1 }, headers: { "content-type": "application/merge-patch+json" } },
    ]);
    expect(api.calls[0]?.query).toEqual({ labelSelector: "a=b&c" });
  });

  test("reuses the connection of the one before", async () => {
    const sockets = new Set();
    api.intercept = (_, response) => void sockets.add(response.socket);
    for (let call = 0; call < 3; call++) await api.client.request(LIST);
    expect(sockets.size).toBe(1);
  });

  test("that is refused names the verb, the path and the server's message", async () => {
    api.intercept = (_, response) =>
      refuse(response.setHeader("retry-after", 60), 429, "TooManyRequests", "slow\ndown");
    await expect(api.client.request(LIST)).rejects.toMatchObject({
      message: "GET /api/v1/nodes: 429 slow down",
      status: 429,
      reason: "TooManyRequests",
      retryAfterMs: 60_000,
    });
  });

  test.each([200, 502])("never quotes an answer with status %i that is not JSON", async (status) => {
    api.intercept = ({ headers }, response) => Boolean(response.writeHead(status).end(headers.authorization));
    const client = await connect(writeKubeconfig({ server: api.url }, { token: "hunter2" }));
    const failure = await failureOf(client.request(LIST));
    expect(failure).toMatch(/GET \/api\/v1\/nodes: (502 Bad Gateway|the answer is not JSON)/);
    expect(failure).not.toContain("hunter2");
  });

  test.each(["headers", "the end of the body"])("times out while it waits for %s", async (missing) => {
    api.intercept = (_, response) => {
      if (missing !== "headers") response.write("{");
      return true;
    };
    await expect(api.client.request({ ...LIST, timeoutMs: 200 })).rejects.toMatchObject({
      message: "GET /api/v1/nodes: no answer within 200ms",
      status: 0,
    });
  });

  test("ends with its signal's reason, or when the client is closed", async () => {
    api.intercept = () => true;
    const caller = new AbortController();
    const failures = [api.client.request({ ...LIST, signal: caller.signal }), api.client.request(LIST)].map(failureOf);
    await eventually(() => expect(api.calls).toHaveLength(2));
    caller.abort(new Error("changed my mind"));
    expect(await failures[0]).toContain("changed my mind");
    api.client.close();
    expect(await failures[1]).toContain("the client is closed");
    await expect(api.client.request(LIST)).rejects.toThrow("the client is closed");
  });

  test("on a connection that the server has just closed is repeated only if it is a read", async () => {
    const resetOnce = () => {
      api.intercept = (_, response) => {
        api.intercept = undefined;
        return Boolean(response.destroy());
      };
    };
    await api.client.request(LIST);
    resetOnce();
    expect(await api.client.request(LIST)).toMatchObject({ items: [] });
    resetOnce();
    await expect(api.client.request({ ...LIST, method: "POST", body: {} })).rejects.toMatchObject({ status: 0 });
    expect(api.writes).toHaveLength(1);
  });
});

describe("a call that is told to come back later", () => {
  const WRITE = { ...LIST, method: "POST", body: { metadata: { name: "a" } } } as const;
  function refuseFirst(count: number, status: number, retryAfter?: number) {
    api.intercept = (_, response) => {
      if (api.calls.length > count) return false;
      if (retryAfter !== undefined) response.setHeader("retry-after", retryAfter);
      return refuse(response, status, "Busy");
    };
  }

  test("waits as long as it was asked to", async () => {
    refuseFirst(1, 429, 1);
    const start = performance.now();
    expect(await api.client.request(LIST)).toMatchObject({ items: [] });
    expect(performance.now() - start).toBeGreaterThan(990);
  });

  test.each([
    [WRITE, 429],
    [WRITE, 503],
    [LIST, 504],
  ])("is repeated if it is %j and got a %i", async (request, status) => {
    refuseFirst(2, status, 0);
    await api.client.request(request);
    expect(api.calls.map(({ body }) => body)).toEqual(Array(3).fill("body" in request ? request.body : undefined));
  });

  test.each([
    ["may have been carried out", WRITE, 504, 0],
    ["expects a refusal", { ...WRITE, expectsRefusal: true }, 429, 0],
    ["has no time to wait", LIST, 429, 60],
    ["was not told when", LIST, 429, undefined],
  ])("fails at once if it %s", async (_, request, status, retryAfter) => {
    refuseFirst(1, status, retryAfter);
    await expect(api.client.request(request)).rejects.toMatchObject({ status });
    expect(api.calls).toHaveLength(1);
  });

  test("gives up after ten tries", async () => {
    refuseFirst(Infinity, 429, 0);
    await expect(api.client.request({ ...LIST, timeoutMs: 60_000 })).rejects.toMatchObject({ status: 429 });
    expect(api.calls).toHaveLength(10);
  });

  test("stops waiting when its caller does", async () => {
    refuseFirst(1, 429, 50);
    const caller = new AbortController();
    const failure = failureOf(api.client.request({ ...LIST, timeoutMs: 60_000, signal: caller.signal }));
    await eventually(() => expect(api.calls).toHaveLength(1));
    caller.abort(new Error("changed my mind"));
    expect(await failure).toContain("changed my mind");
  });
});

describe("a proxy", () => {
  /** What each kind of proxy answers before it passes bytes on. */
  const HANDSHAKES = {
    http: [Buffer.from("HTTP/1.1 200 OK\r\n\r\n")],
    socks5: [Buffer.from([5, 0]), Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0])],
  };

  test.each(["http", "socks5"] as const)("of the kind %s carries calls with their certificates", async (kind) => {
    const authority = await certificateAuthority();
    const server = createServer(
      { ...(await authority.issue()), ca: authority.cert, requestCert: true },
      (request, response) => answer(response, 200, (request.socket as TLSSocket).getPeerCertificate().subject.CN),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    const { port } = server.address() as AddressInfo;
    const tunnels: Socket[] = [];
    async function tunnel(socket: Socket) {
      tunnels.push(socket.on("error", () => {}));
      for (const reply of HANDSHAKES[kind]) await once(socket, "data").then(() => socket.write(reply));
      socket.pipe(connectTcp(port, "127.0.0.1").on("error", () => {})).pipe(socket);
    }
    const proxy = createTcpServer((socket) => void tunnel(socket));
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    try {
      const { cert, key } = await authority.issue({ commonName: "me" });
      const cluster = {
        server: `https://127.0.0.1:${port}`,
        "certificate-authority-data": btoa(authority.cert),
        "proxy-url": `${kind}://127.0.0.1:${(proxy.address() as AddressInfo).port}`,
      };
      const user = { "client-certificate-data": btoa(cert), "client-key-data": btoa(key) };
      const client = await connect(writeKubeconfig(cluster, user));
      expect([await client.request(LIST), await client.request(LIST)]).toEqual(["me", "me"]);
      expect(tunnels).toHaveLength(1);
    } finally {
      proxy.close();
      server.close().closeAllConnections();
    }
  });
});

describe("authentication", () => {
  const idToken = ["{}", '{"exp":99999999999}', "s"].map((part) => Buffer.from(part).toString("base64url")).join(".");
  const cached = { "access-token": "abc", expiry: "2999-01-01T00:00:00Z" };

  test.each([
    [
      { token: "abc\n", as: "ops" },
      { authorization: "Bearer abc", "impersonate-user": "ops" },
    ],
    [{ username: "me", password: "pw" }, { authorization: `Basic ${btoa("me:pw")}` }],
    [{ "auth-provider": { name: "oidc", config: { "id-token": idToken } } }, { authorization: `Bearer ${idToken}` }],
    [{ "auth-provider": { name: "gcp", config: cached } }, { authorization: "Bearer abc" }],
    [{ "auth-provider": { name: "azure", config: cached } }, { authorization: "Bearer abc" }],
  ])(
    "as the user %j sends its headers",
    async (user, headers) => {
      await (await connect(writeKubeconfig({ server: api.url }, user))).request(LIST);
      expect(api.calls).toMatchObject([{ headers }]);
    },
    180_000,
  );

  test("follows a token file that is rotated", async () => {
    const directory = scratchDirectory();
    writeFileSync(join(directory, "token"), "first\n");
    const client = await connect(writeKubeconfig({ server: api.url }, { tokenFile: "token" }, directory));
    await client.request(LIST);
    writeFileSync(join(directory, "token"), "second\n");
    jest.useFakeTimers({ advanceTimers: true, doNotFake: ["nextTick", "setImmediate", "queueMicrotask"] });
    try {
      jest.advanceTimersByTime(2 * 60_000);
      jest.spyOn(performance, "now").mockReturnValue(Number.MAX_SAFE_INTEGER);
      await client.request(LIST);
    } finally {
      jest.useRealTimers();
    }
    expect(api.calls.map(({ headers }) => headers.authorization)).toEqual(["Bearer first", "Bearer second"]);
  });

  test("runs an exec plugin once for calls made together, and again after a 401", async () => {
    const runs = join(scratchDirectory(), "runs");
    const script = `fs.appendFileSync(process.argv[1], "x");
      console.log(JSON.stringify({ status: { token: fs.readFileSync(process.argv[1], "utf8") } }))`;
    const exec = { command: process.execPath, args: ["-e", script, runs] };
    const client = await connect(writeKubeconfig({ server: api.url }, { exec }));
    api.intercept = ({ headers }, response) =>
      headers.authorization === "Bearer x" && refuse(response, 401, "Unauthorized");
    for (const failure of await Promise.all([client.request(LIST), client.request(LIST)].map(failureOf))) {
      expect(failure).toContain("401 Unauthorized");
    }
    await client.request(LIST);
    expect(readFileSync(runs, "utf8")).toBe("xx");
  });

  test("runs an exec plugin once for two clients that ask together", async () => {
    const runs = join(scratchDirectory(), "runs");
    const script = `fs.appendFileSync(process.argv[1], "x"); console.log('{"status":{"token":"t"}}')`;
    const exec = { command: process.execPath, args: ["-e", script, runs] };
    const { access } = await connect(writeKubeconfig({ server: api.url }, { exec }));
    await Promise.all([access.credentials(), access.credentials()]);
    expect(readFileSync(runs, "utf8")).toBe("x");
  });

  test.each([
    ["has not run out", "2999-01-01T00:00:00Z", "x"],
    ["has run out", "2001-01-01T00:00:00Z", "xx"],
  ])("keeps a plugin's token that %s only if it may", async (_, expirationTimestamp, expectedRuns) => {
    const runs = join(scratchDirectory(), "runs");
    const output = JSON.stringify({ status: { token: "t", expirationTimestamp } });
    const exec = { command: "sh", args: ["-c", 'printf x >>"$0"; echo "$1"', runs, output] };
    const { access } = await connect(writeKubeconfig({ server: api.url }, { exec }));
    await access.credentials();
    await access.credentials({ authorization: "Bearer an older one" });
    expect(readFileSync(runs, "utf8")).toBe(expectedRuns);
  });

  test.each([
    [{ command: "./absent", installHint: "Get it from ops." }, "absent is not installed. Get it from ops."],
    [{ command: "sh", args: ["-c", "echo logged out >&2; exit 3"] }, "sh exited with 3: logged out"],
    [{ command: "echo", args: ['{"status":{}}'] }, "neither a token nor a certificate"],
  ])("says why the plugin %j gave nothing", async (exec, cause) => {
    const client = await connect(writeKubeconfig({ server: api.url }, { exec }));
    await expect(client.request(LIST)).rejects.toThrow(cause);
  });

  test("does not take an empty certificate authority for none", async () => {
    const directory = scratchDirectory();
    writeFileSync(join(directory, "ca.crt"), "");
    const client = await connect(
      writeKubeconfig({ server: api.url, "certificate-authority": "ca.crt" }, {}, directory),
    );
    await expect(client.request(LIST)).rejects.toThrow("the cluster's certificate authority is empty");
  });

  test("does not quote what a broken exec plugin printed", async () => {
    const exec = { command: process.execPath, args: ["-p", "'hunter' + 2"] };
    const client = await connect(writeKubeconfig({ server: api.url }, { exec }));
    const failure = await failureOf(client.request(LIST));
    expect(failure).toContain("cannot get credentials: the exec plugin did not print an ExecCredential");
    expect(failure).not.toContain("hunter2");
  });

  test("presents a client certificate, and only to a server that the cluster's CA vouches for", async () => {
    const [authority, stranger] = [await certificateAuthority(), await certificateAuthority("stranger")];
    const server = createServer(
      { ...(await authority.issue()), ca: authority.cert, requestCert: true },
      (request, response) => answer(response, 200, (request.socket as TLSSocket).getPeerCertificate().subject.CN),
    );
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
    try {
      const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
      const directory = scratchDirectory();
      writeKeyPair(directory, "me", await authority.issue({ commonName: "me" }));
      const user = { "client-certificate": "me.crt", "client-key": "me.key" };
      const trusting = (ca: string) =>
        connect(writeKubeconfig({ server: url, "certificate-authority-data": btoa(ca) }, user, directory));
      expect(await (await trusting(authority.cert)).request(LIST)).toBe("me");
      await expect((await trusting(stranger.cert)).request(LIST)).rejects.toThrow(/certificate/);
    } finally {
      server.close().closeAllConnections();
    }
  });
});

describe("connecting", () => {
  test.each([
    ["is empty", "", "it has no contexts"],
    ["is a token", "hunter2", "the file is not a kubeconfig"],
    ["is not YAML", "users:\n- token: hunter2: [", "not valid YAML at line 2"],
    ["has no current context", "contexts: [{ name: a }]", "current-context is not set. It has a"],
    ["lacks its context", "current-context: a\ncontexts: []\nclusters: []", "there is no context named a"],
  ])("with a kubeconfig that %s names the file and the cause", async (_, text, cause) => {
    const path = join(scratchDirectory(), "config");
    writeFileSync(path, text);
    const failure = await failureOf(connect(path));
    expect(failure).toContain(`kubeconfig ${path}: ${cause}`);
    expect(failure).not.toContain("hunter2");
  });

  test.each([
    [
      { server: "cluster.invalid:6443", "certificate-authority-data": "eA==" },
      "must be a URL that starts with https://",
    ],
    [{ server: "ftp://cluster.invalid" }, "must be a URL that starts with https://"],
    [{ server: "https://cluster.invalid", "certificate-authority": "lost.crt" }, "lost.crt"],
    [{ server: "https://cluster.invalid", "proxy-url": "a proxy" }, "proxy-url is not a URL"],
  ])("to the cluster %j is refused", async (cluster, cause) => {
    await expect(connect(writeKubeconfig(cluster))).rejects.toThrow(cause);
  });

  test("with a missing kubeconfig does not fall back to another", async () => {
    const lost = join(scratchDirectory(), "lost");
    jest.replaceProperty(process, "env", { KUBECONFIG: api.kubeconfig });
    await expect(connect(lost)).rejects.toThrow(/lost: there is no such file/);
  });

  test("with inCluster outside a pod says so", async () => {
    jest.replaceProperty(process, "env", {});
    await expect(connectCluster({ connection: { kind: "inCluster" } })).rejects.toThrow("not running in a pod");
  });
});

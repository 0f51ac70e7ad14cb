import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { afterAll, describe, expect, it } from "@jest/globals";
import incus from "../../../../../src/drivers/built-in/incus/index.js";
import { namePrefixOf } from "../../../../../src/drivers/runtime/driver-group.js";
import { parse } from "../../../../support/bare-metal.js";
import { openHypervisor, refusal } from "../../../../support/hypervisor.js";

// For what one LXD without KVM cannot show: clusters, virtual machines and a full host. The texts are those in the
// source of Incus and LXD. The rest runs against the real daemon, in e2e/drivers/incus.test.ts.

type Answer = [status: number, body: object | string];

const servers: Server[] = [];
afterAll(() => servers.forEach((server) => server.close()));

const found = (metadata: unknown): Answer => [200, { type: "sync", metadata }];
const refused = (status: number, error: string): Answer => [status, { type: "error", error, error_code: status }];
const operation = (id: string, status_code: number, more = {}) => ({
  id,
  class: "task",
  status_code,
  err: "",
  ...more,
});
const instance = (name: string, status: string, more = {}) => ({
  name,
  status,
  type: "virtual-machine",
  last_used_at: "1970-01-01T00:00:00Z",
  config: {
    "user.kubellows.owner": "prod",
    "user.kubellows.group": "workers",
    "user.kubellows.name": name,
    "volatile.uuid": `id-${name}`,
  },
  ...more,
});
const unreachable = (name: string) => instance(name, "Error", { config: null, location: "node-2" });

async function setUp(machine: object = {}) {
  const devices = {
    root: { type: "disk", path: "/", pool: "fast", "limits.read": "1GB" },
    lan: { type: "nic", network: "a" },
  };
  /** By "METHOD path". Of several answers each is given once, and the last stays. */
  const answers: Record<string, Answer[]> = {
    "GET ": [found({ environment: { driver: "lxc | qemu", server_clustered: true } })],
    "GET /projects/default": [found({})],
    "GET /profiles": [found([{ name: "default", devices }])],
    "GET /images/aliases/debian%2F12%2Fcloud": [found({ type: "virtual-machine" })],
    "GET /operations": [found({})],
    "GET /operations/done": [found(operation("done", 200))],
  };
  const changes: { request: string; query: string; body: unknown }[] = [];
  let reads = 0;
  const server = createServer((request, response) => {
    void text(request).then((sent) => {
      const { pathname, search } = new URL(request.url ?? "", "http://localhost");
      const key = `${request.method} ${pathname.replace("/1.0", "")}`;
      if (request.method === "GET") reads += 1;
      else changes.push({ request: key, query: search, body: sent && JSON.parse(sent) });
      const usual: Answer =
        request.method === "GET" ? refused(404, "not found") : [202, { metadata: operation("done", 103) }];
      const queue = answers[key] ?? [usual];
      const [status, body] = queue.length > 1 ? queue.shift()! : queue[0];
      response.writeHead(status).end(typeof body === "string" ? body : JSON.stringify(body));
    });
  });
  servers.push(server);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/1.0/`;
  const driver = await openHypervisor(
    incus,
    { url },
    { image: "debian/12/cloud", type: "virtual-machine", ...machine },
  );
  const failing = (request: string, err: string) => {
    answers[request] = [[202, { metadata: operation("failed", 103) }]];
    answers["GET /operations/failed"] = [found(operation("failed", 400, { err }))];
  };
  return {
    driver,
    answers,
    changes,
    failing,
    requests: () => changes.map(({ request }) => request),
    reads: () => reads,
  };
}

describe("a listing", () => {
  it("gives each status its state, and a virtual machine its system UUID", async () => {
    const { driver, answers } = await setUp();
    answers["GET /instances"] = [
      found([instance("a", "Ready"), instance("b", "Stopped"), instance("c", "Frozen"), instance("d", "Error")]),
    ];
    expect(await driver.list()).toMatchObject([
      { state: "running", systemUuid: "id-a" },
      { state: "stopped" },
      { state: "stopped" },
      { state: "unknown", error: { message: "its status is Error" } },
    ]);
  });

  it("keeps the group's instances on a cluster member that is down, as unknown", async () => {
    const { driver, answers } = await setUp({ adopt: ["old"] });
    const name = `${namePrefixOf("prod", "workers")}abc`;
    answers["GET /instances"] = [found([unreachable(name), unreachable("old"), unreachable("database")])];
    const error = { message: expect.stringContaining("node-2, which does not answer") };
    expect(await driver.list()).toMatchObject([
      { name, state: "unknown", error },
      { name: "old", state: "unknown" },
    ]);
  });

  it("keeps a released instance, as disabled, so that it does not count as vanished", async () => {
    const { driver, answers } = await setUp({ release: ["a", "b"] });
    answers["GET /instances"] = [found([instance("a", "Running"), unreachable("b"), instance("c", "Running")])];
    expect((await driver.list()).map(({ disabled }) => disabled)).toEqual([true, true, undefined]);
  });

  it("of 1,000 instances is one request", async () => {
    const { driver, answers, reads } = await setUp();
    answers["GET /instances"] = [found(Array.from({ length: 1000 }, (_, index) => instance(`vm-${index}`, "Running")))];
    await driver.list();
    const before = reads();
    expect([(await driver.list()).length, reads() - before]).toEqual([1000, 1]);
  });

  it.each<[string, Answer]>([
    ["an error in a 200", [200, { type: "error", error: "context deadline exceeded", metadata: null }]],
    ["a proxy's page", [200, "<html>"]],
  ])("fails on %s", async (_, answer) => {
    const { driver, answers } = await setUp();
    answers["GET /instances"] = [answer];
    await expect(driver.list()).rejects.toThrow("the answer to GET /1.0/instances");
  });

  it.each([
    ["node-9", "there is no cluster member node-9"],
    ["@gpu", "there is no cluster group @gpu"],
  ])("first says that the target %s does not exist", async (target, cause) => {
    await expect((await setUp({ target })).driver.list()).rejects.toThrow(cause);
  });
});

describe("a create", () => {
  const absentThen = (status: string) => [refused(404, "Instance not found"), found(instance("a", status))];

  it("of a virtual machine has its target, remote image, seed disk and the profile's own settings", async () => {
    const { driver, answers, changes } = await setUp({
      target: "@a&b",
      imageServer: "https://images.example.com",
      disk: "20Gi",
    });
    answers["GET /instances/a"] = absentThen("Stopped");
    await driver.create("a", { address: { ip: "2001:db8::5", prefixLength: 64, nameservers: [] } });
    expect(changes).toMatchObject([
      {
        query: "?project=default&target=%40a%26b",
        body: {
          type: "virtual-machine",
          source: { alias: "debian/12/cloud", protocol: "simplestreams", server: "https://images.example.com" },
          config: {
            "user.kubellows.ip": "2001:db8::5",
            "volatile.lan.hwaddr": expect.stringMatching(/^02(:[\da-f]{2}){5}$/),
          },
          devices: {
            root: { pool: "fast", size: "20480MiB", "limits.read": "1GB" },
            "cloud-init": { source: "cloud-init:config" },
          },
        },
      },
      { body: { action: "start" } },
    ]);
  });

  it.each([
    [500, "Couldn't find a cluster member for the instance", "out-of-capacity"],
    [404, "No suitable cluster member could be found", "out-of-capacity"],
    [500, "Source image size (4294967296) exceeds specified volume size (1073741824)", "rejected"],
    [500, "Failed getting remote image info: i/o timeout", undefined],
  ])("that gets %i %s has the code %s", async (status, error, driverCode) => {
    const { driver, answers } = await setUp();
    answers["POST /instances"] = [refused(status, error)];
    await expect(driver.create("a")).rejects.toMatchObject({ driverCode, message: `cannot create a: ${error}` });
  });

  it.each([500, 409])("that loses to its twin with a %i succeeds", async (status) => {
    const { driver, answers } = await setUp();
    answers["POST /instances"] = [refused(status, 'Instance "a" already exists')];
    answers["GET /instances/a"] = absentThen("Running");
    expect(await driver.create("a")).toEqual({ id: "id-a" });
  });

  it("removes an instance that the host has no memory to start, and only then says out-of-capacity", async () => {
    const { driver, answers, failing, requests } = await setUp();
    answers["GET /instances/a"] = absentThen("Stopped");
    failing("PUT /instances/a/state", "cannot set up guest memory: Cannot allocate memory");
    await expect(driver.create("a")).rejects.toMatchObject(refusal("out-of-capacity", /Cannot allocate memory/));
    expect(requests().at(-1)).toBe("DELETE /instances/a");

    answers["DELETE /instances/a"] = [refused(403, "not authorized")];
    await expect(driver.create("a")).rejects.not.toHaveProperty("driverCode");
  });

  it("does not remove an instance that has been at work, if it cannot be started again", async () => {
    const { driver, answers, failing, requests } = await setUp();
    answers["GET /instances/a"] = [found(instance("a", "Stopped", { last_used_at: "2030-01-01T00:00:00Z" }))];
    failing("PUT /instances/a/state", "Cannot allocate memory");
    await expect(driver.create("a")).rejects.not.toHaveProperty("driverCode");
    expect(requests()).toEqual(["PUT /instances/a/state"]);
  });
});

describe("a delete", () => {
  it("waits for a create that is still fetching its image, but not for someone's shell", async () => {
    const { driver, answers, requests } = await setUp();
    const resources = { instances: ["/1.0/instances/a?project=default"] };
    const [fetching, shell] = [
      operation("fetch", 103, { resources }),
      operation("shell", 103, { resources, class: "websocket" }),
    ];
    answers["GET /operations"] = [found({ running: [shell, fetching] })];
    answers["GET /operations/shell"] = [found(shell)];
    const polls = (answers["GET /operations/fetch"] = [
      found(fetching),
      found(fetching),
      found(operation("fetch", 200)),
    ]);
    Object.defineProperty(answers, "GET /instances/a", {
      get: () => (polls.length === 1 ? [found(instance("a", "Stopped"))] : undefined),
    });
    await driver.delete("a");
    expect(requests()).toEqual(["DELETE /instances/a"]);
  });

  it.each([
    "Failed to create instance delete operation: A matching non-reusable operation has now succeeded",
    "Instance not found",
  ])("that loses to its twin succeeds: %s", async (error) => {
    const { driver, answers, failing } = await setUp();
    answers["GET /instances/a"] = [found(instance("a", "Stopped")), refused(404, "Instance not found")];
    failing("DELETE /instances/a", error);
    await expect(driver.delete("a")).resolves.toBeUndefined();
  });

  it("tries again while the instance is busy", async () => {
    const { driver, answers, requests } = await setUp();
    answers["GET /instances/a"] = [found(instance("a", "Stopped"))];
    answers["DELETE /instances/a"] = [
      refused(500, 'Instance is busy running a "create" operation'),
      [202, { metadata: operation("done", 103) }],
    ];
    await driver.delete("a");
    expect(requests()).toHaveLength(2);
  });

  it.each<[string, Answer, string]>([
    ["whose cluster member is down", found(unreachable("a")), "which does not answer"],
    ["for which a proxy says 404", [404, "no route"], "(HTTP 404) is not JSON"],
  ])("does not take an instance %s for gone", async (_, answer, cause) => {
    const { driver, answers } = await setUp();
    answers["GET /instances/a"] = [answer];
    await expect(driver.delete("a")).rejects.toThrow(cause);
  });
});

it("a restart stops and starts an instance that is frozen", async () => {
  const { driver, answers, changes } = await setUp();
  answers["GET /instances/a"] = [found(instance("a", "Frozen"))];
  await driver.restart("a");
  expect(changes).toMatchObject([{ body: { action: "stop", force: true } }, { body: { action: "start" } }]);
});

describe("the settings", () => {
  it.each(["unix:///run/a.socket", "unix:/run/a.socket", "/run/a.socket"])("take %s for a socket", async (url) => {
    expect(await parse(incus.optionsSchema, { url })).toEqual({ url, project: "default" });
  });

  it.each([
    [{ url: "incus.example.com:8443" }, "url: must be an https URL"],
    [{ url: "http://incus.example.com" }, "url: must be an https URL"],
    [{ url: "https://incus.example.com" }, "tls: needs cert and key"],
    [{ url: "/run/a.socket", tls: {} }, "tls: has no use"],
  ])("refuse the options %j", async (options, cause) => {
    await expect(parse(incus.optionsSchema, options)).rejects.toThrow(cause);
  });

  it.each(["limits.memory", "user.user-data", "user.kubellows.owner", "volatile.uuid"])(
    "refuse the key %s",
    async (key) => {
      await expect(parse(incus.machineSchema, { image: "a", config: { [key]: "1" } })).rejects.toThrow(
        `config.${key}: is set`,
      );
    },
  );
});

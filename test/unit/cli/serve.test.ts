import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { status as codes } from "@grpc/grpc-js";
import { describe, expect, test } from "@jest/globals";
import { writeMutualTls } from "../../support/certificates.js";
import { eventually } from "../../support/eventually.js";
import { FakeApiServer, refuse } from "../../support/fake-api-server.js";
import {
  runKubellows,
  spawnKubellows,
  startKubellows,
  writeConfig,
  type Kubellows,
} from "../../support/kubellows-process.js";
import { providerClient } from "../../support/provider-client.js";
import { scratchDirectory } from "../../support/scratch.js";

const group = (id: string, more = {}) => ({
  id,
  driver: "lab",
  maxSize: 5,
  template: { capacity: { cpu: 2, memory: "4Gi" } },
  ...more,
});
const settings = (more = {}) => ({
  drivers: { lab: { use: "simulated", options: { bootDelay: "1ms" } } },
  groups: [group("workers")],
  ...more,
});
const statePath = ({ configFile }: { configFile: string }, ...parts: string[]) =>
  join(dirname(configFile), "state", ...parts);

const runningIds = ({ client }: Kubellows, count: number) =>
  eventually(async () => {
    const instances = await client.instances("workers");
    expect(instances.map(({ status }) => status.instanceState)).toEqual(Array(count).fill("instanceRunning"));
    return instances.map(({ id }) => id);
  });

/** A configuration whose driver is this module text. */
function configWithDriver(source: string, options = {}) {
  const directory = scratchDirectory();
  writeFileSync(join(directory, "driver.mjs"), source);
  return writeConfig(settings({ drivers: { lab: { use: "./driver.mjs", options } } }), directory);
}

test("a group scales up and down, and keeps its members across a SIGKILL", async () => {
  const first = await startKubellows(settings());
  await first.client.increaseSize("workers", 3);
  await first.stop("SIGKILL");

  const second = await startKubellows(first.configFile);
  const ids = await runningIds(second, 3);
  await second.client.call("Cleanup");
  await second.client.deleteNodes("workers", [{ providerID: ids[0] }]);
  expect(await runningIds(second, 2)).toEqual(ids.slice(1));
  expect((await second.status()).groups[0].unmatched).toEqual([]);
  expect(await second.stop()).toBe(0);
});

test("bad requests get their status codes and change nothing", async () => {
  const { client } = await startKubellows(settings());
  const codeOf = (call: Promise<unknown>) => call.catch(({ code }) => code);
  expect([
    await codeOf(client.increaseSize("nope", 1)),
    await codeOf(client.increaseSize("workers", 0)),
    await codeOf(client.increaseSize("workers", 6)),
    await codeOf(client.decreaseTargetSize("workers", 1)),
    await codeOf(client.deleteNodes("workers", [{ providerID: "aws:///i-1", name: "master" }])),
  ]).toEqual([
    codes.NOT_FOUND,
    codes.INVALID_ARGUMENT,
    codes.FAILED_PRECONDITION,
    codes.INVALID_ARGUMENT,
    codes.NOT_FOUND,
  ]);
  expect(await client.targetSize("workers")).toBe(0);
});

test("a second process on the same state exits with 1, and the first goes on", async () => {
  const first = await startKubellows(settings());
  const second = await runKubellows(["serve", "--config", first.configFile]);
  expect([second.exitCode, second.stderr]).toEqual([1, expect.stringContaining(statePath(first))]);
  await first.client.increaseSize("workers", 1);
});

describe("a damaged state file", () => {
  function damaged(groups: object[]) {
    const configFile = writeConfig(settings({ groups }));
    mkdirSync(statePath({ configFile }, "groups"), { recursive: true });
    const file = statePath({ configFile }, "groups", "workers.json");
    writeFileSync(file, '{"form');
    return { configFile, file };
  }

  test("of the only group ends serve with its name, and is left untouched", async () => {
    const { configFile, file } = damaged([group("workers")]);
    const { exitCode, stderr } = await runKubellows(["serve", "--config", configFile]);
    expect([exitCode, stderr, readFileSync(file, "utf8")]).toEqual([1, expect.stringContaining(file), '{"form']);
  });

  test("of one group leaves only that group out", async () => {
    const { configFile, file } = damaged([group("workers"), group("other")]);
    const server = await startKubellows(configFile);
    await eventually(async () => expect((await server.client.nodeGroups()).map(({ id }) => id)).toEqual(["other"]));
    expect((await server.status()).groups[0].notLoaded).toContain(file);
  });
});

test.each(["in use", "just replaced"])(
  "SIGTERM lets a driver that is %s finish and close, and exits with 0",
  async (state) => {
    const server = await startKubellows(
      configWithDriver(`export default { kind: "machines", open: (_, { log }) => ({
      list: async () => [],
      create: async () => {
        const stopping = new Promise((resolve) => process.once("SIGTERM", resolve));
        log.info("create began");
        await stopping;
        await new Promise((resolve) => setTimeout(resolve, 200));
        log.info("create ended");
      },
      delete: async () => {},
      close: () => log.info("closed"),
    }) };`),
    );
    await server.client.increaseSize("workers", 1);
    await eventually(() => expect(server.output.stderr).toContain("create began"));
    if (state === "just replaced") {
      writeConfig(settings({ drivers: { other: { use: "simulated" } }, groups: [] }), dirname(server.configFile));
      await eventually(() => expect(server.output.stderr).toContain("configuration reloaded"));
    }
    expect(await server.stop()).toBe(0);
    const fromDriver = server.logLines().filter(({ driver }) => driver === "lab");
    expect(fromDriver.map(({ msg }) => msg)).toEqual(["create began", "create ended", "closed"]);
  },
);

test("a driver that throws outside any call neither stops the server nor leaks its secret", async () => {
  const source = `export default { kind: "machines", open: ({ key }) => ({
    list: async () => (setImmediate(() => { throw new Error("stray " + key); }), []),
    create: async () => {
      void Promise.reject(new Error("dangling " + key));
      throw new Error("refused " + key);
    },
    delete: async () => {},
  }) };`;
  const server = await startKubellows(configWithDriver(source, { key: { env: "KEY" } }), {
    env: { KEY: "s3cret-key" },
  });
  await server.client.increaseSize("workers", 1);
  await eventually(async () => {
    expect(server.output.stderr).toMatch(/stray \[redacted]/);
    expect(server.output.stderr).toMatch(/dangling \[redacted]/);
    expect(JSON.stringify(await server.status())).toContain("refused [redacted]");
  });
  expect([server.output.stderr.includes("s3cret"), await server.client.targetSize("workers")]).toEqual([false, 1]);
});

test("a driver that cannot be opened keeps its group unloaded and the server unready, with the cause", async () => {
  const server = await startKubellows(
    configWithDriver(`export default { kind: "pool", open: () => ({ list() {} }) };`),
  );
  await expect(server.client.refresh()).rejects.toThrow(/cannot open driver lab: a pool driver must provide powerOn/);
  const statuses = ["healthz", "readyz"].map(async (path) => (await fetch(`${server.httpUrl}/${path}`)).status);
  expect(await Promise.all(statuses)).toEqual([200, 503]);
});

describe("a reload", () => {
  const maxSizes = async ({ client }: Kubellows) => (await client.nodeGroups()).map(({ id, maxSize }) => [id, maxSize]);
  const rewrite = ({ configFile }: Kubellows, more: object) => writeConfig(settings(more), dirname(configFile));

  test("follows a change to the file, and reopens a changed driver without losing its machines", async () => {
    const server = await startKubellows(settings());
    await server.client.increaseSize("workers", 1);
    const [id] = await runningIds(server, 1);
    const drivers = { lab: { use: "simulated", options: { bootDelay: "2ms" } } };
    rewrite(server, { drivers, groups: [group("workers", { maxSize: 9, machine: { quota: 9 } }), group("other")] });
    await eventually(async () =>
      expect(await maxSizes(server)).toEqual([
        ["workers", 9],
        ["other", 5],
      ]),
    );
    await server.client.increaseSize("workers", 1);
    expect(await runningIds(server, 2)).toContain(id);
    expect((await server.status()).groups[0].members.map(({ outdated }) => outdated)).toEqual([true, false]);
  });

  test.each<[string, (file: string) => void]>([
    ["half-written", (file) => writeFileSync(file, "half")],
    ["missing", rmSync],
  ])("is made while the certificate is %s, and the last good one still serves", async (_what, spoil) => {
    const tls = await writeMutualTls(scratchDirectory());
    const server = await startKubellows(settings({ server: { tls: tls.server } }), { tls: tls.client });
    spoil(tls.server.cert);
    await eventually(() => expect(server.output.stderr).toContain("keeping the last good TLS certificates"));
    rewrite(server, { server: { tls: tls.server }, groups: [group("workers", { maxSize: 9 })] });
    const client = providerClient(server.address, tls.client);
    await eventually(async () => expect(await maxSizes({ ...server, client })).toEqual([["workers", 9]])).finally(
      client.close,
    );
  });

  test("is made on SIGHUP", async () => {
    const server = await startKubellows(settings());
    server.child.kill("SIGHUP");
    await eventually(() => expect(server.output.stderr).toContain("configuration reloaded"));
  });

  test("that lacked a file is made again when the file arrives", async () => {
    const server = await startKubellows(settings());
    rewrite(server, { groups: [group("workers", { maxSize: 9, userData: { file: "late.txt" } })] });
    await eventually(() => expect(server.output.stderr).toMatch(/late.txt: there is no such file/));
    writeFileSync(join(dirname(server.configFile), "late.txt"), "#cloud-config");
    await eventually(async () => expect(await maxSizes(server)).toEqual([["workers", 9]]));
  });

  test.each(["an edit", "a SIGHUP"])("follows %s that came while the drivers were loading", async (event) => {
    const configFile = configWithDriver(`import { appendFileSync } from "node:fs";
      if (${event === "an edit"}) appendFileSync(new URL("kubellows.json", import.meta.url), " ");
      else process.kill(process.pid, "SIGHUP");
      export default { kind: "machines", open: () => ({ list: async () => [], create() {}, delete() {} }) };`);
    const server = await startKubellows(configFile);
    await eventually(() => expect(server.output.stderr).toContain("configuration reloaded"));
  });

  test.each([
    ["has an error", { groups: [group("workers", { maxSize: 9 }), group("Bad Id")] }, /groups\[1]\.id/],
    [
      "needs a restart",
      { clusterName: "other", groups: [group("workers", { maxSize: 9 })] },
      /clusterName: a change needs/,
    ],
    [
      "changes a group's kind",
      { drivers: { lab: { use: "simulated", options: { kind: "pool" } } } },
      /of another kind/,
    ],
  ])("that %s is refused whole", async (_what, more, cause) => {
    const server = await startKubellows(settings());
    rewrite(server, more);
    await eventually(() => expect(server.output.stderr).toMatch(cause));
    expect(await maxSizes(server)).toEqual([["workers", 5]]);
    expect(await (await fetch(`${server.httpUrl}/metrics`)).text()).toContain(
      "kubellows_config_last_reload_successful 0",
    );
  });
});

describe("under leader election", () => {
  async function replica() {
    const api = await FakeApiServer.start();
    const tls = await writeMutualTls(scratchDirectory());
    const driver = join(scratchDirectory(), "driver.mjs");
    writeFileSync(
      driver,
      `import { appendFileSync, readFileSync } from "node:fs";
      export default { kind: "machines", open: (_, { directory, log }) => {
        appendFileSync(directory + "/opens", "x");
        log.info("opens: " + readFileSync(directory + "/opens").length);
        return { list: async () => [], create() {}, delete() {} };
      } };`,
    );
    const configFile = writeConfig(
      settings({
        drivers: { lab: { use: driver } },
        server: { tls: tls.server },
        kubernetes: { kubeconfig: api.kubeconfig, leaderElection: true, watchPods: false },
        state: { configMaps: true },
      }),
    );
    const withholdLease = () => {
      api.intercept = ({ path }, response) => path.includes("/kube-system/leases") && refuse(response, 404, "NotFound");
    };
    return { api, tls, configFile, withholdLease };
  }

  test("a standby with a broken certificate does not start", async () => {
    const { api, tls, configFile, withholdLease } = await replica();
    withholdLease();
    writeFileSync(tls.server.cert, "half");
    const { exited, output } = spawnKubellows(["serve", "--config", configFile]);
    expect([await exited.finally(api.stop), output.stderr]).toEqual([2, expect.stringContaining("server.tls.cert")]);
  });

  test("a replica that regains the lead still has its last good certificate and its driver's files", async () => {
    const { api, tls, configFile, withholdLease } = await replica();
    const server = await startKubellows(configFile, { tls: tls.client });
    await eventually(() => server.client.refresh());
    writeFileSync(tls.server.cert, "half");
    withholdLease();
    await eventually(() => expect(server.output.stderr).toContain("no longer the leader"));
    api.intercept = undefined;

    const terms = () => server.logLines().filter(({ msg }) => msg === "serving");
    await eventually(() => expect(terms()).toHaveLength(2));
    const client = providerClient(String(terms()[1].address), tls.client);
    await eventually(() => client.refresh()).finally(client.close);
    await eventually(() => expect(server.output.stderr).toContain("opens: 2"));
    expect(await server.stop()).toBe(0);
    await api.stop();
  });
});

describe("a dry run", () => {
  test("shows what would be adopted, created and left unmatched, and changes nothing", async () => {
    const configFile = configWithDriver(`export default { kind: "machines", open: () => ({
      list: async () => [{ name: "old-1", state: "running" }, { name: "old-2", state: "stopped" }],
      create: async () => process.exit(9),
      delete: async () => process.exit(9),
    }) };`);
    const config = JSON.parse(readFileSync(configFile, "utf8"));
    writeConfig({ ...config, groups: [group("workers", { minSize: 3 })] }, dirname(configFile));
    const { exitCode, stdout } = await runKubellows(["serve", "--config", configFile, "--dry-run"]);
    expect(stdout.split("\n")).toEqual([
      "workers: target size 2 (min 3, max 5)",
      "  would adopt old-1",
      expect.stringMatching(/^ {2}would create test-workers-/),
      "  would leave old-2 unmatched: it is not running",
      "Nothing was changed.",
      "",
    ]);
    expect([exitCode, existsSync(statePath({ configFile }))]).toEqual([0, false]);
  });

  test("beside a running server shows the delete that is still to be done", async () => {
    const server = await startKubellows(
      configWithDriver(`export default { kind: "machines", open: () => ({
        list: async () => [{ name: "old-1", state: "running" }],
        create: async () => {},
        delete: async () => { throw new Error("busy"); },
      }) };`),
    );
    await server.client.deleteNodes("workers", [{ providerID: (await runningIds(server, 1))[0] }]);
    expect((await runKubellows(["serve", "--config", server.configFile, "--dry-run"])).stdout).toContain(
      "would delete old-1",
    );
  });
});

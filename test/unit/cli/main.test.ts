import { expect, test } from "@jest/globals";
import { serve } from "../../../src/index.js";
import { eventually } from "../../support/eventually.js";
import { runKubellows, spawnKubellows, writeConfig } from "../../support/kubellows-process.js";
import { providerClient } from "../../support/provider-client.js";
import { scratchDirectory } from "../../support/scratch.js";

test.each([
  [["--help"], 0, /Usage: kubellows/],
  [[], 2, /Usage: kubellows/],
  [["srve"], 2, /Did you mean serve/],
  [["serve"], 2, /--config/],
  [["serve", "--config", "missing.yaml"], 2, /missing\.yaml/],
  [["history", "--since", "yesterday"], 2, /^kubellows: --since must be an age/],
  [["explain", "po", "a/b/c", "-o", "custom-columns=A:.id", "--no-headers"], 2, /^kubellows: name the pod as/],
  [["driver", "test", "--config", "kubellows.yaml"], 2, /--group/],
])("kubellows %j exits with %i", async (args, code, text) => {
  const { exitCode, stdout, stderr } = await runKubellows(args);
  expect([exitCode, stdout + stderr]).toEqual([code, expect.stringMatching(text)]);
});

test("serve reports all of a configuration's errors at once, a line each", async () => {
  const { exitCode, stderr } = await runKubellows([
    "serve",
    "--config",
    writeConfig({ drivers: {}, gruops: [], logLevel: "loud" }),
  ]);
  expect(exitCode).toBe(2);
  expect(stderr).toMatch(/^ {2}\S+kubellows\.json:\d+:\d+: gruops: .*groups/m);
  expect(stderr).toMatch(/^ {2}\S+kubellows\.json:\d+:\d+: logLevel: /m);
});

test("the demo prints commands to try, and shows a simulated workload's trouble in the debug line", async () => {
  const demo = spawnKubellows(["demo", "--port", "0", "--http-port", "0"]);
  const address = await eventually(() => /grpcurl -plaintext (127\.0\.0\.1:\d+) /.exec(demo.output.stdout)![1]);
  expect(demo.output.stdout).toMatch(/gpu +TooLarge +needs 96 CPUs, a node has 16 free/);
  const client = providerClient(address);
  await eventually(async () => {
    expect((await client.nodeGroups())[0].debug).toMatch(
      /^workers: 3\/3 nodes ready .* OOMKilled Deployment simulated\//,
    );
  });
  client.close();
  expect(await demo.stop("SIGINT")).toBe(0);
});

test("a program can embed the server with a driver of its own, and start it again after a stop", async () => {
  const machines: { name: string; state: string }[] = [];
  const open = () => ({
    list: async () => machines,
    create: async ({ name }) => void machines.push({ name, state: "running" }),
    delete: async () => {},
  });
  const config = {
    clusterName: "test",
    logLevel: "silent",
    server: { address: "127.0.0.1:0" },
    http: { address: "127.0.0.1:0" },
    drivers: { own: { use: { kind: "machines", open } } },
    groups: [{ id: "workers", driver: "own", maxSize: 3, template: { capacity: { cpu: 1, memory: "1Gi" } } }],
  };
  const directory = scratchDirectory();
  for (const size of [1, 2]) {
    const server = await serve({ config, directory });
    const client = providerClient(`127.0.0.1:${server.port}`);
    await client.increaseSize("workers", 1);
    await eventually(() => expect(machines).toHaveLength(size));
    expect(await client.targetSize("workers")).toBe(size);
    client.close();
    await server.stop();
  }
});

import { dirname, join } from "node:path";
import { describe, expect, it } from "@jest/globals";
import { loadConfig } from "../../../src/config/load-config.js";
import { packagePath } from "../../../src/support/package-path.js";
import { groupConfig } from "../../support/group-config.js";
import { directoryWith, load, MINIMAL, problemsOf, read, writeConfig } from "./fixtures.js";

const inCluster = { kubernetes: { inCluster: true } };
const capacity = (amounts: object) => ({ template: { capacity: { cpu: 4, memory: "16Gi", ...amounts } } });

describe("a valid configuration", () => {
  it("gets every default", async () => {
    const file = writeConfig(MINIMAL);
    expect(await loadConfig(file)).toEqual({
      clusterName: "prod",
      logLevel: "info",
      server: {
        address: { host: "127.0.0.1", port: 8086 },
        allowedClients: [],
        readOnlyClients: [],
        maxMessageBytes: 16 * 2 ** 20,
        maxStreams: 1000,
        shortOptionsReply: false,
        idleTimeoutMs: 1_800_000,
      },
      http: { address: { host: "127.0.0.1", port: 8087 }, status: true },
      state: { kind: "directory", directory: join(dirname(file), "state") },
      gpuLabel: "kubellows.dev/gpu",
      pricing: { cpuPerHour: 0.03, memoryGiBPerHour: 0.004, gpuPerHour: 0.7 },
      drivers: [
        {
          name: "lab",
          use: "./driver.mjs",
          definition: expect.objectContaining({ kind: "machines" }),
          options: {},
          fingerprint: expect.any(String),
          identity: { name: "lab", use: "module", digest: expect.any(String) },
          pollIntervalMs: 30_000,
          timeoutMs: 300_000,
          concurrency: 10,
          listLagMs: 0,
        },
      ],
      groups: [
        { ...groupConfig(), legacyRevision: expect.any(String), revision: expect.stringMatching(/^v2-[0-9a-f]{10}$/) },
      ],
      secrets: [],
      files: [file],
      written: expect.objectContaining({ clusterName: "prod" }),
      warnings: [],
    });
  });

  it("has its paths resolved against its own directory", async () => {
    const directory = directoryWith({ crt: "c", key: "k", ca: "a", kubeconfig: "k" });
    const server = { address: ":0", tls: { cert: "crt", key: "key", clientCa: "./ca" } };
    const config = await read({ directory, top: { server, kubernetes: { kubeconfig: "kubeconfig" } } });
    expect(config.server.address).toEqual({ host: "0.0.0.0", port: 0 });
    expect(config.server.tls?.clientCa).toBe(join(directory, "ca"));
    expect(config.kubernetes).toEqual({
      connection: { kind: "kubeconfig", path: join(directory, "kubeconfig") },
      namespace: "kube-system",
      watchPods: true,
      statusResources: false,
      leaderElection: false,
    });
  });

  it("has allocatable as capacity less reserved, and taints from either form", async () => {
    const { groups } = await read({
      template: {
        capacity: { cpu: "300m", memory: "1Gi", "nvidia.com/gpu": "2" },
        reserved: { cpu: 0.1, memory: "512Mi", pods: 10 },
        taints: ["a=b:NoSchedule", "example.com/c:NoExecute", { key: "d", value: "", effect: "PreferNoSchedule" }],
      },
    });
    expect(groups[0]?.template.allocatable).toEqual({ cpu: 0.2, memory: 2 ** 29, "nvidia.com/gpu": 2, pods: 100 });
    expect(JSON.stringify(groups[0]?.template.taints)).toBe(
      '[{"key":"a","value":"b","effect":"NoSchedule"},{"key":"example.com/c","effect":"NoExecute"},' +
        '{"key":"d","effect":"PreferNoSchedule"}]',
    );
  });

  it.each(["localhost:1", "127.8.0.1:1", "[::1]:1"])(
    "serves plaintext on %s without being told to",
    async (address) => {
      expect((await read({ top: { server: { address } } })).server.address.port).toBe(1);
    },
  );

  it.each(["1h30m", "1h 30m", " 1 h 30 m "])("has the duration %j read as 90 minutes", async (timeout) => {
    expect((await read({ driver: { timeout } })).drivers[0]?.timeoutMs).toBe(5_400_000);
  });

  it("keeps the Nodes of a pool unless told otherwise", async () => {
    const definition = { kind: "pool" };
    expect((await read({ definition })).groups[0]?.deleteNodes).toBe(false);
    expect((await read({ definition, group: { deleteNodes: true } })).groups[0]?.deleteNodes).toBe(true);
  });

  it("passes on only the overrides that were given, and warns of their cost", async () => {
    const { groups, warnings } = await read({ group: { autoscaling: { scaleDownUnneededTime: "5m" } } });
    expect(Object.entries(groups[0]?.autoscaling ?? {})).toEqual([["scaleDownUnneededTimeMs", 300_000]]);
    expect(warnings).toEqual([expect.stringMatching(/^groups\[0\].autoscaling: .*1\.35.*--max-node-startup-time/)]);
  });

  it.each<[object, RegExp]>([
    [{ group: { provisionTimeout: "15m" } }, /15m is not shorter than the default --max-node-provision-time/],
    [{ group: { autoscaling: { maxNodeProvisionTime: "10m" } } }, /14m is not shorter than autoscaling.max.*10m/],
    [{ template: { capacity: { cpu: 1 } } }, /has no memory/],
    [{ group: { userData: "./join.yaml" } }, /looks like a path/],
    [{ group: { userData: null } }, /userData: is empty/],
    [{ top: inCluster, group: { userData: "{{kubellows.joinToken}}", joinToken: { ttl: "1m" } } }, /ttl: is shorter/],
    [{ top: { groups: [] } }, /nothing to scale/],
  ])("gets a warning for %j", async (parts, warning) => {
    expect((await read(parts)).warnings).toContainEqual(expect.stringMatching(warning));
  });
});

describe("a bad configuration", () => {
  it("has all of its problems reported at once, in the order of the file", async () => {
    const text = `clustername: prod
server: { address: "0.0.0.0:8086", maxStreams: many }
drivers:
  lab: { use: simulated, options: { bootDelai: 1s, failureRate: 2 }, timeout: 30 }
groups:
  - id: workers
    driver: lba
    minSize: 5
    maxSize: 2
    labels: {}
    template:
      capacity: { cpu: 1, memory: 16GB }
      reserved: { cpu: 2 }
  - id: workers
    driver: lab
    driver: lab
`;
    expect(await problemsOf(load(text))).toEqual([
      "k.yaml:1:1: clustername: unknown key; did you mean clusterName?",
      expect.stringMatching(/^k.yaml:2:11: server.address: is not loopback.*insecure: true$/),
      "k.yaml:2:36: server.maxStreams: must be a number",
      "k.yaml:4:37: drivers.lab.options.bootDelai: unknown key; did you mean bootDelay?",
      "k.yaml:4:52: drivers.lab.options.failureRate: must be at most 1",
      "k.yaml:4:70: drivers.lab.timeout: has no unit: write 30s for seconds or 30m for minutes",
      "k.yaml:7:5: groups[0].driver: there is no lba under drivers; did you mean lab?",
      "k.yaml:8:5: groups[0].minSize: is 5, which is more than maxSize (2)",
      "k.yaml:10:5: groups[0].labels: unknown key; it belongs under template",
      expect.stringMatching(/^k.yaml:12:27: groups\[0\].template.capacity.memory: 16GB is ambiguous: write 16Gi /),
      "k.yaml:13:19: groups[0].template.reserved.cpu: is 2, which is more than the capacity (1)",
      "k.yaml:14:5: groups[1].maxSize: is required",
      "k.yaml:14:5: groups[1].template: is required",
      "k.yaml:14:5: groups[1].id: duplicate id: groups[0] is workers too",
      "k.yaml:16:5: groups[1].driver: is a duplicate key; the first is at k.yaml:15:5",
    ]);
  });

  it.each<[object, RegExp]>([
    [{ top: { clusterName: "Prod" } }, /^clusterName: must be a DNS label/],
    [{ top: { clusterName: "a".repeat(21) } }, /at most 20 characters/],
    [{ top: { logLevel: "inof" } }, /did you mean info\?/],
    [{ top: { server: { address: 8086 } } }, /must be host:port/],
    [{ top: { server: { address: "127.0.0.1:70000" } } }, /must be host:port/],
    [{ top: { server: { address: "127.example.com:1" } } }, /is not loopback/],
    [{ top: { server: { address: "[::]:1" } } }, /is not loopback/],
    [{ top: { server: { tls: null } } }, /^server.tls: is empty/],
    [{ top: { server: { allowedClients: ["a"] } } }, /needs server.tls/],
    [{ top: { http: { address: "127.0.0.1:8086" } } }, /both use port 8086/],
    [{ top: { kubernetes: {} } }, /needs kubeconfig: PATH or inCluster/],
    [{ top: { kubernetes: null } }, /needs kubeconfig: PATH or inCluster/],
    [{ top: { kubernetes: { kubeconfig: "~/.kube/config" } } }, /~ is not expanded/],
    [{ top: { kubernetes: { kubeconfig: "gone" } } }, /cannot read \/etc\/kubellows\/gone: there is no such file/],
    [{ top: { kubernetes: { kubeconfig: packagePath("package.json"), inCluster: true } } }, /cannot be combined/],
    [{ top: { kubernetes: { inCluster: true, leaderElection: true } } }, /needs state.configMaps/],
    [{ top: { state: { configMaps: true } } }, /needs the kubernetes section/],
    [{ top: { ...inCluster, state: { configMaps: true, directory: "s" } } }, /cannot be combined with directory/],
    [{ top: { pricing: { cpuPerHour: 0 } } }, /must be more than 0/],
    [{ top: { drivers: null } }, /^drivers: is required/],
    [{ driver: { use: undefined } }, /^drivers.lab.use: is required/],
    [{ driver: { pollInterval: "0s" } }, /must be longer than 0s/],
    [{ driver: { timeout: "5 minutes" } }, /such as 30s or 1h30m/],
    [{ driver: { timeout: "1 30m" } }, /such as 30s or 1h30m/],
    [{ driver: { concurrency: 0 } }, /must be at least 1/],
    [{ driver: { options: [] } }, /options: must be a map/],
    [{ group: { driver: "constructor" } }, /there is no constructor under drivers/],
    [{ group: { maxSize: 1.5 } }, /must be a whole number/],
    [{ group: { maxSize: 2 ** 31 } }, /must be at most 2147483647/],
    [{ group: { minSize: "-1" } }, /must be at least 0/],
    [{ group: { paused: 1 } }, /must be true or false/],
    [{ group: { autoscaling: { zeroOrMaxNodeScaling: true } } }, /never scales down/],
    [{ group: { autoscaling: { scaleDownUtilizationThreshold: 50 } } }, /0.5 for 50%/],
    [{ group: { joinToken: { groups: ["system:masters"] } } }, /must be system:bootstrappers:/],
    [{ group: { userData: "{{ kubellows.joinToken }}" } }, /needs the kubernetes section/],
    [{ group: { userData: "x" }, definition: { kind: "pool" } }, /cannot be delivered/],
    [{ group: { userData: "x" }, definition: { kind: "scaling-group" } }, /cannot be delivered/],
    [capacity({ memory: "512m" }), /thousandths of a byte: write 512Mi/],
    [capacity({ memory: "16 GiB" }), /write 16Gi$/],
    [capacity({ memory: 16384 }), /has no unit.*16384Mi/],
    [capacity({ cpu: "500M" }), /number of cores/],
    [capacity({ cpu: 0 }), /must be more than 0/],
    [capacity({ cpu: -1 }), /must not be negative/],
    [capacity({ pods: 1.5 }), /whole number/],
    [capacity({ "nvidia.com/gpu": 0.5 }), /whole number/],
    [capacity({ ephemeralStorage: "1Gi" }), /did you mean ephemeral-storage\?/],
    [capacity({ gpu: 1 }), /nvidia.com\/gpu/],
    [{ template: { reserved: { "ephemeral-storage": "1Gi" } } }, /more than the capacity \(0\)/],
    [{ template: { maxSize: 1 } }, /belongs further out/],
    [{ template: { labels: { "Example.com/a": "b" } } }, /labels\["Example.com\/a"\]: the key must be/],
    [{ template: { labels: { a: "b c" } } }, /must be empty, or up to 63/],
    [{ template: { labels: { a: null } } }, /null is ambiguous/],
    [{ template: { labels: ["a=b"] } }, /must be a map/],
    [{ template: { labels: { "kubernetes.io/hostname": "a" } } }, /differs from Node to Node/],
    [{ template: { labels: { "kubellows.dev/group": "other" } } }, /is always the group's id/],
    [{ template: { taints: ["a=b"] } }, /must be key=value:Effect/],
    [{ template: { taints: ["a=b:noschedule"] } }, /effect: is not a known value; the choices are NoSchedule/],
    [{ template: { taints: [{ key: "a", efect: "NoSchedule" }] } }, /did you mean effect\?/],
    [{ template: { taints: ["a=b:NoSchedule", "a=c:NoSchedule"] } }, /duplicate taint/],
  ])("is refused for %j, with that one cause", async (parts, problem) => {
    expect(await problemsOf(read(parts))).toEqual([expect.stringMatching(problem)]);
  });

  it("never falls back to plaintext from half a TLS set-up", async () => {
    expect(await problemsOf(read({ top: { server: { tls: { cert: "gone", key: "-----BEGIN KEY\nabc" } } } }))).toEqual([
      "server.tls.clientCa: is required",
      "server.tls.cert: cannot read /etc/kubellows/gone: there is no such file",
      "server.tls.key: must be the path of a file, not its contents",
    ]);
  });

  it("is refused when two groups share a pool's host", async () => {
    const group = { driver: "lab", maxSize: 1, machine: { hosts: [{ name: "h1" }] }, ...capacity({}) };
    const top = { groups: ["a", "b"].map((id) => ({ id, ...group })) };
    expect(await problemsOf(read({ top, definition: { kind: "pool" } }))).toEqual([
      expect.stringMatching(/^groups\[1\].machine.hosts\[0\].name: a host can be in only one group/),
    ]);
  });

  it("is refused when a driver's name would lead out of the state directory", async () => {
    expect(await problemsOf(load(MINIMAL.replaceAll("lab", "../lab")))).toEqual([
      expect.stringContaining("a driver's name is up to 63"),
    ]);
  });
});

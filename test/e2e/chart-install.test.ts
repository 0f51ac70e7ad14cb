import { execFile, spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import type { V1Deployment, V1Pod } from "@kubernetes/client-node";
import { parse } from "yaml";
import { startForwarder } from "../../src/rpc/transport/forwarder.js";
import { packagePath } from "../../src/support/package-path.js";
import { haveControlPlane, startControlPlane, type ControlPlane } from "../support/control-plane.js";
import { eventually } from "../support/eventually.js";
import { CHART, helm } from "../support/helm.js";
import { silentLog } from "../support/log.js";
import { mountedFiles, playPods, serviceAccountKubeconfig, writeFiles } from "../support/pod-player.js";
import { freePort, havePrograms } from "../support/programs.js";
import { fakeNode, providerClient, type ProviderClient } from "../support/provider-client.js";
import { scratchDirectory } from "../support/scratch.js";

const NAMESPACE = "scaling";
const SLOW = 240_000;
const { CLUSTER_AUTOSCALER_BIN: autoscalerBinary, CLUSTER_AUTOSCALER_CHART: autoscalerChart } = process.env;
const autoscalerValues = parse(readFileSync(join(CHART, "autoscaler-values.yaml"), "utf8"));
const soon = <T>(check: () => T | Promise<T>) => eventually(check, { timeoutMs: 90_000, intervalMs: 200 });

// A machine is a file that holds its user data, so it outlives the pod that made it.
const FILE_DRIVER = `
import { readdir, rm, writeFile } from "node:fs/promises";
export default {
  kind: "machines",
  open: ({ folder }) => ({
    list: async () => (await readdir(folder)).map((name) => ({ name, state: "running" })),
    create: ({ name, userData }) => writeFile(\`\${folder}/\${name}\`, userData),
    delete: ({ name }) => rm(\`\${folder}/\${name}\`, { force: true }),
  }),
};`;

// The tests follow one release through its life, so they depend on their order.
(haveControlPlane() && havePrograms("helm") ? describe : describe.skip)("the chart, installed", () => {
  let plane: ControlPlane;
  let kubelet: Awaited<ReturnType<typeof playPods>>;
  let port: number;
  let base: object;
  let machines: string;
  const clients: ProviderClient[] = [];
  const template = { capacity: { cpu: 2, memory: "4Gi" } };
  const groups: object[] = [
    { id: "workers", driver: "lab", maxSize: 5, template: { ...template, labels: { tier: "work" } } },
    { id: "sold-out", driver: "lab", maxSize: 5, template, machine: { quota: 0 } },
    { id: "own", driver: "own", maxSize: 5, template, userData: { file: "./join.sh" } },
  ];

  const get = <T>(path: string) => plane.client.request<T>({ method: "GET", path });
  const post = <T>(path: string, body: object, query = {}) =>
    plane.client.request<T>({ method: "POST", path, body, query });
  const namesAt = async (path: string) =>
    (await get<{ items: { metadata: { name: string } }[] }>(path)).items.map(({ metadata }) => metadata.name);
  const deployment = (name = "kubellows") =>
    get<V1Deployment>(`/apis/apps/v1/namespaces/${NAMESPACE}/deployments/${name}`);
  const secret = async (name: string) =>
    (await get<{ data: object }>(`/api/v1/namespaces/${NAMESPACE}/secrets/kubellows-${name}`)).data;
  const livePods = () => kubelet.pods().filter(({ deleted }) => !deleted);
  const leaders = () => livePods().filter(({ output }) => output.stderr.includes('"serving"'));
  const release = (args: string[], ...values: object[]) =>
    helm(["upgrade", "--install", "kubellows", CHART, `--namespace=${NAMESPACE}`, "--timeout=180s", ...args], {
      kubeconfig: plane.kubeconfig,
      values: [base, ...values],
    }).catch((error: Error) => Promise.reject(new Error(`${error.message}\n${kubelet.report()}`)));

  /** What the autoscaler's pod would mount, in a directory. */
  async function autoscalerMount() {
    const { extraVolumes: volumes, extraVolumeMounts: volumeMounts } = autoscalerValues;
    const files = await mountedFiles(plane, NAMESPACE, { volumes, containers: [{ name: "", volumeMounts }] });
    const directory = scratchDirectory();
    writeFiles(directory, files);
    return { directory, cloudConfig: parse(files["cloud-config.yaml"].replaceAll("/etc/kubellows", directory)) };
  }

  /** A client that connects to one pod as the cloud config says, and checks the server's name against it. */
  async function connectTo(ip: string, pair?: { cert?: string; key?: string }) {
    const { address, cacert, cert, key } = (await autoscalerMount()).cloudConfig;
    const [host, port] = address.split(":");
    const options = { "grpc.ssl_target_name_override": host };
    const client = providerClient(`${ip}:${port}`, { ca: cacert, cert, key, ...pair }, options);
    clients.push(client);
    return client;
  }

  /** How many requests the API server has not authorised. All but the ServiceAccounts here are admins. */
  async function forbiddenCount() {
    const lines = (await plane.kubectl("get", "--raw=/metrics")).split("\n");
    return lines
      .filter((line) => /^authorization_attempts_total\{result="(?!allowed)/.test(line))
      .reduce((sum, line) => sum + Number(line.split(" ")[1]), 0);
  }
  let forbiddenAtStart: number;

  async function may(verb: string, kind: string, namespace?: string, name?: string) {
    const [, resource, group = "", subresource] = /^(\w+)(?:\.([\w.]+))?(?:\/(\w+))?$/.exec(kind) ?? [];
    const user = `system:serviceaccount:${NAMESPACE}:kubellows`;
    const spec = { user, resourceAttributes: { verb, group, resource, subresource, namespace, name } };
    const path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    return (await post<{ status: { allowed: boolean } }>(path, { spec })).status.allowed;
  }

  beforeAll(async () => {
    plane = await startControlPlane({ controllers: true });
    const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
    await post("/api/v1/namespaces", { metadata: { name: NAMESPACE, labels } });
    kubelet = await playPods(plane, NAMESPACE);
    [port, machines] = [await freePort(), scratchDirectory()];
    base = {
      image: { repository: "registry.example.com/kubellows" },
      config: {
        clusterName: "chart",
        server: { address: `0.0.0.0:${port}` },
        http: { address: `0.0.0.0:${await freePort()}` },
        drivers: {
          lab: { use: "simulated", options: { bootDelay: "200ms" } },
          own: { use: "./driver.mjs", options: { folder: machines } },
        },
        groups,
      },
      files: { "join.sh": "join {{ kubellows.name }} {{ kubellows.joinToken }}\n" },
      driverFiles: { "driver.mjs": FILE_DRIVER },
    };
    await soon(() => get(`/api/v1/namespaces/${NAMESPACE}/serviceaccounts/default`));
    forbiddenAtStart = await forbiddenCount();
    await release(["--wait"]);
  }, SLOW);

  afterAll(async () => {
    for (const client of clients) client.close();
    await kubelet?.stop();
    await plane?.stop();
  });

  test("an install that waits ends with two ready replicas, and either one takes the autoscaler's calls", async () => {
    expect((await deployment()).status?.readyReplicas).toBe(2);
    for (const { ip } of livePods()) {
      const client = await connectTo(ip);
      await soon(async () => expect(await client.nodeGroups()).toHaveLength(3));
    }
    expect(leaders()).toHaveLength(1);
  });

  test("its pod meets the restricted level, in a namespace that refuses one that does not", async () => {
    const { spec } = (await deployment()).spec?.template ?? {};
    const tryPod = (changes: object) =>
      post<V1Pod>(
        `/api/v1/namespaces/${NAMESPACE}/pods`,
        { metadata: { name: "trial" }, spec: { ...spec, ...changes } },
        { dryRun: "All" },
      );
    expect((await tryPod({})).spec?.containers[0].securityContext?.readOnlyRootFilesystem).toBe(true);
    await expect(tryPod({ securityContext: {} })).rejects.toThrow(/violates PodSecurity/);
  });

  test("a client with no certificate, or with another name from the same CA, is turned away", async () => {
    const [{ ip }] = livePods();
    const directory = scratchDirectory();
    writeFiles(directory, await mountedFiles(plane, NAMESPACE, (await deployment()).spec?.template.spec));
    const serversOwn = { cert: join(directory, "tls/tls.crt"), key: join(directory, "tls/tls.key") };
    for (const pair of [{ cert: undefined, key: undefined }, serversOwn]) {
      await expect((await connectTo(ip, pair)).nodeGroups()).rejects.toThrow(/UNAVAILABLE/);
    }
  });

  test("the HTTP port serves every metric that an alert uses, but no status", async () => {
    const { containerPort } = (await deployment()).spec?.template.spec?.containers[0].ports?.[1] ?? {};
    const read = (path: string) => fetch(`http://${leaders()[0].ip}:${containerPort}${path}`);
    const used = readFileSync(join(CHART, "alerts.yaml"), "utf8").match(/kubellows_\w+/g) ?? [];
    // A metric may have no series yet, such as that of the last failure.
    const served = (await (await read("/metrics")).text()).match(/(?<=^|^# TYPE )\w+/gm);
    expect(served).toEqual(expect.arrayContaining(["kubellows_leader", ...used]));
    expect([(await read("/api/status")).status, (await read("/")).status]).toEqual([404, 404]);
  });

  test(
    "a group goes from 0 to 3 to 0, with its Nodes, pods, status resources and state",
    async () => {
      const client = await connectTo(livePods()[0].ip);
      const members = `/apis/kubellows.dev/v1alpha1/namespaces/${NAMESPACE}/groupmembers`;
      await client.increaseSize("workers", 3);
      const spec = { nodeSelector: { "kubellows.dev/group": "workers" }, containers: [{ name: "app", image: "app" }] };
      await post("/api/v1/namespaces/default/pods", { metadata: { name: "app" }, spec });
      await soon(async () => {
        const { status } = await get<{ status: object }>(members.replace("groupmembers", "nodegroups/workers"));
        expect(status).toMatchObject({ targetSize: 3, pods: "1/1" });
        expect(await namesAt(members)).toHaveLength(3);
        expect(await namesAt("/api/v1/nodes")).toHaveLength(4);
      });
      expect(await namesAt(`/api/v1/namespaces/${NAMESPACE}/configmaps`)).toContain("kubellows-chart.workers");

      await plane.kubectl("delete", "pod", "app", "--namespace=default");
      const nodes = (await client.instances("workers")).map(({ id }) => ({ providerID: id }));
      await client.deleteNodes("workers", nodes);
      await soon(async () => {
        expect(await namesAt("/api/v1/nodes")).toEqual(["control-plane"]);
        expect(await namesAt(members)).toEqual([]);
      });
    },
    SLOW,
  );

  test("a member that fails raises an Event", async () => {
    const client = await connectTo(livePods()[0].ip);
    await client.increaseSize("sold-out", 1);
    const events = `/api/v1/namespaces/${NAMESPACE}/events`;
    const query = { fieldSelector: "reason=OutOfCapacity" };
    await soon(async () =>
      expect(await plane.client.request({ method: "GET", path: events, query })).toHaveProperty("items.length", 1),
    );
    await client.decreaseTargetSize("sold-out", -1);
  });

  test("a driver from the values gets user data with a join token that works", async () => {
    await (await connectTo(livePods()[0].ip)).increaseSize("own", 1);
    const token = await soon(() => {
      const [name] = readdirSync(machines);
      const userData = readFileSync(join(machines, name), "utf8");
      expect(userData).toMatch(new RegExp(`^join ${name} \\w{6}\\.\\w{16}\\n$`));
      return userData.trim().split(" ")[2];
    });
    await soon(async () => {
      const review = await post("/apis/authentication.k8s.io/v1/tokenreviews", { spec: { token } });
      expect(review).toHaveProperty("status.authenticated", true);
    });
  });

  test(
    "an upgrade that adds a group keeps the certificates and restarts nothing",
    async () => {
      const certificates = () => Promise.all(["ca", "server-tls", "client-tls"].map(secret));
      const [before, { metadata }] = [await certificates(), await deployment()];
      groups.push({ id: "added", driver: "lab", maxSize: 1, template });
      await release([]);
      const client = await connectTo(livePods()[0].ip);
      await soon(async () => expect(await client.targetSize("added")).toBe(0));
      expect(await certificates()).toEqual(before);
      expect((await deployment()).metadata?.generation).toBe(metadata?.generation);
    },
    SLOW,
  );

  test(
    "an upgrade that needs a restart replaces both pods and loses nothing",
    async () => {
      const [old, before] = [livePods(), await Promise.all(["server-tls", "client-tls"].map(secret))];
      const instances = await (await connectTo(old[0].ip)).instances("own");
      await release(["--wait"], { config: { server: { maxStreams: 500 } }, tls: { extraNames: ["more.example.com"] } });
      await soon(() => expect(old.map(({ child }) => child.exitCode)).toEqual([0, 0]));
      expect(livePods()).toHaveLength(2);
      // A new name needs a new server certificate, but from the same CA: the autoscaler need not restart.
      expect(await secret("server-tls")).not.toEqual(before[0]);
      expect(await secret("client-tls")).toEqual(before[1]);

      const client = await connectTo(livePods()[0].ip);
      await soon(async () => expect(await client.instances("own")).toEqual(instances));
      await soon(() => client.deleteNodes("own", [fakeNode(instances[0].id)]));
      await soon(async () => {
        expect(readdirSync(machines)).toEqual([]);
        expect(await namesAt("/api/v1/namespaces/kube-system/secrets")).toEqual([]);
      });
    },
    SLOW,
  );

  (autoscalerBinary && autoscalerChart ? test : test.skip)(
    "the real autoscaler scales 0 to 2 to 0 as upstream's chart runs it (needs CLUSTER_AUTOSCALER_BIN and _CHART)",
    async () => {
      const install = ["install", "cluster-autoscaler", autoscalerChart ?? "", `--namespace=${NAMESPACE}`];
      await helm(install, { kubeconfig: plane.kubeconfig, values: [autoscalerValues] });
      const { metadata, spec } = (await deployment("cluster-autoscaler")).spec?.template ?? {};
      expect(metadata?.labels).toMatchObject({ "kubellows.dev/client": "true" });
      await post(`/api/v1/namespaces/${NAMESPACE}/pods`, { metadata: { name: "trial" }, spec }, { dryRun: "All" });

      // In place of the Service and its DNS name.
      const target = () => `${livePods()[0].ip}:${port}`;
      const service = await startForwarder({ address: { host: "127.0.0.1", port }, target, log: silentLog });
      const directory = scratchDirectory();
      const localise = (text: string) =>
        text.replaceAll("/etc/kubellows", directory).replace(`kubellows.${NAMESPACE}.svc`, "127.0.0.1");
      const files = await mountedFiles(plane, NAMESPACE, spec);
      writeFiles(directory, { ...files, "cloud-config.yaml": localise(files["cloud-config.yaml"]) });
      const args = [
        ...(spec?.containers[0].command ?? []).slice(1).map(localise),
        `--kubeconfig=${await serviceAccountKubeconfig(plane, NAMESPACE, spec?.serviceAccountName)}`,
        "--address=127.0.0.1:0",
        "--scan-interval=1s",
        "--scale-down-delay-after-add=0s",
        "--scale-down-unneeded-time=2s",
        "--unremovable-node-recheck-timeout=1s",
        "--node-delete-delay-after-taint=0s",
      ];
      const autoscaler = spawn(autoscalerBinary ?? "", args, { env: {}, stdio: ["ignore", "ignore", "pipe"] });
      let log = "";
      autoscaler.stderr.setEncoding("utf8").on("data", (text: string) => (log += text));
      try {
        const containers = [{ name: "app", image: "app", resources: { requests: { cpu: "1500m" } } }];
        for (const name of ["first", "second"]) {
          const pod = { metadata: { name }, spec: { nodeSelector: { tier: "work" }, containers } };
          await post("/api/v1/namespaces/default/pods", pod);
        }
        await plane.kubectl("wait", "--for=condition=Ready", "pod", "--all", "--namespace=default", "--timeout=90s");
        expect(await namesAt("/api/v1/nodes")).toHaveLength(3);
        await plane.kubectl("delete", "pod", "--all", "--namespace=default");
        await soon(async () => expect(await namesAt("/api/v1/nodes")).toEqual(["control-plane"]));
      } catch (error) {
        throw new Error(log.slice(-6000), { cause: error });
      } finally {
        autoscaler.kill("SIGKILL");
        await service.stop();
      }
      expect(log.split("\n").filter((line) => /forbidden|rpc error/.test(line))).toEqual([]);
    },
    SLOW,
  );

  test("none of all that was forbidden", async () => {
    expect(await forbiddenCount()).toBe(forbiddenAtStart);
    // The count does move when something is.
    const kubeconfig = await serviceAccountKubeconfig(plane, NAMESPACE, "kubellows");
    const args = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${scratchDirectory()}`, "get", "--raw=/api/v1/secrets"];
    await expect(promisify(execFile)("kubectl", args)).rejects.toThrow(/Forbidden/);
    expect(await forbiddenCount()).toBeGreaterThan(forbiddenAtStart);
  });

  test("its rights end at its own names and namespace", async () => {
    expect(await may("get", "secrets", NAMESPACE, "kubellows-ca")).toBe(false);
    expect(await may("list", "secrets", "kube-system")).toBe(false);
    expect(await may("update", "configmaps", NAMESPACE, "kubellows-cloud-config")).toBe(false);
    expect(await may("update", "leases.coordination.k8s.io", NAMESPACE, "cluster-autoscaler")).toBe(false);
    expect(await may("create", "configmaps", "default")).toBe(false);
  });

  test("switching a feature off takes its rights away", async () => {
    const optional: Parameters<typeof may>[] = [
      ["list", "pods"],
      ["list", "poddisruptionbudgets.policy"],
      ["create", "nodes"],
      ["delete", "pods", "default"],
      ["create", "pods/eviction", "default"],
      ["get", "persistentvolumeclaims", "default"],
      ["get", "persistentvolumes"],
      ["create", "events", "default"],
      ["patch", "csinodes.storage.k8s.io"],
      ["patch", "nodes/status"],
      ["patch", "leases.coordination.k8s.io", "kube-node-lease"],
      ["create", "leases.coordination.k8s.io", NAMESPACE],
      ["create", "configmaps", NAMESPACE],
      ["create", "nodegroups.kubellows.dev", NAMESPACE],
      ["get", "secrets", "kube-system"],
    ];
    const held = async () =>
      (await Promise.all(optional.map(async (right) => ((await may(...right)) ? [right] : [])))).flat();
    expect(await held()).toEqual(optional);
    await kubelet.stop();
    base = {
      image: { repository: "registry.example.com/kubellows" },
      replicas: 1,
      extraVolumes: [{ name: "state", persistentVolumeClaim: { claimName: "state" } }],
      extraVolumeMounts: [{ name: "state", mountPath: "/state" }],
      config: {
        clusterName: "chart",
        kubernetes: { watchPods: false, statusResources: false, leaderElection: false },
        state: { directory: "/state" },
        drivers: { hook: { use: "webhook" } },
        groups: [{ id: "workers", driver: "hook", maxSize: 1, template }],
      },
    };
    await release([]);
    await soon(async () => expect(await held()).toEqual([]));
    expect(await may("delete", "nodes")).toBe(true);
    expect(await secret("config")).not.toHaveProperty(["join.sh"]);
  });

  test("the upgrade that turns leader election on stops the old pod first, and later ones roll", async () => {
    const strategyAfterUpgrade = async () => {
      await release([], { replicas: 2, config: { kubernetes: { leaderElection: true }, state: null } });
      return (await deployment()).spec?.strategy?.type;
    };
    expect([await strategyAfterUpgrade(), await strategyAfterUpgrade()]).toEqual(["Recreate", "RollingUpdate"]);
  });

  test("an uninstall leaves the state behind", async () => {
    await helm(["uninstall", "kubellows", `--namespace=${NAMESPACE}`], { kubeconfig: plane.kubeconfig });
    expect(await namesAt(`/api/v1/namespaces/${NAMESPACE}/configmaps`)).toContain("kubellows-chart.own");
  });

  test("the API server accepts the plain manifests", async () => {
    await plane.kubectl("create", "namespace", "kubellows");
    const file = packagePath("examples/manifests/kubellows.yaml");
    expect(await plane.kubectl("apply", "--dry-run=server", "-f", file)).toContain("deployment.apps/kubellows created");
  });
});

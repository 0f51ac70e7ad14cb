import { readdirSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, it } from "@jest/globals";
import { eventually } from "../support/eventually.js";
import { haveControlPlane, startControlPlane, type ControlPlane } from "../support/control-plane.js";
import { runKubellows, writeConfig } from "../support/kubellows-process.js";
import { directoryWith } from "../unit/config/fixtures.js";

const DRIVER = `export default { kind: "pool", open: () => ({
  list: () => [{ name: "h1", state: "running" }], powerOn() {}, powerOff() {} }) };`;

(haveControlPlane() ? describe : describe.skip)("doctor under a restricted ServiceAccount", () => {
  const directory = directoryWith({ "driver.mjs": DRIVER });
  let plane: ControlPlane;
  let kubeconfig: string;
  const create = (path: string, body: object) => plane.client.request({ method: "POST", path, body });
  const versions = () =>
    plane.kubectl(
      "get",
      "nodes,pods,configmaps,secrets,pv",
      "-n",
      "default",
      "-o",
      "jsonpath={.items[*].metadata.resourceVersion}",
    );

  async function grant(name: string, verbs: string, resources: string) {
    await plane.kubectl("create", "clusterrole", name, `--verb=${verbs}`, `--resource=${resources}`);
    await plane.kubectl(
      "create",
      "clusterrolebinding",
      name,
      `--clusterrole=${name}`,
      "--serviceaccount=default:default",
    );
  }

  function doctor(cpu: number, features = {}) {
    const settings = {
      kubernetes: { kubeconfig, namespace: "default", watchPods: false, ...features },
      state: { configMaps: true },
      drivers: { rack: { use: "./driver.mjs" } },
      groups: [{ id: "rack", driver: "rack", maxSize: 1, template: { capacity: { cpu, memory: "16Gi" } } }],
    };
    return runKubellows(["doctor", "--config", writeConfig(settings, directory)]);
  }

  beforeAll(async () => {
    plane = await startControlPlane();
    kubeconfig = plane.kubeconfigFor((await plane.kubectl("create", "token", "default")).trim());
    const capacity = { cpu: "4", memory: "15900Mi", pods: "110" };
    const status = { capacity, conditions: [{ type: "Ready", status: "True" }] };
    await create("/api/v1/nodes", { metadata: { name: "h1" }, status });
  }, 180_000);
  afterAll(() => plane?.stop());

  it("names the missing rights, and is content with those that serve needs", async () => {
    const { exitCode, stdout } = await doctor(4, { statusResources: true });
    expect(exitCode).toBe(1);
    expect(stdout).toMatch(/problem +rbac +may not get, list, watch, patch, delete nodes/);
    expect(stdout).toMatch(/problem +crds [^]*skipped +machines +cannot read Nodes/);

    await grant("nodes", "get,list,watch,patch,delete", "nodes");
    await grant("state", "get,list,create,update", "configmaps");
    await grant("events", "create", "events");
    const healthy = await eventually(
      async () => {
        const run = await doctor(4);
        expect(run).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("0 problems, 0 warnings") });
        return run.stdout;
      },
      { timeoutMs: 30_000 },
    );
    expect(healthy).toMatch(/ok +templates [^]*skipped +pins [^]*skipped +autoscaler .*--cloud-config/);
  }, 120_000);

  it("finds the autoscaler's traps, a wrong template and a pinned pod, and changes nothing", async () => {
    await grant("look", "list", "pods,persistentvolumes");
    const data = { "cloud.yaml": "address: localhost:8086\ncacert: /ca.crt" };
    await create("/api/v1/namespaces/default/configmaps", { metadata: { name: "cloud" }, data });
    const command = [
      "ca",
      "--cloud-provider=externalgrpc",
      "--cloud-config=/c/cloud.yaml",
      "--max-node-provision-time=5m",
    ];
    const containers = [{ name: "ca", image: "ca:v1.35.0", command, volumeMounts: [{ name: "c", mountPath: "/c" }] }];
    const volumes = [{ name: "c", projected: { sources: [{ configMap: { name: "cloud" } }] } }];
    await create("/api/v1/namespaces/default/pods", {
      metadata: { name: "ca" },
      spec: { containers, volumes, nodeName: "h1" },
    });
    const before = await versions();

    const { exitCode, stdout } = await doctor(8);
    expect(stdout).toMatch(/warning +templates .*capacity cpu 4, but the template says 8/);
    expect(stdout).toMatch(/warning +pins .*h1.*default\/ca/);
    expect(stdout).toMatch(/ok +autoscaler +Pod default\/ca, version 1.35/);
    expect(stdout).toMatch(/warning +cloud-config .*cacert without cert/);
    expect(stdout).toMatch(/warning +provision-time .*\(5m\)/);
    expect(exitCode).toBe(1);
    expect(await versions()).toBe(before);
    expect(readdirSync(directory).sort()).toEqual(["driver.mjs", "kubellows.json"]);
  }, 120_000);
});

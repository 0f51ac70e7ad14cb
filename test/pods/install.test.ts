import { readFileSync, statSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { parse } from "yaml";
import { packagePath } from "../../src/support/package-path.js";
import { canRunPods, patiently, SLOW, startCluster, type Cluster } from "./support/cluster.js";
import { buildImage, type Image } from "./support/images.js";
import { autoscalerImages, blockOf, haveAutoscaler, reader } from "./support/manual.js";

const read = (path: string) => readFileSync(packagePath(path), "utf8");
const [INSTALL, GITOPS] = ["docs/install.md", "docs/gitops.md"];
const RESTRICTED = {
  runAsNonRoot: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ["ALL"] },
  seccompProfile: { type: "RuntimeDefault" },
};
// Its one machine is named by a file beside it.
const DRIVER = `
import { readFileSync } from "node:fs";
import { defineDriver } from "kubellows";
const list = () => [{ name: readFileSync(new URL("machine", import.meta.url), "utf8"), state: "running" }];
export default defineDriver({ kind: "machines", open: () => ({ list, create() {}, delete() {} }) });`;

// The tests follow one cluster through its life, so they depend on their order.
(canRunPods() ? describe : describe.skip)("the image and the chart, in real pods", () => {
  let image: Image;
  let cluster: Cluster;
  let user: ReturnType<typeof reader>;
  const step = (name: string, body: () => Promise<void>) => test(name, () => body().catch(cluster.withReport), SLOW);
  const inPod = (...command: string[]) => cluster.exec("deploy/kubellows", ...command);
  const statusOf = async (group: string) => (await cluster.get(`nodegroup/${group}`, "-n", "kubellows")).status;

  /** Starts a pod of the image, with these files at `mountPath`. */
  function startPod(name: string, data: object, mountPath: string, container = {}, mounts = [], volumes = []) {
    const metadata = { name, namespace: "kubellows" };
    const volumeMounts = [{ name, mountPath }, ...mounts];
    const containers = [{ name, image: image.alias, securityContext: RESTRICTED, volumeMounts, ...container }];
    const spec = { restartPolicy: "Never", containers, volumes: [{ name, configMap: { name } }, ...volumes] };
    return cluster.apply(
      { apiVersion: "v1", kind: "ConfigMap", metadata, data },
      { apiVersion: "v1", kind: "Pod", metadata, spec },
    );
  }
  const succeeded = (pod: string) =>
    cluster.kubectl(
      "-n",
      "kubellows",
      "wait",
      `pod/${pod}`,
      "--for=jsonpath={.status.phase}=Succeeded",
      "--timeout=3m",
    );

  beforeAll(async () => {
    image = await buildImage("0.1.0");
    process.stdout.write(`the image holds ${Math.round(statSync(image.archive).size / 1e6)} MB\n`);
    cluster = await startCluster([image, ...autoscalerImages()]);
    user = reader(cluster);
  }, 2 * SLOW);
  afterAll(() => cluster?.stop(), SLOW);

  step("the commands of install.md give two ready replicas, on two Nodes", async () => {
    user.saveValues(blockOf(INSTALL, "# values.yaml"));
    expect(await user.follow(INSTALL, "helm install kubellows")).toMatch(/^workers +0 +0 +0 +10/m);
    await cluster.publishService();
    await cluster.replicas();
    expect(
      new Set((await cluster.pods("app.kubernetes.io/name=kubellows")).map(({ spec }) => spec?.nodeName)).size,
    ).toBe(2);
  });

  step(
    `${haveAutoscaler ? "the real autoscaler" : "a client"} scales up through the Service, over mutual TLS`,
    async () => {
      if (haveAutoscaler) {
        await user.follow(INSTALL, "helm install cluster-autoscaler");
      } else {
        const { extraVolumes, extraVolumeMounts } = parse(read("charts/kubellows/autoscaler-values.yaml"));
        const command = ["node", "/client/client.mjs", "workers", "2"];
        const files = { "client.mjs": read("test/pods/support/client.mjs") };
        await startPod("client", files, "/client", { command }, extraVolumeMounts, extraVolumes);
        await succeeded("client");
      }
      await user.follow(INSTALL, "kind: Deployment");
      await patiently(async () => expect(await statusOf("workers")).toMatchObject({ readyMembers: 2, pods: "2/2" }));
    },
  );

  // Straight after the client's one Refresh, which doctor would later find too old.
  step("doctor checks the autoscaler's connection from inside the pod, and finds nothing", async () => {
    const report = await cluster.exec((await cluster.replicas()).standby.name, "kubellows", "doctor");
    const checks = ["rbac", "cloud-config", "server-name", "client-cert", "csi-nodes", "refresh"];
    for (const check of [...checks, ...(haveAutoscaler ? ["recovery"] : [])]) {
      expect(report).toMatch(new RegExp(`^ok +${check} `, "m"));
    }
  });

  step("status, explain, history and report need no flags, on either replica", async () => {
    expect(await user.follow(INSTALL, "-- kubellows status")).toContain("workers");
    const node = (await cluster.get("nodes", "-l", "kubellows.dev/group=workers")).items[0].metadata.name;
    for (const { name } of Object.values(await cluster.replicas())) {
      for (const command of ["status", `explain node ${node}`, "history", "report"]) {
        expect([command, await cluster.exec(name, "kubellows", ...command.split(" "))]).toEqual([
          command,
          expect.stringContaining("workers"),
        ]);
      }
    }
  });

  step("the pod's certificate changes nothing, and the autoscaler's key is not there", async () => {
    const { data } = await cluster.get("secret/kubellows-client-tls", "-n", "kubellows");
    const mounted = await inPod("sh", "-c", "find -L /etc/kubellows /run/kubellows -type f -exec cat {} +");
    expect(mounted).toContain(atob(data["tls.crt"]).trim());
    expect(mounted).not.toContain(atob(data["tls.key"]).trim());
    const asReader = read("test/pods/support/client.mjs")
      .replace("/etc/kubellows/cloud-config.yaml", "/run/kubellows/autoscaler/kubellows-cloud-config/cloud-config.yaml")
      .replace("readFileSync(file)", `readFileSync(file.replace("/etc/kubellows", "/run/kubellows/reader"))`);
    await expect(inPod("node", "--input-type=module", "-e", asReader, "client", "workers", "1")).rejects.toThrow(
      /7 PERMISSION_DENIED/,
    );
  });

  step(
    "the image has the drivers' programs, no build tools or types, and nothing that its user can change",
    async () => {
      expect(await inPod("id", "-un")).toBe("kubellows");
      expect(await inPod("ipmitool", "-V")).toMatch(/^ipmitool version/);
      expect(await inPod("virsh", "--connect=test:///default", "list", "--name")).toBe("test");
      expect(
        await inPod("find", "/opt/kubellows", "!", "-type", "l", "(", "!", "-user", "root", "-o", "-perm", "/o+w", ")"),
      ).toBe("");
      const modules = (await inPod("ls", "/opt/kubellows/node_modules")).split("\n");
      expect(modules).toContain("zod");
      expect(modules.filter((name) => ["typescript", "@types"].includes(name))).toEqual([]);
      const validate = ["kubellows", "validate", "--values", "-"];
      const input = blockOf(INSTALL, "# values.yaml");
      const exec = ["kubectl", "-n", "kubellows", "exec", "-i", "deploy/kubellows", "--"];
      expect(await cluster.run([...exec, ...validate], { input })).toContain("is valid");
    },
  );

  step("by itself the image serves a mounted configuration, and exits 0 on SIGTERM", async () => {
    const { clusterName, groups } = parse(blockOf(INSTALL, "# values.yaml")).config;
    const config = { clusterName, groups, drivers: { lab: { use: "simulated" } }, state: { directory: "/tmp/state" } };
    await startPod("plain", { "kubellows.yaml": JSON.stringify(config) }, "/etc/kubellows");
    await patiently(async () => expect(await cluster.exec("plain", "kubellows", "status")).toContain("workers"));
    // The command may be ended along with its container.
    await cluster.exec("plain", "sh", "-c", "kill 1").catch(() => {});
    await succeeded("plain");
  });

  describe("rendered by helm template and applied, as Argo CD does", () => {
    const valuesWith = (machine: string, group = {}) => {
      const { image, config } = parse(blockOf(INSTALL, "# values.yaml"));
      return {
        image,
        tls: { source: "existing" },
        podSecurityContext: { runAsUser: 1234 },
        files: { machine },
        driverFiles: { "driver.mjs": DRIVER },
        config: {
          clusterName: "gitops",
          drivers: { lab: { use: "./driver.mjs", pollInterval: "1s" } },
          groups: [{ ...config.groups[0], ...group }],
        },
      };
    };
    const deploy = () => user.follow(GITOPS, "helm template");
    const gate = (timeout = "3m") => user.type(blockOf(GITOPS, "config-version").replaceAll("=3m", `=${timeout}`));
    const podNames = async () =>
      Object.values(await cluster.replicas("gitops"))
        .map(({ name }) => name)
        .sort();

    step("it installs under another user id, with which ssh runs", async () => {
      await user.type(`
        helm -n kubellows uninstall --wait $(helm -n kubellows list --short)
        kubectl -n kubellows delete nodegroups --all`);
      await user.type(
        blockOf("examples/manifests/README.md", "openssl").replace("kubectl create namespace kubellows", ""),
      );
      user.saveValues(valuesWith("first"));
      await user.follow(GITOPS, "kubellows validate --values values.yaml");
      await deploy();
      await gate();
      expect(await inPod("sh", "-c", "id -u; ssh -G host.example")).toMatch(/^1234\n.*^user kubellows$/ms);
      expect(await inPod("kubellows", "status", "workers")).toContain("first");
    });

    step("a configuration that the pod refuses fails the gate, though ConfigApplied was True", async () => {
      const { configVersion } = await statusOf("workers");
      user.saveValues(valuesWith("first", { minSize: 20 }));
      await expect(user.follow(GITOPS, "kubellows validate --values values.yaml")).rejects.toThrow(
        /values.yaml:\d+:\d+: .*minSize/,
      );
      await deploy();
      await expect(gate("3s")).rejects.toThrow(/timed out/);
      await patiently(async () => expect(await user.follow(GITOPS, ".message")).toMatch(/minSize.*maxSize/));
      expect(await statusOf("workers")).toMatchObject({ configVersion, minSize: 0 });
    });

    step("a good one passes it with no restart, and the driver still reads the file beside it", async () => {
      const before = await podNames();
      user.saveValues(valuesWith("second", { paused: true }));
      await deploy();
      await gate();
      expect(await statusOf("workers")).toMatchObject({ paused: true });
      await patiently(async () => expect(await inPod("kubellows", "status", "workers")).toContain("second"));
      expect(await podNames()).toEqual(before);
    });
  });
});

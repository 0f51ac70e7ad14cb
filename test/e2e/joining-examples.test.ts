import { execFileSync } from "node:child_process";
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { parse, parseAllDocuments } from "yaml";
import { loadConfig } from "../../src/config/load-config.js";
import { packagePath } from "../../src/support/package-path.js";
import { havePrograms } from "../support/programs.js";
import { scratchDirectory } from "../support/scratch.js";

const EXAMPLE_TOKEN = "abcdef.0123456789abcdef";

/** The group of one of examples/joining, and its user data for a machine named `worker-1`. */
async function loadJoiningExample(distribution: string) {
  const [group] = (await loadConfig(packagePath(`examples/joining/${distribution}/kubellows.yaml`))).groups;
  return { group, userData: group.userData?.render({ name: "worker-1", joinToken: EXAMPLE_TOKEN }) ?? "" };
}

const taints = [{ key: "dedicated", value: "batch", effect: "NoSchedule" }];

(havePrograms("kubeadm") ? test : test.skip)("kubeadm accepts the example's JoinConfiguration", async () => {
  const { group, userData } = await loadJoiningExample("kubeadm");
  expect(group.joinToken.groups).toEqual(["system:bootstrappers:kubeadm:default-node-token"]);
  expect(userData).toMatch(/^#cloud-config\n/);
  const { write_files, runcmd } = parse(userData);
  const [{ path, content }] = write_files;
  expect(runcmd).toEqual([["kubeadm", "join", "--config", path]]);
  expect(parse(content)).toMatchObject({
    discovery: { bootstrapToken: { token: EXAMPLE_TOKEN } },
    nodeRegistration: { name: "worker-1", taints, kubeletExtraArgs: [{ value: "example.com/tier=batch" }] },
  });

  const file = join(scratchDirectory(), "join.yaml");
  writeFileSync(file, content);
  expect(execFileSync("kubeadm", ["config", "validate", "--config", file], { encoding: "utf8" })).toBe("ok\n");
});

(havePrograms("sh") ? test : test.skip)(
  "the k3s example gives the installer a secure token, labels and taints",
  async () => {
    const { group, userData } = await loadJoiningExample("k3s");
    expect(group.joinToken.groups).toEqual(["system:bootstrappers:k3s:default-node-token"]);
    // Nothing is downloaded: this curl hands out an installer that prints what it was given.
    const curl = `curl() { echo 'printf "%s\\\\n" "$K3S_TOKEN" "$*"'; }`;
    expect(execFileSync("sh", ["-c", `${curl}\n${userData}`], { encoding: "utf8" }).split("\n")).toEqual([
      `K10${"0".repeat(64)}::${EXAMPLE_TOKEN}`,
      "agent --node-name worker-1 --node-label example.com/tier=batch --node-taint dedicated=batch:NoSchedule",
      "",
    ]);
  },
);

test("the RKE2 example configures an agent with a secure token, labels and taints", async () => {
  const { group, userData } = await loadJoiningExample("rke2");
  expect(group.joinToken.groups).toEqual(["system:bootstrappers:rke2:default-node-token"]);
  expect(parse(parse(userData).write_files[0].content)).toEqual({
    server: "https://192.0.2.10:9345",
    token: `K10${"0".repeat(64)}::${EXAMPLE_TOKEN}`,
    "node-name": "worker-1",
    "node-label": ["example.com/tier=batch"],
    "node-taint": ["dedicated=batch:NoSchedule"],
  });
});

(havePrograms("talosctl") ? test : test.skip).each([
  ["v1.12", "hostname.yaml"],
  ["v1.11", "hostname-before-1.12.yaml"],
])(
  "talosctl accepts a worker.yaml of %s with the example's patches, rendered",
  async (version, hostnamePatch) => {
    const cwd = scratchDirectory();
    cpSync(packagePath("examples/joining/talos"), cwd, { recursive: true });
    const env = { PATH: process.env.PATH, HOME: cwd };
    const talosctl = (args: string) =>
      execFileSync("talosctl", args.split(" "), { cwd, env, encoding: "utf8", stdio: "pipe" });
    talosctl(
      `gen config prod https://192.0.2.10:6443 --talos-version ${version} --output-types worker --output worker.yaml`,
    );
    talosctl(`machineconfig patch worker.yaml --patch @patch.yaml --patch @${hostnamePatch} --output user-data.tpl`);
    const [group] = (await loadConfig(join(cwd, "kubellows.yaml"))).groups;
    const userData = group.userData!.render({ name: "worker-1", joinToken: EXAMPLE_TOKEN });
    writeFileSync(join(cwd, "user-data"), userData);

    expect(talosctl("validate --config user-data --mode cloud --strict")).toContain("is valid");
    expect(group.joinToken.groups).toEqual(["system:bootstrappers:nodes"]);
    const [{ machine, cluster }, hostnameConfig = machine.network] = parseAllDocuments(userData).map((part) =>
      part.toJS(),
    );
    expect([cluster.token, hostnameConfig.hostname]).toEqual([EXAMPLE_TOKEN, "worker-1"]);
    expect(machine.features.kubePrism.enabled).toBe(true);
    expect(machine.kubelet.extraArgs).toEqual({
      "node-labels": "example.com/tier=batch",
      "register-with-taints": "dedicated=batch:NoSchedule",
    });
  },
  120_000,
);

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { parse } from "yaml";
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

test("the Talos example is a worker's configuration with the token, labels and taints", async () => {
  const { group, userData } = await loadJoiningExample("talos");
  expect(group.joinToken.groups).toEqual(["system:bootstrappers:nodes"]);
  const { machine, cluster } = parse(userData);
  expect(machine).toMatchObject({ type: "worker", kubelet: { extraConfig: { registerWithTaints: taints } } });
  expect(machine.nodeLabels).toEqual({ "example.com/tier": "batch" });
  expect(cluster.token).toBe(EXAMPLE_TOKEN);
});

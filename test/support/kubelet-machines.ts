import { execFileSync, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { expect } from "@jest/globals";
import { packagePath } from "../../src/support/package-path.js";
import { inTime } from "./cluster-objects.js";
import type { ControlPlane } from "./control-plane.js";
import { findProgram, havePrograms } from "./programs.js";
import { scratchDirectory } from "./scratch.js";

/** The one image that a machine has. Its command waits until it is told to stop. */
export const BUSYBOX_IMAGE = "localhost/busybox:test";

/** What a kubelet needs to run in such a machine. */
export const KUBELET_CONFIG = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  enableServer: false,
  // It renews four times as often, so that a test can shorten the wait for a silent Node.
  nodeLeaseDurationSeconds: 12,
  cgroupDriver: "cgroupfs",
  containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock",
  volumePluginDir: "/var/lib/kubelet/volume-plugins",
  resolvConf: "",
  makeIPTablesUtilChains: false,
  oomScoreAdj: 0,
  // It sees the host's swap, disk and memory, whose state is no concern of the test.
  failSwapOn: false,
  imageGCHighThresholdPercent: 100,
  evictionHard: { "memory.available": "1Mi", "nodefs.available": "0%", "imagefs.available": "0%" },
};

const cniFolder = ["/usr/lib/cni", "/opt/cni/bin"].find((folder) => existsSync(join(folder, "ptp")));

/** It takes root with the right to make namespaces and cgroups, cgroup v1, and the programs. */
export function canRunKubelets() {
  return (
    process.getuid?.() === 0 &&
    existsSync("/sys/fs/cgroup/memory/memory.limit_in_bytes") &&
    havePrograms("kubelet", "containerd", "ctr", "runc", "busybox", "ip", "unshare") &&
    cniFolder !== undefined &&
    spawnSync("unshare", ["--mount", "--net", "--cgroup", "test", "-w", "/sys/fs/cgroup/memory"]).status === 0
  );
}

/**
 * Machines that run containerd and their user data, for the `exec` driver. Each has namespaces of its own, in which
 * nothing but the control plane can be reached, at its usual URL.
 */
export async function startKubeletMachines(plane: ControlPlane) {
  const [machines, image] = [scratchDirectory(), scratchDirectory()];
  writeBusyboxImage(image);
  writeRuntimeConfig(image);

  const { port } = new URL(plane.url);
  const env = {
    MACHINES: machines,
    IMAGE: image,
    NODE: process.execPath,
    API_PORT: port,
    API_SOCKET: join(image, "api.sock"),
    POWER_SOCKET: join(image, "power.sock"),
  };
  const cords: Socket[] = [];
  const servers = [
    createServer((inside) => pipeline(inside, connect(Number(port), "127.0.0.1"), inside, () => {})).listen(
      env.API_SOCKET,
    ),
    createServer((cord) => cords.push(cord)).listen(env.POWER_SOCKET),
  ];
  await Promise.all(servers.map((server) => once(server, "listening")));
  const names = () => readdirSync(machines);
  const read = (name: string, file: "user-data" | "cgroups" | "console.log") =>
    readFileSync(join(machines, name, file), "utf8");

  return {
    driver: {
      use: "exec",
      pollInterval: "2s",
      options: {
        command: [process.execPath, packagePath("test/support/kubelet-machine/driver.mjs")],
        env,
        restart: true,
      },
    },
    names,
    read,
    /** Kills the kubelet of that machine, which is found among the processes of the machine's own cgroup. */
    killKubelet(name: string) {
      const cgroup =
        read(name, "cgroups")
          .split("\n")
          .find((path) => path.includes("/memory/")) ?? "";
      const pids = readFileSync(join(cgroup, "cgroup.procs"), "utf8").trim().split("\n");
      const kubelets = pids.filter(
        (pid) => existsSync(`/proc/${pid}`) && readFileSync(`/proc/${pid}/comm`, "utf8") === "kubelet\n",
      );
      expect(kubelets).toHaveLength(1);
      process.kill(Number(kubelets[0]), "SIGKILL");
    },
    /** Rethrows an error along with what the machines last printed. */
    withConsoles(error: unknown): never {
      const consoles = names().map((name) => read(name, "console.log").slice(-4000));
      throw new Error(`the machines printed:\n${consoles.join("\n")}`, { cause: error });
    },
    /** Cuts the power of every machine that is left. */
    async stop() {
      for (const server of servers) server.close();
      for (const cord of cords) cord.destroy();
      await inTime(() => expect(names().filter((name) => !existsSync(join(machines, name, "halted")))).toEqual([]));
    },
  };
}

/** Lets the members of that group of bootstrap tokens get a kubelet's certificate. */
export async function allowJoining(plane: ControlPlane, group: string) {
  for (const role of ["system:node-bootstrapper", "system:certificates.k8s.io:certificatesigningrequests:nodeclient"]) {
    await plane.kubectl("create", "clusterrolebinding", `join:${role}`, `--clusterrole=${role}`, `--group=${group}`);
  }
}

/** User data that starts a kubelet which has nothing to its name but the join token. */
export function kubeletUserData({ url, caFile }: ControlPlane) {
  const bootstrap = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": "join",
    contexts: [{ name: "join", context: { cluster: "join", user: "join" } }],
    clusters: [{ name: "join", cluster: { server: url, "certificate-authority": caFile } }],
    users: [{ name: "join", user: { token: "{{ kubellows.joinToken }}" } }],
  };
  return `#!/bin/sh
echo '${JSON.stringify(bootstrap)}' >/run/bootstrap.json
echo '${JSON.stringify(KUBELET_CONFIG)}' >/run/kubelet.json
exec kubelet --config=/run/kubelet.json --bootstrap-kubeconfig=/run/bootstrap.json --kubeconfig=/var/lib/kubeconfig \\
  --node-ip=192.0.2.2 --hostname-override={{ kubellows.name }} \\
  --node-labels={{ kubellows.labels }} --register-with-taints={{ kubellows.taints }}
`;
}

export function writeBusyboxImage(directory: string) {
  const bin = join(directory, "root/bin");
  mkdirSync(bin, { recursive: true });
  copyFileSync(findProgram("busybox") ?? "", join(bin, "busybox"));
  for (const applet of ["sh", "sleep"]) symlinkSync("busybox", join(bin, applet));
  const config = { Env: ["PATH=/bin"], Cmd: ["sh", "-c", "trap 'exit 0' TERM; sleep 1d & wait"] };
  writeImage(directory, "busybox.tar", BUSYBOX_IMAGE, config);
}

/** Makes the archive of an image whose one layer is the folder `root` in `directory`. */
export function writeImage(directory: string, archive: string, name: string, config: object) {
  const write = (file: string, value: unknown) => writeFileSync(join(directory, file), JSON.stringify(value));
  const tar = (...args: string[]) => execFileSync("tar", ["--create", "--file", ...args], { cwd: directory });
  tar("layer.tar", "--directory=root", ".");
  const layer = createHash("sha256").update(readFileSync(join(directory, "layer.tar")));
  write("image.json", {
    os: "linux",
    architecture: process.arch === "x64" ? "amd64" : process.arch,
    rootfs: { type: "layers", diff_ids: [`sha256:${layer.digest("hex")}`] },
    config,
  });
  write("manifest.json", [{ RepoTags: [name], Config: "image.json", Layers: ["layer.tar"] }]);
  tar(archive, "manifest.json", "image.json", "layer.tar");
}

export function writeRuntimeConfig(directory: string, addresses: object = { subnet: "198.51.100.0/24" }) {
  const networks = join(directory, "networks");
  const plugins = [{ type: "ptp", ipam: { type: "host-local", ...addresses } }];
  mkdirSync(networks);
  writeFileSync(join(networks, "pods.conflist"), JSON.stringify({ cniVersion: "0.4.0", name: "pods", plugins }));
  writeFileSync(
    join(directory, "containerd.toml"),
    `version = 2
# The first would write to the host's /opt, and the second would load a kernel module.
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${BUSYBOX_IMAGE}"
disable_apparmor = true
restrict_oom_score_adj = true
cni = { bin_dir = "${cniFolder}", conf_dir = "${networks}" }
`,
  );
}

import { execFile, spawn } from "node:child_process";
import { chmodSync, cpSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "@jest/globals";
import { packagePath } from "../../src/support/package-path.js";
import { eventually } from "../support/eventually.js";
import { findProgram, freePort, havePrograms } from "../support/programs.js";
import { providerClient } from "../support/provider-client.js";
import { scratchDirectory } from "../support/scratch.js";

// It takes minutes, and needs root and the Debian and npm registries.
const wanted = process.env.KUBELLOWS_TEST_IMAGE && havePrograms("buildah", "debootstrap", "npm");

const DRIVER = `
import { defineDriver } from "kubellows";
const names = new Set();
export default defineDriver({
  kind: "machines",
  open: () => ({
    list: async () => [...names].map((name) => ({ name, state: "running" })),
    create: async ({ name }) => void names.add(name),
    delete: async ({ name }) => void names.delete(name),
  }),
});`;

(wanted ? describe : describe.skip)("the image (set KUBELLOWS_TEST_IMAGE=1 to build it)", () => {
  const env = { ...process.env, BUILDAH_ISOLATION: "chroot" };
  const run = async (program: string, args: string[]) =>
    (await promisify(execFile)(program, args, { env, maxBuffer: 2 ** 26 })).stdout.trim();
  let storage: string[];
  const buildah = (...args: string[]) => run("buildah", [...storage, ...args]);
  let container: string;
  let image: { User: string; Entrypoint: string[]; Cmd: string[] };

  /** Debian with this machine's Node, so that no image registry is needed. */
  async function makeBaseImage() {
    const base = await buildah("from", "scratch");
    const root = await buildah("mount", base);
    await run("debootstrap", ["--variant=minbase", "--include=libatomic1", "bookworm", root]);
    cpSync(process.execPath, join(root, "usr/local/bin/node"));
    const npm = dirname(dirname(realpathSync(findProgram("npm") ?? "")));
    cpSync(npm, join(root, "usr/local/lib/node_modules/npm"), { recursive: true, verbatimSymlinks: true });
    symlinkSync("../lib/node_modules/npm/bin/npm-cli.js", join(root, "usr/local/bin/npm"));
    await buildah("config", "--env", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", base);
    if (process.env.NODE_EXTRA_CA_CERTS) {
      cpSync(process.env.NODE_EXTRA_CA_CERTS, join(root, "etc/extra-ca.crt"), { dereference: true });
      await buildah("config", "--env", "NODE_EXTRA_CA_CERTS=/etc/extra-ca.crt", base);
    }
    return buildah("commit", "--quiet", "--rm", base, "base");
  }

  beforeAll(async () => {
    const directory = scratchDirectory();
    chmodSync(directory, 0o755);
    storage = ["--storage-driver=vfs", `--root=${directory}/root`, `--runroot=${directory}/run`];
    const base = `BASE_IMAGE=${await makeBaseImage()}`;
    await buildah("build", "--pull-never", "--build-arg", base, "--tag", "kubellows", packagePath(""));
    container = await buildah("from", "--pull-never", "kubellows");
    image = JSON.parse(await buildah("inspect", "--type", "image", "kubellows")).OCIv1.config;
  }, 1_800_000);

  const inside = (...command: string[]) => buildah("run", container, "--", ...command);

  test("runs as a numeric user who is not root and cannot change the program", async () => {
    expect(image.User).toBe("65532:65532");
    expect(await inside("id", "-un")).toBe("kubellows");
    expect(await inside("find", "/opt/kubellows", "-writable")).toBe("");
  });

  test("has the programs that the built-in drivers run, and no build tools", async () => {
    expect(await inside("ipmitool", "-V")).toMatch(/^ipmitool version/);
    expect(await inside("virsh", "--connect=test:///default", "list", "--name")).toBe("test");
    expect(await inside("sh", "-c", "ssh -V 2>&1")).toMatch(/^OpenSSH/);
    const modules = (await inside("ls", "/opt/kubellows/node_modules")).split("\n");
    expect(modules).toContain("zod");
    expect(modules).not.toContain("typescript");
  });

  test("serves a mounted configuration and driver by default, and exits 0 on SIGTERM", async () => {
    const [address, httpAddress] = [`127.0.0.1:${await freePort()}`, `127.0.0.1:${await freePort()}`];
    const mounted = scratchDirectory();
    chmodSync(mounted, 0o755);
    const config = {
      clusterName: "image",
      server: { address },
      http: { address: httpAddress },
      state: { directory: "/tmp/state" },
      drivers: { own: { use: "./driver.mjs" } },
      groups: [{ id: "workers", driver: "own", maxSize: 3, template: { capacity: { cpu: 2, memory: "4Gi" } } }],
    };
    writeFileSync(join(mounted, "kubellows.yaml"), JSON.stringify(config));
    writeFileSync(join(mounted, "driver.mjs"), DRIVER);
    // Under chroot isolation, the shell's process id is that of the entry point as this machine sees it.
    const command = ["sh", "-c", 'echo $$; exec "$@"', "sh", ...image.Entrypoint, ...image.Cmd];
    const args = [...storage, "run", `--volume=${mounted}:/etc/kubellows:ro`, container, "--", ...command];
    const child = spawn("buildah", args, { env, stdio: ["ignore", "pipe", "ignore"] });
    const exited = new Promise((resolve) => child.once("close", resolve));
    const pid = await new Promise<number>((resolve, reject) => {
      child.stdout.once("data", (text) => resolve(Number(text)));
      child.once("close", () => reject(new Error("the container did not start")));
    });
    const client = providerClient(address);
    try {
      await eventually(() => client.refresh());
      await client.increaseSize("workers", 2);
      await eventually(async () => {
        const states = (await client.instances("workers")).map(({ status }) => status.instanceState);
        expect(states).toEqual(["instanceRunning", "instanceRunning"]);
      });
      expect(await (await fetch(`http://${httpAddress}/`)).text()).toContain("<html");
    } finally {
      client.close();
      if (child.exitCode === null) process.kill(pid, "SIGTERM");
    }
    expect(await exited).toBe(0);
  });
});

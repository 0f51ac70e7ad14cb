import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { eventually } from "./eventually.js";
import { havePrograms } from "./programs.js";
import { scratchDirectory } from "./scratch.js";

const NOBODY = 65534;

export const haveLibvirt = () => havePrograms("libvirtd", "virsh", "qemu-img", "qemu-system-x86_64");

/** A private, unprivileged libvirtd whose pool `default` holds an empty `base.qcow2`. */
export async function startLibvirtd() {
  const home = scratchDirectory();
  const pool = join(home, "pool");
  // As root, libvirtd would be the machine's own system daemon.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  for (const folder of ["", "run", "pool", "libvirt"].map((name) => join(home, name))) {
    mkdirSync(folder, { recursive: true });
    if (user) chownSync(folder, NOBODY, NOBODY);
  }
  chmodSync(home, 0o755);
  writeFileSync(join(home, "libvirt/qemu.conf"), 'security_driver = "none"\nstdio_handler = "file"\nmax_core = 0\n');
  const env = { PATH: process.env.PATH, HOME: home, XDG_CONFIG_HOME: home, XDG_RUNTIME_DIR: join(home, "run") };
  const uri = `qemu+unix:///session?socket=${home}/run/libvirt/libvirt-sock`;
  const virsh = async (...args: string[]) =>
    (
      await promisify(execFile)("virsh", ["-q", "-c", uri, ...args], { env: { ...process.env, LC_ALL: "C.UTF-8" } })
    ).stdout.trim();
  const lines = async (...args: string[]) => (await virsh(...args)).split("\n").filter(Boolean);

  let daemon: ReturnType<typeof spawn> | undefined;
  const start = async () => {
    daemon = spawn("libvirtd", [], { env, cwd: home, stdio: "ignore", ...user });
    await eventually(() => virsh("uri"));
  };
  const halt = async () => {
    const exited = daemon && once(daemon, "exit");
    daemon?.kill("SIGKILL");
    daemon = undefined;
    await exited;
  };
  await start();
  await virsh(`pool-define-as default dir --target ${pool}; pool-autostart default; pool-start default`);
  await virsh("vol-create-as", "default", "base.qcow2", "16M", "--format", "qcow2");

  const removeDomains = async () => {
    const uuids = (await lines("list", "--all", "--uuid")).map((line) => line.trim());
    await Promise.all(uuids.map((uuid) => virsh(`destroy ${uuid}; undefine ${uuid}; uri`)));
  };
  return {
    uri,
    home,
    pool,
    virsh,
    start,
    /** Stops the daemon. Its guests keep running. */
    halt,
    domains: async () => (await lines("list", "--all", "--name")).sort(),
    files: () => readdirSync(pool).sort(),
    async define(xml: string) {
      writeFileSync(join(home, "domain.xml"), xml);
      await virsh("define", join(home, "domain.xml"));
    },
    /** Back to no domain and only the base image. */
    async reset() {
      if (!daemon) await start();
      await removeDomains();
      for (const file of readdirSync(pool)) if (file !== "base.qcow2") rmSync(join(pool, file));
      await virsh("pool-refresh", "default");
    },
    async stop() {
      if (!daemon) await start();
      await removeDomains();
      await halt();
    },
  };
}

export type Libvirtd = Awaited<ReturnType<typeof startLibvirtd>>;

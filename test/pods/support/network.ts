import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { TIED_TO_STDIN } from "../../support/control-plane.js";

/** The address of the control plane and of DNS. Nodes have the next ones. */
export const GATEWAY = "192.0.2.1";
export const SERVICE_RANGE = "10.96.0.0/16";

export type Network = Awaited<ReturnType<typeof startNetwork>>;

/** A network namespace with no way out. All that is started in it ends with this process, however that ends. */
export async function startNetwork(directory: string) {
  const holder = spawn("unshare", ["--net", "sh", "-c", "echo; exec cat"]);
  await once(holder.stdout, "data");
  const enter = `--net=/proc/${holder.pid}/ns/net`;
  // No proxy, and no kubeconfig or Helm settings but the test's own.
  const env = { PATH: process.env.PATH, HOME: directory, KUBECONFIG: join(directory, "kubeconfig") };
  const running: (() => Promise<unknown>)[] = [];

  /** Runs a command to its end. It rejects with all that the command printed. */
  async function run(command: string[], { cwd = directory, input = "" } = {}) {
    const done = promisify(execFile)("nsenter", [enter, ...command], { cwd, env, maxBuffer: 2 ** 26 });
    done.child.stdin?.on("error", () => {}).end(input);
    return (await done.catch((error) => Promise.reject(new Error(`${error.message}${error.stdout}`)))).stdout.trim();
  }

  /** Starts a command that ends by itself when its standard input closes. Returns a function that closes it. */
  function startTied(name: string, command: string[], { cwd = directory, variables = {} } = {}) {
    const log = openSync(join(directory, `${name}.log`), "a");
    const options = { cwd, env: { ...env, ...variables }, detached: true };
    const child = spawn("nsenter", [enter, ...command], { ...options, stdio: ["pipe", log, log] });
    closeSync(log);
    const exited = once(child, "exit");
    const stop = () => (child.stdin?.destroy(), exited);
    running.push(stop);
    return stop;
  }

  const start = (name: string, ...args: string[]) => startTied(name, ["sh", "-c", TIED_TO_STDIN, "sh", name, ...args]);
  const shell = (script: string, cwd?: string) => run(["bash", "-euo", "pipefail", "-c", script], { cwd });

  await shell(`
    ip link set lo up
    ip link add lan type bridge
    ip address add ${GATEWAY}/24 dev lan
    ip link set lan up
    ip route add ${SERVICE_RANGE} dev lan`);

  return {
    run,
    shell,
    start,
    startTied,
    /** Adds iptables rules, each as `TABLE CHAIN MATCH...`. Returns a function that takes them away. */
    async withRules(...rules: string[]) {
      const apply = (verb: string) =>
        shell(rules.map((rule) => `iptables -t ${rule.replace(" ", ` ${verb} `)}`).join("\n"));
      await apply("-I");
      return () => apply("-D");
    },
    async stop() {
      await Promise.all(running.map((stop) => stop()));
      holder.stdin.end();
    },
  };
}

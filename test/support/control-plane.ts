import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { generate } from "selfsigned";
import { connectCluster } from "../../src/cluster/api/connect-cluster.js";
import { hasStatus } from "../../src/cluster/api/kube-error.js";
import { eventually } from "./eventually.js";
import { freePort, havePrograms } from "./programs.js";

export type ControlPlane = Awaited<ReturnType<typeof startControlPlane>>;
type Program = ReturnType<typeof startProgram>;

export function haveControlPlane() {
  return havePrograms("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl");
}

/** A real etcd and API server on loopback, with RBAC and bootstrap tokens. `client` and `kubeconfig` are an admin's. */
export async function startControlPlane({ controllers = false, controllerFlags = {} } = {}) {
  const directory = mkdtempSync(join(tmpdir(), "kubellows-control-plane-"));
  const write = (name: string, text: string) => {
    writeFileSync(join(directory, name), text, { mode: 0o600 });
    return join(directory, name);
  };
  const pair = await generate([{ name: "commonName", value: "control-plane" }], {
    algorithm: "sha256",
    notBeforeDate: new Date(Date.now() - 60_000),
    extensions: [
      { name: "basicConstraints", cA: true },
      { name: "subjectAltName", altNames: [{ type: 7, ip: "127.0.0.1" }] },
    ],
  });
  const caFile = write("tls.crt", pair.cert);
  const keyFile = write("tls.key", pair.private);
  const adminToken = randomUUID();
  const tokenFile = write("tokens.csv", `${adminToken},admin,admin,system:masters\n`);
  const [etcdUrl, peerUrl] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const port = await freePort();
  const url = `https://127.0.0.1:${port}`;

  /** The path of a kubeconfig that calls with this bearer token. */
  const kubeconfigFor = (token: string) =>
    write(
      `kubeconfig-${randomUUID()}`,
      JSON.stringify({
        apiVersion: "v1",
        kind: "Config",
        "current-context": "test",
        contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
        clusters: [{ name: "test", cluster: { server: url, "certificate-authority-data": btoa(pair.cert) } }],
        users: [{ name: "test", user: { token } }],
      }),
    );
  const kubeconfig = kubeconfigFor(adminToken);
  const client = await connectCluster({ connection: { kind: "kubeconfig", path: kubeconfig } });

  const programs: Program[] = [];
  const start = (name: string, flags: Record<string, string | number | boolean>) => {
    const program = startProgram(name, flags, join(directory, `${name}.log`));
    programs.push(program);
    return program;
  };
  let apiServer: Program | undefined;

  async function startApiServer() {
    const started = (apiServer = start("kube-apiserver", {
      "etcd-servers": etcdUrl,
      "bind-address": "127.0.0.1",
      "advertise-address": "127.0.0.1",
      "secure-port": port,
      "endpoint-reconciler-type": "none",
      "tls-cert-file": caFile,
      "tls-private-key-file": keyFile,
      "client-ca-file": caFile,
      "token-auth-file": tokenFile,
      "enable-bootstrap-token-auth": true,
      "authorization-mode": "Node,RBAC",
      "allow-privileged": true,
      "service-account-issuer": "https://kubernetes.default.svc",
      "service-account-key-file": keyFile,
      "service-account-signing-key-file": keyFile,
      "service-cluster-ip-range": "10.96.0.0/16",
    }));
    const isReady = async () => {
      const ignore = async () => {};
      await client.stream({ method: "GET", path: "/readyz" }, () => {}, ignore);
      await client.request({ method: "GET", path: "/api/v1/namespaces/default" });
    };
    await eventually(() => (started.hasExited() ? undefined : isReady()), { timeoutMs: 120_000, intervalMs: 200 });
    if (started.hasExited()) throw new Error(programs.map((program) => program.lastWords()).join("\n"));
  }

  const stopApiServer = async () => apiServer?.kill();

  async function stop() {
    client.close();
    await Promise.all(programs.map((program) => program.kill()));
    rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
  }

  try {
    start("etcd", {
      "data-dir": join(directory, "etcd"),
      "listen-client-urls": etcdUrl,
      "advertise-client-urls": etcdUrl,
      "listen-peer-urls": peerUrl,
      "initial-advertise-peer-urls": peerUrl,
      "initial-cluster": `default=${peerUrl}`,
      "unsafe-no-fsync": true,
    });
    await startApiServer();
    const serviceAccount = { metadata: { name: "default" } };
    await client
      .request({ method: "POST", path: "/api/v1/namespaces/default/serviceaccounts", body: serviceAccount })
      .catch((error: unknown) => (hasStatus(error, 409) ? undefined : Promise.reject(error as Error)));
    if (controllers) {
      const common = { kubeconfig, "secure-port": 0, "leader-elect": false };
      start("kube-scheduler", common);
      start("kube-controller-manager", {
        ...common,
        controllers: "*,bootstrapsigner",
        "service-account-private-key-file": keyFile,
        "root-ca-file": caFile,
        "cluster-signing-cert-file": caFile,
        "cluster-signing-key-file": keyFile,
        "flex-volume-plugin-dir": join(directory, "volume-plugins"),
        ...controllerFlags,
      });
    }
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    kubeconfig,
    url,
    caFile,
    client,
    kubeconfigFor,
    async kubectl(...args: string[]) {
      const flags = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${join(directory, "cache")}`];
      return (await promisify(execFile)("kubectl", [...flags, ...args], { maxBuffer: 2 ** 26 })).stdout;
    },
    startApiServer,
    stopApiServer,
    async restartApiServer() {
      await stopApiServer();
      await startApiServer();
    },
    stop,
  };
}

// The shell kills the program when its standard input closes, which also happens if the test process is killed.
export const TIED_TO_STDIN = 'exec 3<&0; "$@" & program=$!; (read -r _ <&3; kill -9 $program) & wait $program; kill $!';

function startProgram(name: string, flags: Record<string, string | number | boolean>, logFile: string) {
  const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  const log = openSync(logFile, "a");
  const shell = spawn("sh", ["-c", TIED_TO_STDIN, "sh", name, ...args], { stdio: ["pipe", log, log], detached: true });
  closeSync(log);
  const exited = new Promise((resolve) => shell.once("exit", resolve));
  return {
    hasExited: () => shell.exitCode !== null,
    lastWords: () => `${name}: ${readFileSync(logFile, "utf8").slice(-2000)}`,
    async kill() {
      shell.stdin?.destroy();
      await exited;
    },
  };
}

import { spawn } from "node:child_process";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect } from "@jest/globals";
import { inTime } from "./cluster-objects.js";
import type { ClientTls } from "./provider-client.js";
import { scratchDirectory } from "./scratch.js";

const {
  CLUSTER_AUTOSCALER_BIN: binary,
  CLUSTER_AUTOSCALER_LOG: logFile,
  CLUSTER_AUTOSCALER_FLAGS: moreFlags,
} = process.env;

/** Unlike other programs it is never required: no package registry has it. */
export const haveAutoscaler = () => Boolean(binary);

const QUICK_FLAGS = {
  "scan-interval": "500ms",
  "scale-down-delay-after-add": "0s",
  "scale-down-delay-after-delete": "0s",
  "scale-down-delay-after-failure": "1s",
  "scale-down-unneeded-time": "2s",
  "unremovable-node-recheck-timeout": "1s",
  "node-delete-delay-after-taint": "0s",
  "kube-client-qps": 100,
  "kube-client-burst": 200,
};

export interface AutoscalerOptions {
  kubeconfig: string;
  /** Of kubellows. */
  address: string;
  tls?: ClientTls;
  flags?: Record<string, string | number | boolean>;
}

const running = new Set<() => Promise<unknown>>();

export const killAutoscalers = () => Promise.all([...running].map((kill) => kill()));

afterEach(killAutoscalers);

/** Runs the real cluster-autoscaler, and resolves once it has begun its loop. It is killed after the test. */
export async function startAutoscaler({ kubeconfig, address, tls, flags }: AutoscalerOptions) {
  if (!binary) throw new Error("CLUSTER_AUTOSCALER_BIN is not set");
  const cloudConfig = join(scratchDirectory(), "cloud-config.yaml");
  const certificates = tls && { cert: tls.cert, key: tls.key, cacert: tls.ca };
  writeFileSync(cloudConfig, JSON.stringify({ address, grpc_timeout: "30s", ...certificates }));
  const args = Object.entries({
    "cloud-provider": "externalgrpc",
    "cloud-config": cloudConfig,
    kubeconfig,
    "leader-elect": false,
    address: "127.0.0.1:0",
    v: 4,
    ...QUICK_FLAGS,
    ...flags,
  }).map(([flag, value]) => `--${flag}=${value}`);
  args.push(...(moreFlags?.match(/\S+/g) ?? []));
  // With no environment it finds no proxy, kubeconfig or cloud credentials of its own.
  const child = spawn(binary, args, { env: {}, stdio: ["ignore", "ignore", "pipe"] });
  const testName = expect.getState().currentTestName;
  let log = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => (log += text));
  child.on("error", (error) => (log += error.message));
  const exited = new Promise<void>((resolve) => child.once("close", () => resolve()));
  const stop = (signal: NodeJS.Signals = "SIGTERM") => (child.kill(signal), exited);
  const kill = () => stop("SIGKILL");
  running.add(kill);
  void exited.then(() => {
    running.delete(kill);
    if (logFile) appendFileSync(logFile, `=== ${testName}\n${log}`);
  });

  const lines = (pattern: RegExp) => log.split("\n").filter((line) => pattern.test(line));
  const loopCount = () => lines(/Starting main loop/).length;
  /** Waits until it has begun that many more loops. */
  async function loops(count: number) {
    const wanted = loopCount() + count;
    await inTime(() => running.has(kill) && expect(loopCount()).toBeGreaterThanOrEqual(wanted));
    if (!running.has(kill)) throw new Error(`the autoscaler has exited:\n${log.slice(-4000)}`);
  }
  await loops(1);

  return {
    stop,
    loops,
    lines,
    version: /Cluster Autoscaler (\d+\.\d+\.\d+)/.exec(log)?.[1],
    /** Each as `GROUP=SIZE`. */
    scaleUps: () =>
      [...log.matchAll(/\] Scale-up: setting group (\S+) size to (\d+)/g)].map(([, group, size]) => `${group}=${size}`),
    /** The lines that tell of a failed call, a crash or a halt. */
    complaints: () => lines(/Error on gRPC call|rpc error|^panic|Cluster is not ready for/),
  };
}

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { writeMutualTls } from "../support/certificates.js";
import { eventually } from "../support/eventually.js";
import { providerMethods } from "../support/provider-client.js";
import { startKubellows } from "./kubellows.js";
import { checkReplies, loopOf } from "./loop.js";
import { lineReader, start, usageOf } from "./processes.js";
import { groupIdOf } from "./stand-in/nodes.js";

export const FULL_SIZE = { nodes: 5000, groups: 100, pods: 150_000 };
export const POD_EVENT_RATE = 500;

/** All that keeps a fleet is switched on, though nothing falls due by itself. History and cost are always on. */
const UPKEEP = {
  revision: "first",
  replace: { outdated: true, maxAge: "175200h", maxSurge: "10%", soak: "1s" },
  repair: {},
  schedules: [{ cron: "45 7 * * 1-5", duration: "10h", timeZone: "Europe/Berlin", minSize: 1 }],
};

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const tlsFlags = (tls) => (tls ? ["-ca", tls.ca ?? tls.clientCa, "-cert", tls.cert, "-key", tls.key] : []);

/** The parts that scenarios are made of. All files go into one temporary directory, and all ports are on loopback. */
export async function openRig({ nodeOptions }) {
  const root = mkdtempSync(join(tmpdir(), "kubellows-bench-"));
  process.on("exit", () => rmSync(root, { recursive: true, force: true, maxRetries: 3 }));
  const newDirectory = () => mkdtempSync(join(root, "run-"));
  const certificates = await writeMutualTls(root);
  const goProgram = join(root, "grpc-go");
  execFileSync("go", ["build", "-o", goProgram, "."], { cwd: here("."), stdio: "inherit" });

  /** `library` is grpc-go or grpc-js. */
  async function baseline(library, { tls, shortOptionsReply }) {
    const server = tls ? certificates.server : undefined;
    const paths = Object.values(providerMethods).map(({ path }) => path);
    const child =
      library === "grpc-go"
        ? start(goProgram, [...tlsFlags(server), ...Object.keys(providerMethods)])
        : start(process.execPath, [
            here("node-baseline.js"),
            JSON.stringify({ paths, tls: server, shortOptionsReply }),
          ]);
    return { child, address: await lineReader(child)(), clientTls: tls ? certificates.client : undefined };
  }

  /**
   * A stand-in cluster of this size, for one kubellows at a time. `ask` runs one of the stand-in's commands. With
   * `nodesBoot`, a new Node is not Ready until it is told to be.
   */
  async function cluster(size, { createsHang = false, nodesBoot = false } = {}) {
    const settings = JSON.stringify({ size, tls: certificates.server, createsHang, nodesBoot });
    const child = start(process.execPath, [here("stand-in/main.js"), settings], ["ignore", "ignore", "inherit", "ipc"]);
    const reply = async () => (await once(child, "message"))[0].result;
    const { api, backend } = await reply();
    const directory = newDirectory();
    writeFileSync(join(directory, "kubeconfig"), kubeconfigOf(api, certificates.client.ca));
    return {
      size,
      directory,
      backend,
      ask: (command, argument) => (child.send({ command, argument }), reply()),
    };
  }

  /** Resolves as soon as the port is open. State is kept from an earlier run on the same cluster. */
  function kubellows({ size, directory, backend }, options = {}) {
    const { tls, configMaps, driver, group, watchPods = true, shortOptionsReply } = options;
    const config = {
      clusterName: "bench",
      server: { tls: tls ? certificates.server : undefined, shortOptionsReply },
      kubernetes: { kubeconfig: "kubeconfig", watchPods },
      state: configMaps ? { configMaps } : { directory: "state" },
      drivers: { cloud: { use: "webhook", options: { url: `http://${backend}/` }, ...driver } },
      groups: Array.from({ length: size.groups }, (_, i) => ({
        id: groupIdOf(i),
        driver: "cloud",
        maxSize: 10_000,
        template: { capacity: { cpu: 16, memory: "64Gi" } },
        pricePerHour: 0.8,
        ...(watchPods && UPKEEP),
        ...group,
      })),
    };
    return startKubellows({
      directory,
      config,
      clientTls: tls ? certificates.client : undefined,
      nodeOptions: [...nodeOptions, ...(options.nodeOptions ?? [])],
    });
  }

  /** Resolves once every machine is a ready member and every pod is counted. */
  async function settled(standIn, options) {
    const server = await kubellows(standIn, options);
    const watchesPods = options?.watchPods !== false;
    if (watchesPods) await server.podsSynced();
    const complete = async () => {
      const lines = (await server.client.nodeGroups()).map(({ debug }) => debug);
      const sum = (pattern) => lines.reduce((total, line) => total + Number(pattern.exec(line)?.[1]), 0);
      assert.equal(sum(/(\d+)\/\d+ nodes ready/), standIn.size.nodes);
      if (watchesPods) assert.equal(sum(/\/(\d+) pods ready/), standIn.size.pods);
    };
    await eventually(complete, { timeoutMs: 120_000, intervalMs: 250 });
    return server;
  }

  /** Writes calls to a file for the Go client. By default they are one loop. */
  function script(size, calls = loopOf(size)) {
    const file = join(newDirectory(), "script.json");
    writeFileSync(
      file,
      JSON.stringify(calls.map(({ method, request }) => ({ method, request: request.toString("base64") }))),
    );
    return { file, calls };
  }

  /**
   * Loads a script into a Go client, and resolves to a function that connects it to a server. The replies are checked if
   * that is a kubellows.
   */
  async function client({ file, calls }, { tls } = {}) {
    const child = start(goProgram, [`-script=${file}`, ...tlsFlags(tls && certificates.client)]);
    const nextLine = lineReader(child);
    await nextLine();
    return (server) => {
      child.stdin.write(`${server.address}\n`);
      async function call(count) {
        const cpuBefore = usageOf(server.child).cpuSeconds;
        child.stdin.write(`${count}\n`);
        const line = await nextLine();
        const cpuSeconds = usageOf(server.child).cpuSeconds - cpuBefore;
        const { replies, ...result } = JSON.parse(line);
        assert.equal(Object.keys(replies).length, Math.min(result.calls, calls.length));
        if (server.client) checkReplies(calls, replies);
        return { ...result, cpuSeconds };
      }
      const close = () => child.stdin.end();
      return {
        /** Makes the next calls of the script. */
        call,
        close,
        /** Goes round the script until the promise settles, and then closes. */
        async callUntil(done) {
          const [result] = await Promise.all([
            call(Number.MAX_SAFE_INTEGER),
            done.finally(() => child.stdin.write("0\n")),
          ]);
          close();
          return result;
        },
      };
    };
  }

  const connect = async (loop, server) => (await client(loop, { tls: server.clientTls }))(server);

  /** One whole script, on a connection of its own. */
  async function replay(loop, server) {
    const { call, close } = await connect(loop, server);
    return call(loop.calls.length).finally(close);
  }

  return { newDirectory, nodeOptions, baseline, cluster, kubellows, settled, script, client, connect, replay };
}

function kubeconfigOf(address, ca) {
  return JSON.stringify({
    "current-context": "bench",
    contexts: [{ name: "bench", context: { cluster: "bench", user: "bench" } }],
    clusters: [{ name: "bench", cluster: { server: `https://${address}`, "certificate-authority": ca } }],
    users: [{ name: "bench", user: { token: "bench" } }],
  });
}

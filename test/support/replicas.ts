import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { ControlPlane } from "./control-plane.js";
import { eventually } from "./eventually.js";
import { spawnKubellows, writeConfig } from "./kubellows-process.js";
import { freePort } from "./programs.js";

/** A backend behind the webhook driver that outlives every replica, and knows who called it. */
export async function startSharedBackend() {
  const backend = {
    machines: new Set<string>(),
    created: [] as string[],
    destroyed: [] as string[],
    calls: [] as { replica: string; operation: string }[],
    mode: "working" as "working" | "down" | "losing replies",
    url: "",
    stop: () => void server.close().closeAllConnections(),
  };
  const server = createServer(async (request, response) => {
    const call = (await json(request).catch(() => ({}))) as {
      operation: string;
      name: string;
      machine: { name: string };
    };
    backend.calls.push({ replica: request.url!.slice(1), operation: call.operation });
    if (backend.mode === "down") return void response.writeHead(500).end();
    if (call.operation === "create" && !backend.machines.has(call.name)) {
      backend.machines.add(call.name);
      backend.created.push(call.name);
    }
    if (call.operation === "delete" && backend.machines.delete(call.machine.name))
      backend.destroyed.push(call.machine.name);
    if (backend.mode === "losing replies" && call.operation !== "list") return void response.destroy();
    const machines = [...backend.machines].map((name) => ({ name, state: "running" }));
    response.end(JSON.stringify(call.operation === "list" ? { machines } : {}));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  backend.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return backend;
}

export type SharedBackend = Awaited<ReturnType<typeof startSharedBackend>>;
export type Replica = Awaited<ReturnType<typeof startReplica>>;

/** One of several `serve` processes that share a Lease and ConfigMaps. It can be started again after it has ended. */
export async function startReplica(name: string, clusterName: string, plane: ControlPlane, backend: SharedBackend) {
  const address = `127.0.0.1:${await freePort()}`;
  const httpAddress = `127.0.0.1:${await freePort()}`;
  const options = { url: `${backend.url}/${name}` };
  const configFile = writeConfig({
    clusterName,
    server: { address },
    http: { address: httpAddress },
    kubernetes: { kubeconfig: plane.kubeconfig, leaderElection: true, watchPods: false },
    state: { configMaps: true },
    drivers: { shared: { use: "webhook", options, pollInterval: "1s", timeout: "5s" } },
    groups: [{ id: "workers", driver: "shared", maxSize: 100, template: { capacity: { cpu: 2, memory: "4Gi" } } }],
  });
  const spawn = () => spawnKubellows(["serve", "--config", configFile, "--advertise-host", "127.0.0.1"]);
  const get = (path: string) => fetch(`http://${httpAddress}${path}`, { signal: AbortSignal.timeout(2000) });
  const replica = {
    name,
    address,
    process: spawn(),
    restart: () => void (replica.process = spawn()),
    isReady: async () => (await get("/readyz").catch(() => undefined))?.ok === true,
    leads: async () =>
      (await (await get("/metrics").catch(() => undefined))?.text())?.includes("\nkubellows_leader 1") === true,
  };
  return replica;
}

/** Waits until exactly one of the replicas leads and all of them are ready. */
export function leaderOf(replicas: Replica[]) {
  return eventually(
    async () => {
      const leaders = [];
      for (const replica of replicas) {
        if (!(await replica.isReady()))
          throw new Error(`${replica.name} is not ready:\n${replica.process.output.stderr.slice(-3000)}`);
        if (await replica.leads()) leaders.push(replica);
      }
      if (leaders.length !== 1) throw new Error(`${leaders.length} replicas lead`);
      return leaders[0];
    },
    { timeoutMs: 90_000, intervalMs: 100 },
  );
}

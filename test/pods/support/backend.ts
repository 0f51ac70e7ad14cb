import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import type { Cluster } from "./cluster.js";
import { GATEWAY } from "./network.js";

const PORT = 9000;

/** A module for `driverFiles`, which every release can load. */
export const BACKEND_DRIVER = `
const call = async (operation, { name, userData } = {}) =>
  (await fetch("http://${GATEWAY}:${PORT}", { method: "POST", body: JSON.stringify({ operation, name, userData }) })).json();
export default {
  kind: "machines",
  open: () => ({
    list: () => call("list"),
    create: async (request) => void (await call("create", request)),
    delete: async (machine) => void (await call("delete", machine)),
  }),
};`;

/** Machines with real kubelets, which outlive every replica. A machine's user data is its kubelet's flags. */
export async function startBackend(cluster: Cluster) {
  const machines = new Map<string, Promise<() => Promise<unknown>>>();
  let mayBoot = Promise.resolve();
  const backend = {
    created: [] as string[],
    destroyed: [] as string[],
    names: () => [...machines.keys()].sort(),
    /** New machines do not boot until the function that this returns is called. */
    holdBoots() {
      let release = () => {};
      mayBoot = new Promise((resolve) => (release = resolve));
      return release;
    },
    stop: () => void server.close().closeAllConnections(),
  };
  const server = createServer(async (request, response) => {
    const { operation, name, userData } = (await json(request).catch(() => ({}))) as Record<string, string>;
    const machine = machines.get(name);
    if (operation === "create" && !machine) {
      backend.created.push(name);
      machines.set(
        name,
        mayBoot.then(() => cluster.startNode(name, userData)),
      );
    } else if (operation === "delete" && machine) {
      if (!backend.destroyed.includes(name)) backend.destroyed.push(name);
      await (
        await machine
      )();
      machines.delete(name);
    }
    response.end(JSON.stringify(backend.names().map((name) => ({ name, state: "running" }))));
  });
  // This process is outside the cluster's network, and a socket file is in none.
  const socket = join(cluster.directory, "backend.sock");
  await once(server.listen(socket), "listening");
  const relay = `net.createServer((a) => stream.pipeline(a, net.connect("${socket}"), a, () => {})).listen(${PORT}, "${GATEWAY}")`;
  cluster.start("node", "-e", relay);
  return backend;
}

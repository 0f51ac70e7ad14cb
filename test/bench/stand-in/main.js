// An API server over HTTPS and a webhook backend over HTTP, both in front of one Cluster. The parent process steers it.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { json } from "node:stream/consumers";
import { Cluster } from "./cluster.js";

const { size, tls, createsHang } = JSON.parse(process.argv[2]);
const cluster = new Cluster(size);
const collections = {
  "/api/v1/nodes": cluster.nodes,
  "/api/v1/pods": cluster.pods,
  "/apis/policy/v1/poddisruptionbudgets": cluster.budgets,
};
const configMaps = new Map();
const counts = { backendCalls: 0, clusterWrites: 0 };

function answer(response, status, body = {}) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

async function serveApi(request, response) {
  const { method } = request;
  const { pathname, searchParams } = new URL(request.url, "https://127.0.0.1");
  if (method !== "GET") counts.clusterWrites++;
  if (collections[pathname]) return collections[pathname].serve(searchParams, response);
  const [, resource, name] = /\/(nodes|configmaps)\/?(.*)$/.exec(pathname) ?? [];
  if (resource === "nodes" && method === "DELETE") return answer(response, 200, cluster.nodes.remove(name));
  if (resource !== "configmaps") return answer(response, 501, { message: "the stand-in does not serve this" });
  if (method === "GET") return answer(response, configMaps.has(name) ? 200 : 404, configMaps.get(name));

  const configMap = await json(request);
  const { metadata } = configMap;
  if (configMaps.get(metadata.name)?.metadata.resourceVersion !== metadata.resourceVersion)
    return answer(response, 409);
  metadata.resourceVersion = String(counts.clusterWrites);
  configMaps.set(metadata.name, configMap);
  answer(response, 200, configMap);
}

async function serveBackend(request, response) {
  counts.backendCalls++;
  const { operation, group, name, machine } = await json(request);
  if (operation === "create" && createsHang) return;
  if (operation === "create") return answer(response, 200, cluster.createMachine(group.id, name));
  if (operation === "delete") return answer(response, 200, cluster.deleteMachine(group.id, machine.name));
  const machines = cluster
    .machinesOf(group.id)
    .map(({ name, id, providerId, systemUuid }) => ({ name, id, providerId, systemUuid, state: "running" }));
  answer(response, 200, { machines });
}

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `127.0.0.1:${server.address().port}`;
}

const pem = { cert: readFileSync(tls.cert), key: readFileSync(tls.key) };
const addresses = {
  api: await listen(https.createServer({ ...pem, keepAliveTimeout: 90_000 }, serveApi)),
  backend: await listen(http.createServer(serveBackend)),
};
const commands = {
  counts: () => ({ ...counts, podEvents: cluster.podEvents, pods: cluster.pods.objects.size }),
  podLists: () => cluster.pods.lists,
  setPodEventRate: (perSecond) => cluster.setPodEventRate(perSecond),
  expirePods: () => cluster.pods.expire(),
  failPod: (group) => cluster.failPod(group),
};
process.on("message", ({ command, argument }) => process.send({ result: commands[command](argument) }));
process.on("disconnect", () => process.exit());
process.send({ result: addresses });

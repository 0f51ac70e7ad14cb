// An API server over HTTPS and a webhook backend over HTTP, both in front of one Cluster. The parent process steers it.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { json } from "node:stream/consumers";
import { monotonicMs } from "../processes.js";
import { Cluster } from "./cluster.js";

const { size, tls, createsHang, nodesBoot } = JSON.parse(process.argv[2]);
const cluster = new Cluster(size);
const collections = {
  "/api/v1/nodes": cluster.nodes,
  "/api/v1/pods": cluster.pods,
  "/apis/policy/v1/poddisruptionbudgets": cluster.budgets,
};
const configMaps = new Map();
const counts = { backendCalls: 0, clusterWrites: 0 };
let lastCreate;

/** With no body, the answer is 404. */
function answer(response, body, status = body === undefined ? 404 : 200) {
  response.writeHead(status, { "content-type": "application/json" });
  response.end(typeof body === "string" ? body : JSON.stringify(body ?? {}));
}

async function serveApi(request, response) {
  const { method } = request;
  const { pathname, searchParams } = new URL(request.url, "https://127.0.0.1");
  if (method !== "GET") counts.clusterWrites++;
  const [, nodeName] = /^spec\.nodeName=(.+)/.exec(searchParams.get("fieldSelector")) ?? [];
  if (nodeName) return answer(response, cluster.pods.listOf(cluster.podNamesOn(nodeName)));
  if (collections[pathname]) return collections[pathname].serve(searchParams, response);

  const [, namespace, resource, name] = /\/v1(?:\/namespaces\/([^/]+))?\/(\w+)\/?([^/]*)/.exec(pathname) ?? [];
  const body = method === "GET" ? undefined : await json(request);
  switch (`${method} ${resource}`) {
    case "GET nodes":
      return answer(response, cluster.nodes.jsonOf(name));
    case "PATCH nodes":
      cluster.patchNode(name, body);
      return answer(response, cluster.nodes.jsonOf(name));
    case "DELETE nodes":
      cluster.nodes.remove(name);
      return answer(response, {});
    case "POST pods":
      return answer(response, cluster.evict(name) ? {} : undefined);
    case "GET poddisruptionbudgets": {
      const items = [...cluster.budgets.objects.values()].filter(({ metadata }) => metadata.namespace === namespace);
      return answer(response, { items });
    }
    case "POST events":
      return answer(response, body);
    case "GET configmaps":
      return answer(response, name ? configMaps.get(name) : { metadata: {}, items: [...configMaps.values()] });
    case "POST configmaps":
    case "PUT configmaps":
      return putConfigMap(body, response);
    default:
      console.error(`the stand-in does not serve ${method} ${pathname}`);
      return answer(response, {}, 501);
  }
}

function putConfigMap(configMap, response) {
  const { metadata } = configMap;
  if (configMaps.get(metadata.name)?.metadata.resourceVersion !== metadata.resourceVersion)
    return answer(response, {}, 409);
  metadata.resourceVersion = String(counts.clusterWrites);
  configMaps.set(metadata.name, configMap);
  answer(response, configMap);
}

async function serveBackend(request, response) {
  counts.backendCalls++;
  const { operation, group, name, machine } = await json(request);
  if (operation === "create") {
    lastCreate = { name, at: monotonicMs() };
    if (createsHang) return;
    cluster.createMachine(group.id, name, nodesBoot);
    return answer(response, {});
  }
  if (operation === "delete") {
    cluster.deleteMachine(group.id, machine.name);
    return answer(response, {});
  }
  const machines = cluster
    .machinesOf(group.id)
    .map(({ name, id, providerId, systemUuid }) => ({ name, id, providerId, systemUuid, state: "running" }));
  answer(response, { machines });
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
  counts: () => ({
    ...counts,
    podEvents: cluster.podEvents,
    evictions: cluster.evictions,
    pods: cluster.pods.objects.size,
    nodes: cluster.nodes.objects.size,
  }),
  lastCreate: () => lastCreate,
  makeReady: (name) => cluster.makeReady(name),
  podLists: () => cluster.pods.lists,
  setPodEventRate: (perSecond) => cluster.setPodEventRate(perSecond),
  expirePods: () => cluster.pods.expire(),
  failPod: (group) => cluster.failPod(group),
};
process.on("message", ({ command, argument }) => process.send({ result: commands[command](argument) }));
process.on("disconnect", () => process.exit());
process.send({ result: addresses });

// A small hosting API that assigns its own ids, has no tags, and lets two servers share a name.
// Usage: node api.mjs [PORT]
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const QUOTA = 8;
const BOOT_MS = 300;
const PAGE_SIZE = 2;
const servers = new Map();
let lastId = 1000;

function view({ id, name, plan, createdAt }) {
  return { id, name, plan, status: Date.now() - createdAt < BOOT_MS ? "provisioning" : "active" };
}

async function route(request) {
  const { pathname, searchParams } = new URL(request.url, "http://localhost");
  const call = `${request.method} ${pathname}`;
  if (call === "GET /servers") {
    const rest = [...servers.values()].filter(({ id }) => id > Number(searchParams.get("after")));
    const page = rest.slice(0, PAGE_SIZE).map(view);
    return [200, { servers: page, next: rest.length > PAGE_SIZE ? page.at(-1).id : null }];
  }
  if (call === "POST /servers") {
    const { name, plan } = await json(request);
    if (!["small", "large"].includes(plan)) return [422, { message: "no such plan" }];
    if (servers.size >= QUOTA) return [402, { message: "the quota is used up" }];
    const server = { id: ++lastId, name, plan, createdAt: Date.now() };
    servers.set(server.id, server);
    return [201, view(server)];
  }
  const id = Number(/^DELETE \/servers\/(\d+)$/.exec(call)?.[1]);
  return servers.delete(id) ? [200, {}] : [404, { message: "not found" }];
}

const api = createServer(async (request, response) => {
  const [status, body] = await route(request).catch(() => [400, { message: "bad request" }]);
  response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
});
api.listen(Number(process.argv[2] ?? 8090), "127.0.0.1", () => console.log(`http://127.0.0.1:${api.address().port}`));

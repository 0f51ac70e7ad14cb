import { text } from "node:stream/consumers";
import driver from "../../../../../src/drivers/built-in/openstack/index.js";
import { openHypervisor } from "../../../../support/hypervisor.js";
import { listen } from "../../../../support/wire-server.js";

type Answer = [status: number, body?: unknown];
type Route = (query: URLSearchParams, body: string) => Answer | Promise<Answer>;

/** Nova's record of a running member of the group `workers`. */
export function member(name: string, fields: object = {}) {
  const metadata = { "kubellows-owner": "prod", "kubellows-group": "workers", "kubellows-name": name };
  return { id: `id-${name}`, name, status: "ACTIVE", metadata, ...fields };
}

/** The driver, on an empty cloud whose `routes` a test replaces to give answers that real services rarely do. */
export async function openStandIn(endpointsOf = (url: string): object[] => [{ url, region_id: "one" }]) {
  const serviceOf = (type: string, path: string) => ({
    type,
    endpoints: endpointsOf(`${origin}${path}`).map((endpoint) => ({ interface: "public", ...endpoint })),
  });
  const routes: Record<string, Route> = {
    "POST /v3/auth/tokens": () => {
      const catalog = [serviceOf("compute", "/"), serviceOf("image", "/v2/"), serviceOf("network", "")];
      const life = { issued_at: "2030-01-01T00:00:00.000000Z", expires_at: "2030-01-01T01:00:00.000000Z" };
      return [201, { token: { ...life, project: { id: "project" }, catalog } }];
    },
    "GET /v2/images": () => [200, { images: [{ id: "i", name: "debian", status: "active", min_disk: 0, min_ram: 0 }] }],
    "GET /flavors/detail": () => [200, { flavors: [{ id: "f", name: "small", vcpus: 1, ram: 64, disk: 10 }] }],
    "GET /v2.0/networks": () => [200, { networks: [{ id: "n", name: "nodes" }] }],
    "GET /servers/detail": () => [200, { servers: [] }],
  };
  const calls: string[] = [];
  const server = await listen((request, response) => {
    const { pathname, searchParams } = new URL(request.url!, origin);
    const key = `${request.method} ${pathname}`;
    calls.push(key);
    void text(request).then(async (body) => {
      const [status, answer] = (await routes[key]?.(searchParams, body)) ?? [404];
      response.writeHead(status, { "X-Subject-Token": "the-token" }).end(JSON.stringify(answer));
    });
  });
  const { origin } = new URL(server.url);
  const options = { authUrl: origin, applicationCredential: { id: "id", secret: "the-secret" } };
  const openstack = await openHypervisor(driver, options, { image: "debian", flavor: "small", networks: ["nodes"] });
  return { openstack, routes, calls };
}

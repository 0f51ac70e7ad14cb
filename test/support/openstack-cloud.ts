import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { httpRequest } from "../../src/drivers/kit/http-request.js";
import { packagePath } from "../../src/support/package-path.js";
import { scratchDirectory } from "./scratch.js";
import { startBed } from "./start-bed.js";

type Service = "keystone" | "glance" | "neutron" | "cinder" | "nova";

const DOMAIN = { id: "default" };
export const OPENSTACK_MACHINE = { image: "debian", flavor: "small", networks: ["nodes"] };

export type OpenstackCloud = Awaited<ReturnType<typeof startOpenstack>>;

/** The cloud of test/beds/openstack, with a new project that has all that a server needs. */
export async function startOpenstack() {
  const { directory, urls, stop } = await startServices();

  async function send(token: string, method: string, service: Service, path: string, body?: object) {
    const isImage = Buffer.isBuffer(body);
    const response = await httpRequest(new URL(`${urls[service]}${path}`), {
      method,
      headers: {
        "X-Auth-Token": token,
        "Content-Type": isImage ? "application/octet-stream" : "application/json",
        ...(service === "nova" && { "OpenStack-API-Version": "compute 2.69" }),
      },
      body: isImage ? body : JSON.stringify(body),
      signal: AbortSignal.timeout(600_000),
    }).catch((cause: unknown) => {
      throw new Error(`${service}: ${readFileSync(join(directory, `${service}.log`), "utf8").slice(-3000)}`, { cause });
    });
    if (response.status >= 300) throw new Error(`${method} ${path}: ${response.status} ${response.body}`);
    return { ...JSON.parse(response.body || "{}"), issued: response.headers["x-subject-token"] };
  }
  async function clientFor(name: string, password: string) {
    const identity = { methods: ["password"], password: { user: { name, domain: DOMAIN, password } } };
    const auth = { identity, scope: { project: { name, domain: DOMAIN } } };
    const { issued } = await send("", "POST", "keystone", "/auth/tokens", { auth });
    return (method: string, service: Service, path: string, body?: object) => send(issued, method, service, path, body);
  }

  const admin = await clientFor("admin", "admin-password");
  const login = { name: `tenant-${randomUUID()}`, password: "007", domain_id: DOMAIN.id };
  const { project } = await admin("POST", "keystone", "/projects", {
    project: { name: login.name, domain_id: DOMAIN.id },
  });
  const { user } = await admin("POST", "keystone", "/users", { user: login });
  const { roles } = await admin("GET", "keystone", "/roles?name=member");
  await admin("PUT", "keystone", `/projects/${project.id}/users/${user.id}/roles/${roles[0].id}`);
  const member = await clientFor(login.name, login.password);
  const credentials = `/users/${user.id}/application_credentials`;
  const created = await member("POST", "keystone", credentials, { application_credential: { name: "kubellows" } });
  const { id, secret } = created.application_credential;

  const image = await member("POST", "glance", "/v2/images", {
    name: "debian",
    disk_format: "raw",
    container_format: "bare",
  });
  await member("PUT", "glance", `/v2/images/${image.id}/file`, Buffer.alloc(2 ** 20));
  const { network } = await member("POST", "neutron", "/v2.0/networks", { network: { name: "nodes" } });
  await member("POST", "neutron", "/v2.0/subnets", {
    subnet: { network_id: network.id, ip_version: 4, cidr: "192.0.2.0/24" },
  });
  // `huge` fits the quota but not the fake host's disk, and `small` is on the second page.
  for (const [name, vcpus, disk] of [
    ["huge", 1, 9_999_999],
    ["large", 2, 1],
    ["small", 1, 1],
  ] as const) {
    const flavor = { id: `${name}-id`, name, vcpus, ram: 256, disk };
    await admin("GET", "nova", `/flavors/${flavor.id}`).catch(() => admin("POST", "nova", "/flavors", { flavor }));
  }

  return {
    urls,
    stop,
    admin,
    member,
    login,
    ids: { project: project.id as string, image: image.id as string, network: network.id as string },
    options: { authUrl: urls.keystone, applicationCredential: { id, secret } },
    setQuota: (quota: object) =>
      admin("PUT", "nova", `/os-quota-sets/${project.id}`, { quota_set: { ...quota, force: true } }),
    async servers() {
      const servers = new Map<string, { id: string; name: string; status: string }>();
      // A page with a new server may lack its link, so only one with nothing new ends the listing.
      for (let query = ""; ;) {
        const known = servers.size;
        const page = (await member("GET", "nova", `/servers/detail${query}`)).servers;
        for (const server of page) servers.set(server.id, server);
        if (servers.size === known) return [...servers.values()];
        query = `?marker=${page.at(-1).id}`;
      }
    },
    /** What a server may leave behind. */
    leftovers: async () => ({
      ports: (await member("GET", "neutron", "/v2.0/ports")).ports,
      volumes: (await member("GET", "cinder", "/volumes")).volumes,
    }),
    /** Nova cannot reach the database of its only cell while `work` runs. */
    async withCellDown(work: () => Promise<void>) {
      const [socket, link] = [join(directory, "db.sock"), join(directory, "cell.sock")];
      rmSync(link);
      await promisify(execFile)("openstack-python", [packagePath("test/beds/openstack/disconnect.py"), socket, "nova"]);
      await work().finally(() => symlinkSync(socket, link));
    },
  };
}

/** Starting takes a minute, so KUBELLOWS_TEST_OPENSTACK may name the directory of a cloud that runs already. */
async function startServices() {
  const running = process.env.KUBELLOWS_TEST_OPENSTACK;
  const directory = running ?? scratchDirectory();
  const bed = running
    ? undefined
    : await startBed("openstack-python", [packagePath("test/beds/openstack/start.py"), directory]);
  const urls: Record<Service, string> = JSON.parse(readFileSync(join(directory, "urls.json"), "utf8"));
  return { directory, urls, stop: async () => void (await bed?.stop()) };
}

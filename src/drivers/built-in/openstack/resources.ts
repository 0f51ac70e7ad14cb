import { z } from "zod";
import { DriverError } from "../../driver-error.js";
import { path } from "../../kit/api-request.js";
import type { Api } from "./api.js";
import type { OpenstackMachine } from "./schemas.js";

const namedSchema = z.object({ id: z.string(), name: z.string().nullish(), project_id: z.string().nullish() });
const imageSchema = namedSchema.extend({ status: z.string(), min_disk: z.number(), min_ram: z.number() });
const flavorSchema = namedSchema.extend({ vcpus: z.number(), ram: z.number(), disk: z.number() });
const zonesSchema = z.object({ availabilityZoneInfo: z.array(z.object({ zoneName: z.string() })) });

type Named = z.output<typeof namedSchema>;

/** What a group's `machine` names, as the cloud has it now. */
export interface Resources {
  readonly image: z.output<typeof imageSchema>;
  readonly flavor: z.output<typeof flavorSchema>;
  readonly networks: readonly Named[];
  readonly securityGroups: readonly Named[];
  readonly serverGroup?: Named;
}

/** Throws `rejected` for a name that means nothing, or more than one thing. */
export async function findResources(api: Api, machine: OpenstackMachine): Promise<Resources> {
  const { serverGroup } = machine;
  return {
    image: await findImage(api, machine.image),
    flavor: await findFlavor(api, machine.flavor),
    networks: await Promise.all(machine.networks.map((network) => findNetwork(api, network))),
    securityGroups: await Promise.all(machine.securityGroups.map((group) => findSecurityGroup(api, group))),
    serverGroup: serverGroup === undefined ? undefined : await findServerGroup(api, serverGroup),
  };
}

/** Nova takes these by name, and would refuse a wrong one only in a create. */
export async function checkZoneAndKeyPair(api: Api, { availabilityZone, keyPair }: OpenstackMachine): Promise<void> {
  if (keyPair !== undefined && !(await api.find(z.object({}), "compute", path`/os-keypairs/${keyPair}`))) {
    throw new DriverError("rejected", `machine.keyPair: the credential's user has no key pair ${keyPair}`);
  }
  if (availabilityZone === undefined) return;
  const { availabilityZoneInfo } = await api.get(zonesSchema, "compute", "/os-availability-zone");
  const zones = availabilityZoneInfo.map(({ zoneName }) => zoneName);
  if (!zones.includes(availabilityZone)) {
    const fault = `there is no zone ${availabilityZone}, only ${zones.join(", ")}`;
    throw new DriverError("rejected", `machine.availabilityZone: ${fault}`);
  }
}

async function findImage(api: Api, wanted: string): Promise<Resources["image"]> {
  // A community or hidden image is in no listing, but can be had by its id.
  const byId = isUuid(wanted) ? await api.find(imageSchema, "image", path`/images/${wanted}`) : undefined;
  // Glance takes whatever comes before a colon for an operator, as in debian:12.
  const named = byId ? [byId] : await api.getAll(imageSchema, "image", "/images", "images", { name: `eq:${wanted}` });
  const active = named.filter(({ status }) => status === "active");
  const image = theOne("image", wanted, active.length > 0 ? active : named);
  if (image.status === "active") return image;
  throw new DriverError("rejected", `machine.image: ${wanted} is ${image.status}, not active`);
}

async function findFlavor(api: Api, wanted: string): Promise<Resources["flavor"]> {
  return theOne("flavor", wanted, await api.getAll(flavorSchema, "compute", "/flavors/detail", "flavors"));
}

async function findNetwork(api: Api, wanted: string): Promise<Named> {
  return theOne(
    "networks",
    wanted,
    await api.getAll(namedSchema, "network", "/networks", "networks", filterFor(wanted)),
  );
}

async function findSecurityGroup(api: Api, wanted: string): Promise<Named> {
  const found = await api.getAll(namedSchema, "network", "/security-groups", "security_groups", filterFor(wanted));
  // Every project has one that is called default, and an admin sees them all.
  const { id } = await api.project();
  const own = found.filter((group) => group.project_id === id);
  return theOne("securityGroups", wanted, own.length > 0 ? own : found);
}

async function findServerGroup(api: Api, wanted: string): Promise<Named> {
  const pageSchema = z.object({ server_groups: z.array(namedSchema) });
  const groups: Named[] = [];
  // This listing has no links, so only a page with nothing new ends it.
  for (;;) {
    const page = await api.get(pageSchema, "compute", "/os-server-groups", { offset: String(groups.length) });
    const fresh = page.server_groups.filter(({ id }) => !groups.some((group) => group.id === id));
    if (fresh.length === 0) return theOne("serverGroup", wanted, groups);
    groups.push(...fresh);
  }
}

function isUuid(text: string): boolean {
  return z.guid().safeParse(text).success;
}

function filterFor(wanted: string): Record<string, string> {
  return isUuid(wanted) ? { id: wanted.toLowerCase() } : { name: wanted };
}

/** Compares for itself, because a service's filter may ignore case, or be ignored. */
function theOne<T extends Named>(key: keyof OpenstackMachine, wanted: string, candidates: readonly T[]): T {
  const byId = candidates.find(({ id }) => id === (isUuid(wanted) ? wanted.toLowerCase() : wanted));
  const [first, ...rest] = byId ? [byId] : candidates.filter(({ name }) => name === wanted);
  if (!first) throw new DriverError("rejected", `machine.${key}: the project has none with the name or id ${wanted}`);
  if (rest.length === 0) return first;
  const ids = [first, ...rest].map(({ id }) => id).join(", ");
  throw new DriverError("rejected", `machine.${key}: more than one is named ${wanted}, so give an id: ${ids}`);
}

import { z } from "zod";
import type { CreateRequest } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { machineSizeOf } from "../../kit/hypervisor/machine-fields.js";
import { networkConfigOf } from "../../kit/hypervisor/network-config.js";
import { machineDigest, markFor, type Mark } from "../../kit/hypervisor/ownership.js";
import type { IncusApi } from "./api.js";
import { markConfigOf, type Context } from "./instances.js";
import type { IncusMachine } from "./schemas.js";

type Device = Readonly<Record<string, string>>;

interface Devices {
  /** What the instance sets itself, over its profiles. */
  readonly own: Readonly<Record<string, Device>>;
  readonly firstCard: string;
}

const SEED_SOURCE = "cloud-init:config";

const profilesSchema = z.array(
  z.object({ name: z.string(), devices: z.record(z.string(), z.record(z.string(), z.string())).nullish() }),
);

/** Throws `rejected` unless the profiles and `machine` together give a root disk and a network card. */
export async function devicesOf(api: IncusApi, { group, signal }: Context): Promise<Devices> {
  const { profiles, network, storagePool, type } = group.machine;
  const known = await api.getAll("/profiles", profilesSchema, signal);
  const inherited = new Map(
    profiles.flatMap((name) => {
      const profile = known.find((candidate) => candidate.name === name);
      if (!profile) throw new DriverError("rejected", `there is no profile ${name} in the project ${api.project}`);
      return Object.entries(profile.devices ?? {});
    }),
  );
  const find = (matches: (device: Device) => boolean): string | undefined =>
    [...inherited.keys()].sort().find((key) => matches(inherited.get(key) ?? {}));

  const root = find(({ type, path }) => type === "disk" && path === "/") ?? "root";
  const pool = storagePool ?? inherited.get(root)?.pool;
  if (!pool) throw new DriverError("rejected", "no profile has a root disk; add one, or set machine.storagePool");
  const card = find(({ type }) => type === "nic");
  if (!card && !network)
    throw new DriverError("rejected", "no profile has a network card; add one, or set machine.network");

  const { diskMib } = machineSizeOf(group);
  const firstCard = card ?? "eth0";
  const needsSeed = type === "virtual-machine" && !find(({ source }) => source === SEED_SOURCE);
  const own = {
    // A device replaces the whole of its namesake in a profile.
    [root]: { ...inherited.get(root), type: "disk", path: "/", pool, ...(diskMib > 0 && { size: `${diskMib}MiB` }) },
    ...(network && { [firstCard]: { type: "nic", network } }),
    // An image without the agent has no other way to its user data.
    ...(needsSeed && { "cloud-init": { type: "disk", source: SEED_SOURCE } }),
  };
  return { own, firstCard };
}

/** The body of a create. It carries the marks, so that no instance is ever without them. */
export function instanceSpecOf(request: CreateRequest, { own, firstCard }: Devices, context: Context): object {
  const { name, userData, address } = request;
  const { machine } = context.group;
  const { cpus, memoryMib } = machineSizeOf(context.group);
  const mark = markFor(name, context, address);
  // Chosen here, so that the network-config can name the card whatever the guest calls it.
  const mac = address && machine.networkConfig === undefined ? macOf(mark) : undefined;
  const config = {
    ...machine.config,
    ...markConfigOf(mark),
    "limits.cpu": String(cpus),
    "limits.memory": `${memoryMib}MiB`,
    "cloud-init.user-data": userData,
    "cloud-init.network-config": networkConfigOf(request, machine.networkConfig, mac),
    [`volatile.${firstCard}.hwaddr`]: mac,
  };
  return { name, type: machine.type, profiles: machine.profiles, source: sourceOf(machine), config, devices: own };
}

export function isFingerprint(image: string): boolean {
  return /^[\da-f]{12,64}$/.test(image);
}

function sourceOf({ image, imageServer }: IncusMachine): object {
  return {
    type: "image",
    [isFingerprint(image) ? "fingerprint" : "alias"]: image,
    ...(imageServer && { mode: "pull", protocol: "simplestreams", server: imageServer }),
  };
}

/** 02 makes it a locally administered address. */
function macOf(mark: Mark): string {
  return `02${machineDigest(mark).toString("hex", 0, 5)}`.replace(/..(?!$)/g, "$&:");
}

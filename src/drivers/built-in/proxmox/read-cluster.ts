import { z } from "zod";
import { path } from "../../kit/api-request.js";
import { ApiError, type Api } from "./api.js";
import { vmConfigSchema, type VmConfig } from "./vm-config.js";

// Perl writes a number as text now and then.
const amount = z.coerce.number().optional();
const flag = z.coerce.number().transform(Boolean).optional();
const text = z.coerce.string().optional();

const resourcesSchema = z.array(
  z.object({
    type: z.string(),
    node: text,
    vmid: amount,
    name: text,
    status: text,
    template: flag,
    mem: amount,
    memhost: amount,
    maxmem: amount,
    maxcpu: amount,
    hastate: text,
    storage: text,
    content: text,
    shared: flag,
  }),
);
const nodeVmsSchema = z.array(
  z.object({ vmid: z.coerce.number(), name: text, status: z.string(), lock: text, template: flag, maxmem: amount }),
);

type Resource = z.output<typeof resourcesSchema>[number];

export interface Vm {
  readonly vmid: number;
  readonly node: string;
  readonly name?: string;
  /** Absent if its node did not say. */
  readonly status?: string;
  readonly lock?: string;
  readonly template?: boolean;
  /** Bytes that it may take, and that it had taken when its node's use was measured. */
  readonly maxmem?: number;
  readonly mem?: number;
}

export interface ClusterNode {
  readonly name: string;
  readonly answers: boolean;
  readonly inMaintenance: boolean;
  readonly maxcpu?: number;
  readonly maxmem?: number;
  readonly mem?: number;
  readonly storages: readonly Resource[];
}

export interface Cluster {
  readonly nodes: readonly ClusterNode[];
  readonly vms: readonly Vm[];
}

export function vmPath({ node, vmid }: Pick<Vm, "node" | "vmid">): string {
  return path`/nodes/${node}/qemu/${vmid}`;
}

/** The resource list knows which VMs exist, but its names and states lag, so those come from each node. */
export async function readCluster(api: Api): Promise<Cluster> {
  const resources = await api.get(resourcesSchema, "/cluster/resources");
  const vms = new Map<number, Vm>();
  for (const { type, vmid, node, name, template, mem, memhost } of resources) {
    if (type !== "qemu" || vmid === undefined || node === undefined) continue;
    // `mem` may be the guest's own figure, which leaves out its caches. Proxmox VE 9 adds the host's.
    vms.set(vmid, { vmid, node, name, template, mem: memhost || mem });
  }
  const readNode = async ({
    node: name = "",
    status,
    mem,
    maxmem,
    maxcpu,
    hastate,
  }: Resource): Promise<ClusterNode> => {
    const listed =
      status === "offline" ? undefined : await unlessSilent(api.get(nodeVmsSchema, path`/nodes/${name}/qemu`));
    for (const vm of listed ?? []) vms.set(vm.vmid, { ...vm, node: name, mem: vms.get(vm.vmid)?.mem });
    const storages = resources.filter(({ type, node }) => type === "storage" && node === name);
    return {
      name,
      answers: listed !== undefined,
      inMaintenance: hastate === "maintenance",
      mem,
      maxmem,
      maxcpu,
      storages,
    };
  };
  const nodes = await Promise.all(resources.filter(({ type }) => type === "node").map(readNode));
  // A cluster has at least the node that answered.
  if (nodes.length === 0) throw new Error("Proxmox's resource list holds no node");
  return { nodes, vms: [...vms.values()] };
}

/** A VM's settings and where it is now, following it if it has just migrated. Undefined if it is gone. */
export async function readVm(api: Api, vm: Vm): Promise<(Vm & { config: VmConfig }) | undefined> {
  try {
    return { ...vm, config: await readConfig(api, vm) };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const now = (await api.get(resourcesSchema, "/cluster/resources", { type: "vm" })).find(
      ({ vmid }) => vmid === vm.vmid,
    );
    if (now?.node === undefined) return undefined;
    if (now.node !== vm.node) return readVm(api, { ...vm, node: now.node, status: undefined });
    if (/Configuration file .* does not exist/.test(error.message)) return undefined;
    throw error;
  }
}

export function readConfig(api: Api, vm: Pick<Vm, "node" | "vmid">): Promise<VmConfig> {
  return api.get(vmConfigSchema, `${vmPath(vm)}/config`);
}

/** The statuses from 595 on are those of a node that could not pass the request on to another. */
async function unlessSilent<T>(answer: Promise<T>): Promise<T | undefined> {
  try {
    return await answer;
  } catch (error) {
    if (error instanceof ApiError && error.status >= 595) return undefined;
    throw error;
  }
}

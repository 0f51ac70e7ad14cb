import type { DriverGroup } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { machineSizeOf, MIB } from "../../kit/hypervisor/machine-fields.js";
import type { Api } from "./api.js";
import { readConfig, type Cluster, type ClusterNode, type Vm } from "./read-cluster.js";
import type { ProxmoxMachine } from "./schemas.js";
import { drivesOf, storageOf } from "./vm-config.js";

/** A node that a machine could go to, and the template that it would be cloned from. */
interface Site {
  readonly node: ClusterNode;
  readonly template: Vm;
}

/** A create that is under way. Its node's figures do not show it yet. */
export interface Reservation {
  readonly vmid: number;
  readonly node: string;
  readonly memoryMib: number;
}

export function offersStorage(node: ClusterNode, id: string, content: string): boolean {
  return node.storages.some(
    (storage) =>
      storage.storage === id &&
      storage.status === "available" &&
      (storage.content?.split(",").includes(content) ?? true),
  );
}

/** Throws, saying what is missing, if there is no site. */
export async function findSites(api: Api, cluster: Cluster, group: DriverGroup<ProxmoxMachine>): Promise<Site[]> {
  const { machine } = group;
  const { cpus } = machineSizeOf(group);
  const unknown = machine.nodes?.find((wanted) => !cluster.nodes.some(({ name }) => name === wanted));
  if (unknown !== undefined) throw new DriverError("rejected", `the Proxmox cluster has no node ${unknown}`);
  const answering = cluster.nodes.filter(({ answers }) => answers);
  const missing = (message: string): DriverError => {
    const silent = cluster.nodes.find(({ answers }) => !answers);
    return new DriverError("rejected", silent ? `${message} (the node ${silent.name} does not answer)` : message);
  };
  const templates = cluster.vms.filter(
    ({ vmid, name, template, status }) =>
      template && status !== undefined && [String(vmid), name].includes(String(machine.template)),
  );
  const [first] = templates;
  if (!first) throw missing(`there is no template ${machine.template}, or the token lacks VM.Audit on it`);
  const twin = templates.find((a) => templates.some((b) => a !== b && a.node === b.node));
  if (twin) throw missing(`${twin.node} has several templates named ${machine.template}: give a VM id`);

  // Proxmox clones to another node only between storages that all nodes share.
  const storages = drivesOf(await readConfig(api, first))
    .filter(({ slot }) => !slot.startsWith("unused"))
    .flatMap(({ volume }) => storageOf(volume) ?? []);
  if (machine.storage !== undefined) storages.push(machine.storage);
  const isShared = (node: ClusterNode): boolean =>
    storages.every((id) =>
      node.storages.some(({ storage, shared, status }) => storage === id && shared && status === "available"),
    );

  const faults: string[] = [];
  const sites: Site[] = [];
  for (const node of answering.filter(({ name }) => machine.nodes?.includes(name) ?? true)) {
    const template = templates.find((vm) => vm.node === node.name) ?? (isShared(node) ? first : undefined);
    const fault = faultOf(node, machine, cpus);
    if (template && fault === undefined) sites.push({ node, template });
    else faults.push(`${node.name} ${fault ?? "has no copy of the template, which is not on shared storage"}`);
  }
  if (sites.length === 0) throw missing(`no node can take a machine: ${faults.join("; ") || "none of them answers"}`);
  return sites;
}

function faultOf(node: ClusterNode, { seedStorage, storage }: ProxmoxMachine, cpus: number): string | undefined {
  if (!node.maxmem) return `shows no memory figures: the token needs Sys.Audit on /nodes/${node.name}`;
  if (node.maxcpu && node.maxcpu < cpus) return `has ${node.maxcpu} CPUs, and starts no VM with ${cpus}`;
  const lacks = (id: string, what: string): string => `has no storage ${id} for ${what} that the token may audit`;
  if (!offersStorage(node, seedStorage, "iso")) return lacks(seedStorage, "ISO images");
  if (storage !== undefined && !offersStorage(node, storage, "images")) return lacks(storage, "disk images");
  return undefined;
}

/** What the node uses now, plus what its running VMs and the creates under way have yet to take. */
export function takenMibOf(node: ClusterNode, vms: readonly Vm[], reservations: Iterable<Reservation>): number {
  const running = vms.filter((vm) => vm.node === node.name && vm.status === "running");
  const untouched = running.reduce((sum, { maxmem = 0, mem = 0 }) => sum + Math.max(maxmem - mem, 0), 0);
  const reserved = [...reservations]
    .filter(({ node: name, vmid }) => name === node.name && !running.some((vm) => vm.vmid === vmid))
    .reduce((sum, { memoryMib }) => sum + memoryMib, 0);
  return ((node.mem ?? 0) + untouched) / MIB + reserved;
}

import { z } from "zod";
import { DriverError } from "../../driver-error.js";
import type { Mark } from "../../kit/hypervisor/ownership.js";
import { path, type Api } from "./api.js";
import type { ProxmoxGuest } from "./inventory.js";
import { offersStorage } from "./placement.js";
import { readVm, vmPath, type Cluster, type Vm } from "./read-cluster.js";
import { lockedError, seedFileOf } from "./start-machine.js";
import { drivesOf, systemUuidOf, type VmConfig } from "./vm-config.js";

const contentSchema = z.array(z.object({ volid: z.string() }));

/** Proxmox destroys only volumes that are named after the VM's id, which a template's never are. */
export async function removeVm(api: Api, guest: ProxmoxGuest, cluster: Cluster): Promise<void> {
  const vm = await reread(api, guest);
  if (!vm) return;
  const { mark } = guest;
  const seed = mark && drivesOf(vm.config).find(({ volume }) => volume.endsWith(`:iso/${seedFileOf(mark)}`));
  if (vm.config.lock) throw lockedError(vm, vm.config.lock);
  if (vm.config.protection === "1") {
    // Before its seed is attached, a clone still has the protection of its template. Later, a person has set it.
    if (!mark || seed || vm.status === "running") {
      throw new DriverError("rejected", `VM ${vm.vmid} (${guest.name}) is protected, so it is not deleted`);
    }
    await api.run("PUT", `${vmPath(vm)}/config`, { protection: 0, digest: vm.config.digest });
  }
  if (!mark) await refuseIfSharing(api, vm, cluster);

  await api.run("POST", `${vmPath(vm)}/status/stop`);
  // The VM goes last, so that a removal which is cut short stays in listings.
  if (seed) await removeSeed(api, vm.node, seed.volume.split(":")[0] ?? "", mark);
  if (await reread(api, guest)) await api.run("DELETE", vmPath(vm), { purge: 1 });
}

/** Finds a seed that was uploaded but never attached. */
export async function removeLooseSeeds(api: Api, cluster: Cluster, storage: string, mark: Mark): Promise<void> {
  for (const node of cluster.nodes) {
    if (node.answers && offersStorage(node, storage, "iso")) await removeSeed(api, node.name, storage, mark);
  }
}

async function removeSeed(api: Api, node: string, storage: string, mark: Mark): Promise<void> {
  const content = path`/nodes/${node}/storage/${storage}/content`;
  const images = await api.get(contentSchema, content, { content: "iso" });
  const seed = images.find(({ volid }) => volid === `${storage}:iso/${seedFileOf(mark)}`);
  if (seed) await api.run("DELETE", content + path`/${seed.volid}`);
}

/** Undefined if the VM is gone, even if its id has passed to another. */
async function reread(api: Api, guest: ProxmoxGuest): Promise<(Vm & { config: VmConfig }) | undefined> {
  const vm = await readVm(api, guest.vm);
  return vm?.config.name !== undefined && systemUuidOf(vm.config) === guest.systemUuid ? vm : undefined;
}

/** Proxmox would destroy a disk of this VM even while another has it attached. */
async function refuseIfSharing(api: Api, vm: Vm & { config: VmConfig }, cluster: Cluster): Promise<void> {
  const own = drivesOf(vm.config).filter(({ volume, isDisc }) => !isDisc && volume.includes(`vm-${vm.vmid}-`));
  for (const other of cluster.vms.filter(({ vmid, status }) => vmid !== vm.vmid && status !== undefined)) {
    const theirs = drivesOf((await readVm(api, other))?.config ?? {});
    const shared = own.find(({ volume }) => theirs.some((drive) => drive.volume === volume));
    if (shared) {
      throw new DriverError(
        "rejected",
        `VM ${vm.vmid} is not deleted, because VM ${other.vmid} uses its disk ${shared.volume}`,
      );
    }
  }
}

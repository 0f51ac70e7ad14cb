import { z } from "zod";
import { messageOf } from "../../../support/text.js";
import type { DriverLog } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { path } from "../../kit/api-request.js";
import type { Mark } from "../../kit/hypervisor/ownership.js";
import { Turns } from "../../kit/turns.js";
import type { Api } from "./api.js";
import type { ProxmoxGuest } from "./inventory.js";
import { offersStorage } from "./placement.js";
import { lockedError, stopVm } from "./power.js";
import { readVm, vmPath, type Cluster, type Vm } from "./read-cluster.js";
import { seedFileOf } from "./start-machine.js";
import { drivesOf, storageOf, systemUuidOf, type VmConfig } from "./vm-config.js";

const contentSchema = z.array(z.object({ volid: z.string() }));

const LEFTOVER = /Could not remove disk '(.+?)', check manually/;

/** Freeing a volume locks its storage, and a destroy that cannot get the lock in time only warns. So they take turns. */
export class Remover {
  readonly #storages = new Turns();

  constructor(private readonly log: DriverLog) {}

  /** Proxmox destroys only volumes that are named after the VM's id, which a template's never are. */
  async removeVm(api: Api, guest: ProxmoxGuest, cluster: Cluster): Promise<void> {
    const vm = await reread(api, guest);
    if (!vm) return;
    const { mark } = guest;
    const drives = drivesOf(vm.config);
    const seed = mark && drives.find(({ volume }) => volume.endsWith(`:iso/${seedFileOf(mark)}`));
    if (vm.config.lock) throw lockedError(vm, vm.config.lock);
    if (vm.config.protection === "1") {
      // Before its seed is attached, a clone still has the protection of its template. Later, a person has set it.
      if (!mark || seed || vm.status === "running") {
        throw new DriverError("rejected", `VM ${vm.vmid} (${guest.name}) is protected, so it is not deleted`);
      }
      await api.run("PUT", `${vmPath(vm)}/config`, { protection: 0, digest: vm.config.digest });
    }
    if (!mark) await refuseIfSharing(api, vm, cluster);

    await stopVm(api, vm);
    // The VM goes last, so that a removal which is cut short stays in listings.
    if (seed) await this.#removeSeed(api, cluster, vm.node, seed.volume);
    const locks = drives
      .filter((drive) => drive !== seed)
      .flatMap(({ volume }) => lockOf(cluster, vm.node, volume) ?? []);
    await this.#holding(api, locks, async () => {
      if (await reread(api, guest)) await this.#destroy(api, vm, guest.name);
    });
  }

  /** Finds a seed that was uploaded but never attached. */
  async removeLooseSeeds(api: Api, cluster: Cluster, storage: string, mark: Mark): Promise<void> {
    for (const { name } of cluster.nodes.filter((node) => node.answers && offersStorage(node, storage, "iso"))) {
      await this.#removeSeed(api, cluster, name, `${storage}:iso/${seedFileOf(mark)}`);
    }
  }

  async #removeSeed(api: Api, cluster: Cluster, node: string, volume: string): Promise<void> {
    const images = await api.get(contentSchema, contentPath(node, volume), { content: "iso" });
    if (!images.some(({ volid }) => volid === volume)) return;
    await this.#holding(api, [lockOf(cluster, node, volume) ?? ""], () => freeVolume(api, node, volume));
  }

  /** Once the VM is gone, the token cannot see its disks. Only the task's log names one that was left. */
  async #destroy(api: Api, vm: Vm, machine: string): Promise<void> {
    const upid = await api.send("DELETE", vmPath(vm), { purge: 1 });
    if (upid === undefined) return;
    await api.awaitTask(upid);
    const lines = await api.taskLog(upid).catch((error: unknown) => {
      this.log.warn({ machine, task: upid, error: messageOf(error) }, "cannot tell whether Proxmox left a disk behind");
      return [];
    });
    for (const volume of lines.flatMap((line) => LEFTOVER.exec(line)?.[1] ?? [])) {
      await freeVolume(api, vm.node, volume).catch((error: unknown) => {
        const advice = `run pvesm free ${volume} on ${vm.node}`;
        this.log.error({ machine, error: messageOf(error) }, `Proxmox left a disk behind: ${advice}`);
      });
    }
  }

  /** Always in the same order, so that two jobs never wait for each other. */
  #holding(api: Api, locks: readonly string[], job: () => Promise<void>): Promise<void> {
    const [first, ...rest] = [...new Set(locks)].sort();
    return first === undefined ? job() : this.#storages.take(first, api.signal, () => this.#holding(api, rest, job));
  }
}

/** A shared storage has one lock, and a local one has a lock on each node. */
function lockOf(cluster: Cluster, node: string, volume: string): string | undefined {
  const id = storageOf(volume);
  const isLocal = cluster.nodes.some(({ storages }) =>
    storages.some(({ storage, shared }) => storage === id && !shared),
  );
  return id !== undefined && isLocal ? `${node}/${id}` : id;
}

function contentPath(node: string, volume: string): string {
  return path`/nodes/${node}/storage/${storageOf(volume) ?? ""}/content`;
}

function freeVolume(api: Api, node: string, volume: string): Promise<void> {
  return api.run("DELETE", contentPath(node, volume) + path`/${volume}`);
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

import { z } from "zod";
import { systemClock } from "../../../support/clock.js";
import type { CallContext } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import type { Guest } from "../../kit/hypervisor/ownership.js";
import type { Api } from "./api.js";
import { readCluster, readVm, type Cluster, type Vm } from "./read-cluster.js";
import type { ProxmoxMachine, ProxmoxOptions } from "./schemas.js";
import { markOf, systemUuidOf } from "./vm-config.js";

export interface ProxmoxGuest extends Guest {
  readonly vm: Vm;
  readonly systemUuid?: string;
}

interface Survey {
  readonly cluster: Cluster;
  /** Every VM that is, or may be, the group's. */
  readonly guests: readonly ProxmoxGuest[];
}

const permissionsSchema = z.record(z.string(), z.record(z.string(), z.unknown()));
const MARK_LIFETIME_MS = 5 * 60_000;
const READS_AT_ONCE = 4;

/** Finds out whose each VM is. That takes a request for each, so a mark is remembered for a few minutes. */
export class Inventory {
  readonly #known = new Map<number, { guest: ProxmoxGuest; readAt: number }>();

  constructor(private readonly options: ProxmoxOptions) {}

  /** A VM of the name `focus` is always read anew. Throws rather than omits a VM that may be the group's. */
  async survey(api: Api, { group }: CallContext<ProxmoxMachine>, focus?: string): Promise<Survey> {
    await this.#requireAudit(api);
    const cluster = await readCluster(api);
    const present = new Set(cluster.vms.map(({ vmid }) => vmid));
    for (const vmid of this.#known.keys()) if (!present.has(vmid)) this.#known.delete(vmid);

    const { adopt, release } = group.machine;
    const { min, max } = this.options.vmIds;
    const mayBeOurs = ({ vmid, name }: Vm): boolean => {
      if ((vmid >= min && vmid <= max) || this.#known.has(vmid)) return true;
      if (name === undefined) return adopt.length > 0;
      return name === focus || name.startsWith(group.namePrefix) || adopt.includes(name) || release.includes(name);
    };
    const queue = cluster.vms.filter((vm) => !vm.template && mayBeOurs(vm));
    const guests: ProxmoxGuest[] = [];
    const work = async (): Promise<void> => {
      for (let vm = queue.shift(); vm; vm = queue.shift()) {
        const guest = await this.#identify(api, vm, cluster, focus);
        if (guest) guests.push(guest);
      }
    };
    await Promise.all(Array.from({ length: READS_AT_ONCE }, work));
    return { cluster, guests: guests.sort((a, b) => a.vm.vmid - b.vm.vmid) };
  }

  async #identify(api: Api, vm: Vm, cluster: Cluster, focus?: string): Promise<ProxmoxGuest | undefined> {
    const known = this.#known.get(vm.vmid);
    if (!cluster.nodes.some(({ name, answers }) => name === vm.node && answers)) {
      if (known && known.guest.name !== focus) return { ...known.guest, vm };
      throw new DriverError("unavailable", `the node ${vm.node} does not answer, and its VM ${vm.vmid} may be ours`);
    }
    const isFresh = known && systemClock.now() - known.readAt < MARK_LIFETIME_MS && known.guest.vm.name === vm.name;
    if (isFresh && known.guest.mark && known.guest.name !== focus) return { ...known.guest, vm };

    const read = await readVm(api, vm);
    this.#known.delete(vm.vmid);
    // While a clone or a destroy runs, the settings may be a stub with nothing but a lock.
    if (read?.config.name === undefined) return undefined;
    const { config, ...located } = read;
    if (config.template === "1") return undefined;
    const mark = markOf(config, vm.vmid);
    const guest = {
      id: String(vm.vmid),
      name: mark?.name ?? read.config.name,
      mark,
      systemUuid: systemUuidOf(config),
      vm: { ...located, lock: config.lock },
    };
    this.#known.set(vm.vmid, { guest, readAt: systemClock.now() });
    return guest;
  }

  /** Proxmox hides what a token may not see, and says nothing. Every machine would seem to have vanished. */
  async #requireAudit(api: Api): Promise<void> {
    const { pool, tokenId } = this.options;
    const paths = pool === undefined ? ["/vms"] : [`/pool/${pool}`, "/vms"];
    for (const path of paths) {
      const granted = await api.get(permissionsSchema, "/access/permissions", { path });
      if (Object.values(granted).some((privileges) => "VM.Audit" in privileges)) return;
    }
    throw new DriverError(
      "rejected",
      `the token ${tokenId} lacks VM.Audit on ${paths[0]}, so it cannot see its machines`,
    );
  }
}

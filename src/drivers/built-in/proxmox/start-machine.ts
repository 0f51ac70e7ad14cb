import type { CreateRequest, DriverGroup } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import { machineSizeOf } from "../../kit/hypervisor/machine-fields.js";
import { networkConfigOf } from "../../kit/hypervisor/network-config.js";
import { noCloudSeed } from "../../kit/hypervisor/nocloud-seed.js";
import { fileStemOf, type Mark } from "../../kit/hypervisor/ownership.js";
import type { Api } from "./api.js";
import { lockedError, startVm } from "./power.js";
import { readConfig, vmPath, type Vm } from "./read-cluster.js";
import type { ProxmoxMachine } from "./schemas.js";
import { bootDiskOf, firstMacOf, markOf, seedSlotOf, sizeSettings } from "./vm-config.js";

export function seedFileOf(mark: Mark): string {
  return `${fileStemOf(mark)}-seed.iso`;
}

/** Takes a clone the rest of the way. Each step is safe to repeat. */
export async function startMachine(
  api: Api,
  vm: Vm,
  mark: Mark,
  request: CreateRequest,
  group: DriverGroup<ProxmoxMachine>,
): Promise<void> {
  const { seedStorage } = group.machine;
  const size = machineSizeOf(group);
  const config = await readConfig(api, vm);
  if (markOf(config, vm.vmid)?.name !== mark.name)
    throw new Error(`VM ${vm.vmid} does not carry the mark of ${mark.name}`);
  if (config.lock) throw lockedError(vm, config.lock);
  const seed = `${seedStorage}:iso/${seedFileOf(mark)}`;
  const slot = seedSlotOf(config, seed);
  if (slot === undefined)
    throw new DriverError("rejected", "the template has no empty CD-ROM drive or IDE slot for the seed");

  const networkConfig = networkConfigOf(request, group.machine.networkConfig, firstMacOf(config));
  await api.uploadIso(vm.node, seedStorage, seedFileOf(mark), noCloudSeed(request, networkConfig));
  await api.run("PUT", `${vmPath(vm)}/config`, {
    ...sizeSettings(config, size),
    [slot]: `${seed},media=cdrom`,
    onboot: 1,
    // A clone inherits its template's protection.
    protection: 0,
    digest: config.digest,
  });
  const disk = bootDiskOf(config);
  if (disk && (disk.sizeMib ?? 0) < size.diskMib) {
    await api
      .run("PUT", `${vmPath(vm)}/resize`, { disk: disk.slot, size: `${size.diskMib}M` })
      .catch((error: Error) => {
        // An earlier resize timed out but worked, and the storage rounded it up.
        if (!/shrinking disks is not supported/.test(error.message)) throw error;
      });
  }
  await startVm(api, vm);
}

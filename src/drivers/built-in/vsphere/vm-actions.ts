import { DriverError } from "../../driver-error.js";
import { textAt, type XmlElement } from "../../kit/xml.js";
import type { Api } from "./api.js";
import { readVm, type Vm } from "./inventory.js";
import { devicesOf } from "./site.js";
import { echoOf, isFault, schemaTypeOf } from "./soap.js";

const POWER_METHODS = { poweredOn: "PowerOnVM_Task", poweredOff: "PowerOffVM_Task" };

export async function setPower(api: Api, vm: Vm, wanted: keyof typeof POWER_METHODS): Promise<void> {
  if (vm.powerState === wanted) return;
  try {
    await api.run({ method: POWER_METHODS[wanted], on: vm.reference });
  } catch (error) {
    // Someone else may have been quicker.
    if (!isFault(error, "InvalidPowerState") || (await readVm(api, vm.reference))?.powerState !== wanted) throw error;
  }
}

export async function restartVm(api: Api, vm: Vm): Promise<void> {
  if (vm.powerState === "poweredOn") await api.run({ method: "ResetVM_Task", on: vm.reference });
  else await setPower(api, vm, "poweredOn");
}

/** Destroys the VM and its disks, but not the volumes of pods, which vCenter would take along. */
export async function destroyVm(api: Api, vm: Vm): Promise<void> {
  try {
    await setPower(api, vm, "poweredOff");
    const devices = await devicesOf(api, vm.reference);
    if (devices.length === 0 && (await readVm(api, vm.reference))) {
      throw new DriverError("unavailable", `the disks of ${vm.name} cannot be read, so it is not destroyed yet`);
    }
    // With no fileOperation, a disk's file stays.
    const deviceChange = devices.filter(isPodVolume).map((disk) => ({ operation: "remove", device: echoOf(disk) }));
    if (deviceChange.length > 0) {
      await api.run({ method: "ReconfigVM_Task", on: vm.reference, parameters: { spec: { deviceChange } } });
    }
    await api.run({ method: "Destroy_Task", on: vm.reference });
  } catch (error) {
    if (!isFault(error, "ManagedObjectNotFound")) throw error;
  }
}

/**
 * The CSI driver attaches first class disks. Kubernetes' former built-in driver kept its own in `kubevols`, which vSAN
 * shows under a UUID, so that only the file's name tells.
 */
export function isPodVolume(device: XmlElement): boolean {
  const file = textAt(device, "backing/fileName/#text") ?? "";
  return (
    schemaTypeOf(device) === "VirtualDisk" && ("vDiskId" in device || /\] kubevols\/|-dynamic-pvc-[^/]*$/.test(file))
  );
}
